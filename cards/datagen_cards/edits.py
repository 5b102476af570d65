"""Rewrites the YAML header and the generated text of a card, without losing what the card's owner wrote.

`datasets` and the Hub find the shards by the header. The generated text lies between two HTML comments, and the second
lists a hash of each generated paragraph. Any other paragraph is the owner's, even inside that part, and keeps its place
after the paragraph that it followed.
"""

import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from datagen_cards.kinds import original_kind, title_of
from datagen_formats.manifest import Manifest
from datagen_formats.reader import Dataset

Header = dict[str, Any]

_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_SIZES = ("n<1K", "1K<n<10K", "10K<n<100K", "100K<n<1M", "1M<n<10M", "10M<n<100M", "100M<n<1B", "1B<n<10B")

# A paragraph runs to a blank line, but a code block runs to its closing fence.
_PARAGRAPH = re.compile(r"(?:^(`{3,}+)[^`\n]*\n(?s:.*?)^\1`*[ \t]*$\n?|^[^\n]*\S[^\n]*$\n?)+", re.MULTILINE)
LOCAL = "card"
"""The name of our part in the card of a folder. In a repo's card, each part has its dataset's name."""
_MARK = "<!-- datagen:"


def config_entries(manifest: Manifest, folder: str = "", prefix: str = "") -> list[Header]:
    """The YAML entries of the configs and splits that have rows. `datasets` refuses a config with an empty split."""
    dataset = Dataset(Path(folder), manifest)
    return [
        {
            "config_name": prefix + config,
            "data_files": [
                {"split": split, "path": [folder + shard.path for shard in dataset.shards(config, split)]}
                for split in dataset.splits(config)
            ],
        }
        for config in dataset.configs
    ]


def local_header(manifest: Manifest) -> Header:
    # `datasets` keys its cache of a local folder on this YAML alone, so the YAML must change when the rows do.
    stamp = {"description": f"Shards {fingerprint(manifest)[:16]}"}
    return header_of([manifest], [entry | stamp for entry in config_entries(manifest)])


def local_header_over(current: Header, earlier: Manifest | None, manifest: Manifest) -> Header:
    """The header of a folder's card, with the keys, tags and configs that its owner added to the `current` one."""
    header = local_header(manifest)
    if earlier is None:
        return current | header
    ours = {*earlier.configs, *manifest.configs}
    theirs = [entry for entry in _listed(current.get("configs")) if entry.get("config_name") not in ours]
    return updated(current | {"configs": []}, local_header(earlier), header) | {"configs": header["configs"] + theirs}


def owners_keys(header: Header, manifest: Manifest) -> Header:
    """The keys that the owner added or changed in the header of a folder's card.

    A card that was downloaded from a repo has none.
    """
    generated = local_header(manifest)
    if header.get("configs") != generated["configs"]:
        return {}
    return {key: value for key, value in header.items() if value != generated.get(key)}


def header_of(manifests: list[Manifest], configs: list[Header]) -> Header:
    """The header for a card that describes these datasets. The first of `configs` becomes the default."""
    if not manifests:
        return {}
    kinds = [original_kind(manifest) for manifest in manifests]
    licenses = sorted({manifest.recipe.license for manifest in manifests})
    digits = len(str(sum(manifest.counts.kept for manifest in manifests)))
    return {
        **({"pretty_name": title_of(manifests[0])} if len(manifests) == 1 else {}),
        "license": licenses[0] if len(licenses) == 1 else licenses,
        "task_categories": sorted({kind.task for kind in kinds}),
        "tags": list(dict.fromkeys(["datagen", *(tag for kind in kinds for tag in kind.tags)])),
        "size_categories": [_SIZES[min(max(0, digits - 3), len(_SIZES) - 1)]],
        "configs": [entry | ({"default": True} if index == 0 else {}) for index, entry in enumerate(configs)],
    }


def fingerprint(manifest: Manifest) -> str:
    """A hash of all the dataset's shards, which changes whenever a row does."""
    return hashlib.sha256(" ".join(shard.sha256 for shard in manifest.shards).encode()).hexdigest()


def split_card(card: str) -> tuple[Header, str]:
    """A card's YAML and its text. Raises `yaml.YAMLError`."""
    card = card.removeprefix("\ufeff").replace("\r\n", "\n")
    if not (match := _FRONT_MATTER.match(card)):
        return {}, card
    header = yaml.safe_load(match[1]) or {}
    if not isinstance(header, dict):
        raise yaml.YAMLError("it is not a list of names and values")
    return header, card[match.end() :]


