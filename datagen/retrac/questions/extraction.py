"""Extracts a corpus's facts from its infoboxes, and stores them as the arrays that `FactGraph` opens.

Entities are numbered as the articles are. The values that have no page of their own come after them.
A fact is *sure* if its value is one linked entity of the right kind. The others are kept only as possible rivals.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from datagen.retrac.corpus.corpus import Corpus
from datagen.retrac.corpus.graph import NamesWriter
from datagen.retrac.corpus.relations import RelationTable
from datagen.retrac.questions.values import items_in, quantity_in
from datagen.runtime.workers import start_processes
from datagen_formats.articles import ARTICLES, DISAMBIGUATION, without_qualifier
from datagen_formats.tables import read_batches

MENTIONS = -1
"""In place of a relation's number: a page links to a value that has no page, so the corpus has no backlink for it."""

_EDGE = np.dtype([("relation", "i2"), ("outgoing", "?"), ("other", "i4"), ("sure", "?"), ("fact", "i2")])
_NO_ENTITY = re.compile(
    r"(?:Lists?|Index|Outline|Timeline|Glossary|Table) of |.*(?:\(disambiguation\)| discography| members)$"
    r"|\d+(?:s|(?:st|nd|rd|th) century)?(?: BCE?)?$|\d{4} in |.*[“”\n<>{}]"
)
_KEY = {"subject": pl.Int32, "relation": pl.Int16, "fact": pl.Int16}
_ITEMS = pl.Schema(_KEY | {"name": pl.String, "text": pl.String, "linked": pl.Boolean, "first": pl.Boolean})
_QUANTITIES = pl.Schema(_KEY | {"other": pl.Int32})
_MOST_FACTS = 2000


def extract_facts(corpus: Corpus, table: RelationTable, folder: Path) -> None:
    shards = list(corpus.dataset.shards(ARTICLES))
    units = zip(map(corpus.dataset.file, shards), accumulate((shard.rows for shard in shards), initial=0), strict=False)
    with start_processes(None, len(shards)) as pool:
        parts = [part for parts in pool.map(partial(_read_shard, table), units) for part in parts]
    items, pageless = _number_values(pl.concat(part[1] for part in parts), corpus)
    names = [*corpus.titles, *pageless]
    kinds = [*(kind for part in parts for kind in part[0]), *map(table.kind_of, pageless)]

    usable = np.array([not _NO_ENTITY.match(name) for name in names])
    usable[len(corpus) :] &= np.isin(np.arange(len(corpus), len(names)), items.filter("linked")["other"].to_numpy())
    if (category := corpus.category_names.find(DISAMBIGUATION)) is not None:
        usable[corpus.members[category]] = False
    items = _mark_sure(items, table, kinds, usable)
    quantities = _one_quantity_each(pl.concat(part[2] for part in parts), table)

    turned = {"subject": "other", "other": "subject"}
    edges = pl.concat(
        [
            items.filter("primary").with_columns(outgoing=True),
            items.rename(turned).with_columns(outgoing=False),
            quantities.with_columns(outgoing=True, sure=True),
            *_mentions(corpus, pageless),
        ],
        how="diagonal_relaxed",
    ).sort("subject", "relation", "outgoing", "other", "sure", "fact")
    kind_numbers = {kind: number for number, kind in enumerate(["", *table.kinds])}
    arrays = _edge_arrays(edges, len(names), len(table.relations)) | {
        "kinds": np.array([kind_numbers[kind] for kind in kinds], np.int16),
        "usable": usable,
        "namesakes": _have_namesakes(names, kinds, table),
        "quantities": quantities.sort("relation", "other", "subject")
        .select("relation", "other", "subject")
        .to_numpy(order="fortran"),
        "frequencies": np.bincount(items.filter("sure")["relation"].to_numpy(), minlength=len(table.relations)),
    }
    for name, array in arrays.items():
        np.save(folder / name, array)
    writer = NamesWriter()
    writer.add(pageless)
    writer.save(folder / "pageless")


