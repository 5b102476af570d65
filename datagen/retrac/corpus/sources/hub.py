"""Articles from a dataset on the Hugging Face Hub. Its files are downloaded as they are needed, and cached."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import datasets
from huggingface_hub import HfApi, metadata_load

from datagen.hub.locate import Address
from datagen.hub.repos import datasets_in, hub_errors, index
from datagen.retrac.corpus.sources.source import UNKNOWN, ArticleSource, Terms
from datagen.retrac.corpus.sources.table import Tables
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.manifest import CARD, MANIFEST, Input


def hub_source(address: Address, config: str | None, tables: Tables) -> ArticleSource:
    hub, repo_id = HfApi(), address.repo_id
    with hub_errors(repo_id):
        info = hub.dataset_info(repo_id, revision=address.revision)
        in_repo = [file.rfilename for file in info.siblings or []]
        names = [address.path] if address.path in in_repo else _names(repo_id, config or address.path, str(info.sha))

    def download(name: str) -> Path:
        with hub_errors(repo_id):
            return Path(hub.hf_hub_download(repo_id, name, repo_type="dataset", revision=info.sha))

    def files() -> Iterator[Path]:
        return map(download, names)

    card = metadata_load(download(CARD)) if CARD in in_repo else None
    terms = _terms(repo_id, (card or {}).get("license"))
    if MANIFEST in in_repo:
        # A repo that datagen pushed says whose text it holds.
        with hub_errors(repo_id):
            members = datasets_in(index(repo_id, info.sha))
        credits = (
            credit for member in members if member.files & set(names) for credit in member.manifest.recipe.credits
        )
        terms = replace(terms, credits=(*credits, *terms.credits))
    version = "/".join(filter(None, [f"{repo_id}@{info.sha}", address.path]))
    return ArticleSource(
        read=replace(tables, files=files).read,
        name=version,
        settings={"config": config, **tables.settings},
        inputs=(Input(version, hashlib.sha256(version.encode()).hexdigest()),),
        terms=terms,
    )


def _names(repo_id: str, config: str, revision: str) -> list[str]:
    """The names of the files in all splits of a config."""
    try:
        builder = datasets.load_dataset_builder(repo_id, config or None, revision=revision)
    except (FileNotFoundError, RuntimeError) as error:
        raise DatagenError(f"{repo_id} has no tables that can be read ({error}); choose another dataset") from None
    except ValueError:
        configs = datasets.get_dataset_config_names(repo_id, revision=revision)
        if config in configs:
            raise
        likely = sorted(configs, key=lambda name: not name.endswith(config or ".en"))[:5]
        raise UsageError(f"{repo_id} needs --config, with one of its {len(configs)}: {', '.join(likely)}") from None
    return [url.partition(f"@{revision}/")[2] for split in builder.config.data_files.values() for url in split]


def _terms(repo_id: str, stated: str | list[str] | None) -> Terms:
    """Read the licences on a dataset's card. A recipe has room for only the first, so the credit names them all."""
    licenses = (stated if isinstance(stated, list) else [stated]) if stated else []
    under = f", under {' and '.join(map(str, licenses))}" if licenses else ""
    credit = f"Text from the Hub dataset {repo_id}{under}; its card credits the authors."
    return Terms(str(licenses[0]) if licenses else UNKNOWN, (credit,))
