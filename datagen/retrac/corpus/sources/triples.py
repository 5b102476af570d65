"""A knowledge graph: a table of subject, relation and object, as a corpus of its own or as facts for articles."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

import msgspec

from datagen.retrac.corpus.relations import RelationTable, relation_table
from datagen.retrac.corpus.sources.source import ArticleSource, Dropped, WorkFolder, terms_of_table
from datagen.retrac.corpus.words import indefinite, one_line
from datagen_formats.articles import Article, Fact, without_qualifier
from datagen_formats.errors import DatagenError
from datagen_formats.manifest import Input
from datagen_formats.schemas import storable_text
from datagen_formats.tables import read_rows

_COLUMNS = (("subject", "head"), ("relation", "predicate", "property"), ("object", "tail", "value"))
_URI = re.compile(r"<?https?://[^/\s]+/(?:resource/|(?:[^/#\s]*[/#])*)(\S+?)>?")
_LITERAL = re.compile(
    r"[-+−]?\d[\d,.]*|\d{4}-\d\d-\d\d\S*|\d{1,4}[/-]\d\d?[/-]\d{1,4}"
    r"|\d\d? [A-Z][a-z]+ \d{4}|[A-Z][a-z]+ \d\d?, \d{4}"
)
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|_")
_SUBJECTS_NAMED = 3


def holds_triples(path: Path) -> bool:
    """A table of articles may have such columns too, but it also has a text."""
    names = {name.strip().lower() for row in islice(read_rows(path), 1) for name in row}
    return "text" not in names and all(names.intersection(synonyms) for synonyms in _COLUMNS)


def triples_source(path: Path, files: list[Path], count: int | None) -> ArticleSource:
    """One short page for each entity. `path` is the file or folder that the user named."""
    return ArticleSource(
        read=lambda folder: islice(_pages(_read_facts(files)), count),
        name=path.resolve().name,
        settings={"count": count},
        files=tuple(files),
        inputs=tuple(map(Input.of_file, files)),
        terms=terms_of_table(path, ""),
    )


def with_facts(source: ArticleSource, path: Path) -> ArticleSource:
    """Add a table's facts to the source's articles, where the article links to the value or has it in its text."""
    facts = _read_facts([path])

    def enriched(article: Article) -> Article:
        offered = dict.fromkeys(fact for name in (article.title, *article.redirects) for fact in facts.get(name, ()))
        borne_out = [fact for fact in offered if fact.value in article.links or _stands_in(fact.value, article.text)]
        links = tuple(
            link
            for link in dict.fromkeys(link for fact in borne_out for link in fact.links)
            if link not in article.links
        )
        anchors = article.anchors and article.anchors + ("",) * len(links)
        all_facts = tuple(dict.fromkeys([*article.facts, *borne_out]))
        return msgspec.structs.replace(article, facts=all_facts, links=article.links + links, anchors=anchors)

    def read(folder: WorkFolder) -> Iterator[Article | Dropped]:
        return (enriched(item) if isinstance(item, Article) else item for item in source.read(folder))

    settings, inputs = source.settings | {"facts": path.name}, (*source.inputs, Input.of_file(path))
    return replace(source, read=read, settings=settings, files=(*source.files, path), inputs=inputs)


def _stands_in(value: str, text: str) -> bool:
    name = without_qualifier(value)
    return name in text and bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text))


def _read_facts(files: list[Path]) -> dict[str, dict[Fact, None]]:
    """Each subject's facts, once each and in the table's order. A row with an empty cell states nothing."""
    facts: defaultdict[str, dict[Fact, None]] = defaultdict(dict)
    for path in files:
        if not holds_triples(path):
            raise DatagenError(f"{path} is not a table of facts; give it the columns subject, relation and object")
        for row in read_rows(path):
            cells = {name.strip().lower(): value for name, value in row.items()}
            subject, field, value = (_name(next(filter(None, map(cells.get, names)), "")) for names in _COLUMNS)
            if subject and field and value:
                links = () if _LITERAL.fullmatch(value) else (value,)
                facts[subject][Fact(one_line(_CAMEL_HUMP.sub(" ", field)).lower(), value, links)] = None
    return facts


def _name(cell: object) -> str:
    """A cell's text. Of a URI such as DBpedia's, that is the title at its end."""
    text = one_line(storable_text(str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)))
    text = unquote(uri[1]) if (uri := _URI.fullmatch(text)) else text
    return text if " " in text else text.replace("_", " ").strip()


def _pages(facts: dict[str, dict[Fact, None]]) -> Iterator[Article]:
    table, named_by = relation_table(), defaultdict[str, dict[str, Fact]](dict)
    for subject, own in facts.items():
        for fact in own:
            if fact.links and fact.value not in facts and len(named_by[fact.value]) < _SUBJECTS_NAMED:
                named_by[fact.value].setdefault(subject, fact)
    mentions = Counter(fact.value for own in facts.values() for fact in own)
    for subject, own in facts.items():
        kind = table.kind_of(subject, (fact.field for fact in own))
        infobox = tuple(_with_places_joined(own, kind, table, mentions))
        links = tuple(dict.fromkeys(link for fact in own for link in fact.links))
        yield Article(title=subject, text=_prose(subject, infobox, kind, table), links=links, facts=infobox)
    # An entity that is only ever a value has no facts of its own, so its page cites a few that name it.
    for title, citing in named_by.items():
        text = " ".join(f"{title} is listed as the {fact.field} of {subject}." for subject, fact in citing.items())
        yield Article(title=title, text=text, links=tuple(citing))


def _with_places_joined(
    facts: Iterable[Fact], kind: str, table: RelationTable, mentions: Counter[str]
) -> Iterator[Fact]:
    """Paris and France as birthplaces are one value, "Paris, France". Fewer facts name the smaller place."""
    by_field = defaultdict[str, list[Fact]](list)
    for fact in facts:
        by_field[fact.field].append(fact)
    for field, own in by_field.items():
        relation = table.relation_for(field, kind)
        if relation and relation.single and relation.nested and len(own) > 1:
            places = sorted((fact.value for fact in own), key=mentions.__getitem__)
            parts = dict.fromkeys(part for place in places for part in without_qualifier(place).split(", "))
            yield Fact(field, ", ".join(parts), tuple(places))
        else:
            yield from own


def _prose(title: str, facts: Iterable[Fact], kind: str, table: RelationTable) -> str:
    """One sentence for each field, in the relation table's words if it has the field."""
    values = defaultdict[str, list[str]](list)
    for fact in facts:
        values[fact.field].append(without_qualifier(fact.value))
    name = without_qualifier(title)
    sentences = [f"{name} is {indefinite(table.kinds[kind].noun)}."] if kind else []
    for field, names in values.items():
        relation = table.relation_for(field, kind)
        wording = relation.forward[0] if relation and not relation.is_quantity else f"has {{}} as {field}"
        sentences.append(f"{name} {wording.replace('{}', '; '.join(names))}.")
    return " ".join(sentences)