def _read_shard(table: RelationTable, unit: tuple[Path, int]) -> list[tuple[list[str], pl.DataFrame, pl.DataFrame]]:
    """For each batch of articles: their kinds, the items of their facts, and their years and amounts."""
    (path, subject), parts = unit, []
    numbers = {name: number for number, name in enumerate(table.relations)}
    for batch in read_batches(path, ["title", "links", "categories", "facts"]):
        kinds: list[str] = []
        items: list[tuple[Any, ...]] = []
        quantities: list[tuple[int, ...]] = []
        for page in batch.to_pylist():
            kind = table.kind_of(page["title"], (fact["field"] for fact in page["facts"]), page["categories"])
            for place, fact in enumerate(page["facts"][:_MOST_FACTS]):
                if (relation := table.relation_for(fact["field"], kind)) is None:
                    continue
                key, value = (subject, numbers[relation.name], place), fact["value"]
                if not relation.is_quantity:
                    links = fact.get("links") or [value] * (value in page["links"])
                    items += [(*key, *item, order == 0) for order, item in enumerate(items_in(value, links))]
                elif (quantity := quantity_in(value, relation.ends[1])) is not None:
                    quantities.append((*key, quantity))
            kinds.append(kind)
            subject += 1
        frames = pl.DataFrame(items, _ITEMS, orient="row"), pl.DataFrame(quantities, _QUANTITIES, orient="row")
        parts.append((kinds, *frames))
    return parts


def _number_values(items: pl.DataFrame, corpus: Corpus) -> tuple[pl.DataFrame, list[str]]:
    """Give each item the number of its entity as `other`, and list the entities that have no page."""
    # Text without a link may mean whatever the same text links to on other pages.
    meanings = items.filter("linked").select("text", meant="name").unique()
    unlinked = items.filter(~pl.col("linked")).join(meanings, on="text", how="left")
    name = pl.coalesce("meant", "name").str.replace_all("_", " ")
    items = pl.concat([items.filter("linked"), unlinked], how="diagonal")
    items = items.with_columns(name=name.str.head(1).str.to_uppercase() + name.str.slice(1))
    names = items["name"].unique().sort()
    numbers = corpus.titles.find_all(names.to_list())
    pageless = numbers < 0
    numbers[pageless] = len(corpus) + np.arange(pageless.sum())
    items = items.join(pl.DataFrame({"name": names, "other": numbers}), on="name").drop("name", "text", "meant")
    return items.filter(pl.col("subject") != pl.col("other")), names.filter(pageless).to_list()


def _mark_sure(items: pl.DataFrame, table: RelationTable, kinds: list[str], usable: NDArray[np.bool_]) -> pl.DataFrame:
    """Add the columns `sure`, and `primary` for a value that is not merely the region around the real one."""
    relations = list(table.relations.values())
    relation, other = items["relation"].to_numpy(), items["other"].to_numpy()
    regions = {name for name in table.kinds if any(kind.contains_places for kind in table.lineage(name))}
    is_region = np.array([kind in regions for kind in kinds])
    named_as_region = other[np.array([each.ends[1] in regions for each in relations])[relation]]
    is_region[named_as_region] |= np.array([not kind for kind in kinds])[named_as_region]
    _infer_kinds(items.filter("linked"), table, kinds)

    numbers = {kind: number for number, kind in enumerate(dict.fromkeys(kinds))}
    fits = np.array(
        [[not each.is_quantity and table.is_a(kind, each.ends[1]) for kind in numbers] for each in relations]
    )
    right_kind = fits[relation, np.array([numbers[kind] for kind in kinds])[other]]
    single, nested = np.array([(each.single, each.nested) for each in relations])[relation].T
    primary = (items["first"].to_numpy() | ~single) & ~(nested & is_region[other])
    sure = items["linked"].to_numpy() & primary & right_kind & usable[other]
    items = items.with_columns(primary=primary, sure=sure, single=single)
    # Two birthplaces contradict each other, so neither is sure.
    values = pl.col("other").filter("primary").n_unique().over("subject", "relation")
    return items.with_columns(sure=pl.col("sure") & (~pl.col("single") | (values == 1))).drop(
        "linked", "first", "single"
    )