def join_card(header: Mapping[str, Any], text: str) -> str:
    return f"---\n{yaml.safe_dump(dict(header), sort_keys=False, allow_unicode=True)}---\n\n{text.strip()}\n"


def updated(current: Header, before: Header, after: Header) -> Header:
    """Apply the change from one generated header (`before`) to the next (`after`) to the `current` one.

    Whatever the owner has edited in `current` stays.
    """
    merged = dict(current)
    for key in before | after:
        old, new, now = before.get(key), after.get(key), current.get(key)
        if key == "configs":
            merged[key] = _updated_configs(now or [], old or [], new or [])
        elif now is None or now == old:
            merged[key] = new
        elif new != old and key != "pretty_name":
            theirs = [item for item in _listed(now) if item not in _listed(old)]
            merged[key] = theirs + [item for item in _listed(new) if item not in theirs]
    return {key: value for key, value in merged.items() if value is not None}


def _updated_configs(current: list[Header], before: list[Header], after: list[Header]) -> list[Header]:
    ours = {entry["config_name"] for entry in before + after}
    theirs = [entry for entry in current if entry["config_name"] not in ours]
    remaining = {entry["config_name"] for entry in theirs + after}
    # A repo has one default config, and it stays the same one for as long as that exists.
    chosen = [entry["config_name"] for entry in current if entry.get("default") or entry["config_name"] == "default"]
    if len(current) == 1:
        chosen = [current[0]["config_name"]]
    if not (default := next((name for name in chosen if name in remaining), None)):
        return theirs + after
    entries = theirs + [{key: value for key, value in entry.items() if key != "default"} for entry in after]
    return [entry | {"default": True} if entry["config_name"] == default else entry for entry in entries]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def with_part(text: str, name: str, paragraphs: Sequence[str], draft: str = "") -> str:
    """Return the card's `text` with the generated part `name` replaced by `paragraphs`, or added at the end.

    In a push, `draft` is the text of the local card, and the paragraphs that the owner added to it are carried over.
    """
    ours = [paragraph.replace(_MARK, "<!--  datagen:") for paragraph in paragraphs]
    match = _part(name).search(text)
    before, after = (text[: match.start()], text[match.end() :]) if match else (text, "")
    merged = _with_owners_paragraphs(ours, match["text"], match["hashes"]) if match else ours
    if drafted := _part(LOCAL).search(draft):
        whole = "\n\n".join([draft[: drafted.start()], drafted["text"], draft[drafted.end() :]])
        merged = _with_owners_paragraphs(merged, whole, drafted["hashes"], _paragraphs(before + after))
    elif _MARK not in draft:
        merged = _with_owners_paragraphs(merged, draft, "", _paragraphs(before + after))
    hashes = " ".join(map(_hash, ours))
    part = "\n\n".join([f"{_MARK} begin {name} -->", *merged, f"{_MARK} end {name} {hashes} -->"])
    return "\n\n".join(piece.strip("\n") for piece in (before, part, after) if piece.strip())


def _part(name: str) -> re.Pattern[str]:
    ending = rf"{_MARK} end (?P=name) (?P<hashes>[0-9a-f ]*)-->"
    return re.compile(rf"{_MARK} begin (?P<name>{re.escape(name)}) -->(?P<text>(?:(?!{_MARK}).)*){ending}", re.DOTALL)


def _with_owners_paragraphs(new: Sequence[str], edited: str, hashes: str, elsewhere: Sequence[str] = ()) -> list[str]:
    """Insert into `new` the paragraphs of `edited` that were not generated (`hashes`) and do not stand `elsewhere`."""
    merged, at = list(new), 0
    for paragraph in _paragraphs(edited):
        if paragraph in merged:
            at = merged.index(paragraph) + 1
        elif _hash(paragraph) not in hashes.split() and paragraph not in elsewhere:
            merged.insert(at, paragraph)
            at += 1
    return merged


def _paragraphs(text: str) -> list[str]:
    return [match[0].rstrip() for match in _PARAGRAPH.finditer(text)]


def _hash(paragraph: str) -> str:
    # Editors trim and re-wrap lines, which is no edit.
    return hashlib.sha256("".join(paragraph.split()).encode()).hexdigest()[:6]