def _infer_kinds(items: pl.DataFrame, table: RelationTable, kinds: list[str]) -> None:
    """Give each entity that shows no sign of its kind the kind that the facts naming it agree on."""
    ends = [relation.ends[1] for relation in table.relations.values()]
    votes: dict[int, Counter[str]] = {}
    for entity, relation, count in items.group_by("other", "relation").len().sort("other", "relation").iter_rows():
        if not kinds[entity] and table.kinds[ends[relation]].inferred:
            votes.setdefault(entity, Counter())[ends[relation]] += count
    for entity, counts in votes.items():
        [(kind, most)] = counts.most_common(1)
        finer = (other for other, count in counts.most_common() if other != kind and 2 * count >= most)
        kinds[entity] = next((other for other in finer if table.is_a(other, kind)), kind)


def _one_quantity_each(quantities: pl.DataFrame, table: RelationTable) -> pl.DataFrame:
    """Of several years, the earliest is the start or the first release. Of several amounts, none is sure."""
    years = [number for number, relation in enumerate(table.relations.values()) if relation.ends[1] == "year"]
    agreed = pl.col("relation").is_in(years) | (pl.col("other").n_unique().over("subject", "relation") == 1)
    return quantities.filter(agreed).sort("other", "fact").unique(["subject", "relation"], keep="first")


def _mentions(corpus: Corpus, pageless: list[str]) -> Iterator[pl.DataFrame]:
    first, targets = 0, pa.array(pageless, pa.string())
    for batch in corpus.dataset.batches(ARTICLES, columns=["links"]) if pageless else ():
        target = pa.compute.index_in(batch["links"].flatten(), targets)
        found = pl.DataFrame({"subject": target, "other": batch["links"].value_parent_indices()}).drop_nulls()
        numbered = found.select(pl.col("subject") + len(corpus), pl.col("other") + first)
        yield numbered.with_columns(relation=MENTIONS, outgoing=False, sure=False, fact=0)
        first += batch.num_rows


def _edge_arrays(edges: pl.DataFrame, entities: int, relations: int) -> dict[str, NDArray[Any]]:
    """Each entity's edges in a row, and one bit for each relation and direction in which it has any."""
    records = np.empty(len(edges), _EDGE)
    for name in _EDGE.names or ():
        records[name] = edges[name].to_numpy()
    subject, stated = edges["subject"].to_numpy(), records["relation"] != MENTIONS
    bit = (2 * records["relation"] + records["outgoing"])[stated]
    bits = np.zeros((entities, relations // 4 + 1), np.uint8)
    np.bitwise_or.at(bits, (subject[stated], bit >> 3), (1 << (bit & 7)).astype(np.uint8))
    return {"edges": records, "offsets": subject.searchsorted(np.arange(entities + 1)), "bits": bits}


def _have_namesakes(names: list[str], kinds: list[str], table: RelationTable) -> NDArray[np.bool_]:
    """Whether each entity's name, without its qualifier, could also mean another of the same family of kinds."""
    family = {kind: table.lineage(kind)[-1].name for kind in table.kinds}
    frame = pl.DataFrame({"name": [without_qualifier(name).casefold() for name in names]})
    frame = frame.with_columns(family=pl.Series([family.get(kind, "") for kind in kinds]))
    has_unknown = (pl.col("family") == "").any().over("name") & pl.col("name").is_duplicated()
    return frame.select(has_unknown | pl.struct("name", "family").is_duplicated()).to_series().to_numpy()
