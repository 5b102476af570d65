"""Small corpora for the tests of questions and of the rule-based teacher, and a solver too plain to be wrong."""

import json
import re
from random import Random

import pytest

import datagen
from datagen.retrac.corpus.fiction import kinds as fiction_kinds
from datagen_formats.articles import Article, Fact

KINDS = ["Birds", "Ships, and boats", "Old “songs”", "Hills"]
PHRASES = [f"{a} {b}" for a in ("copper", "winter", "narrow", "silent") for b in ("kettle", "meadow", "ladder")]


def plain_articles(count=240, seed=0, categories=True, facts=True):
    """Like a real wiki's: titles with punctuation, links with no stated relation, an infobox here and there."""
    rng = Random(seed)
    stems = sorted(
        {"".join(rng.choices("bdgklmnprstvz", k=1) + rng.choices("aeioukr", k=6)).title() for _ in range(count)}
    )
    shapes = ["{}", "{}", "{} (ship)", "{}, Jr. and Co.", '{} "II"', "É{}"]
    titles = [rng.choice(shapes).format(stem) for stem in stems]
    for title in titles:
        links = [link for link in rng.sample(titles, 9) if link != title]
        sentences = [f"It is often compared with {link}." for link in links]
        sentences += [f"Much changed in {rng.randrange(1500, 1900)}, it is said." for _ in range(3)]
        sentences += [f"People speak of the {phrase}." for phrase in rng.sample(PHRASES, 2) * 2]
        rng.shuffle(sentences)
        box = (
            Fact("birth date", f"{rng.randrange(1, 29)} May {rng.randrange(1700, 1900)}"),
            Fact("weight", f"{rng.randrange(100, 9000):,} kg"),
            Fact("rival", links[0]),
            Fact("image size", "250"),
        )
        yield Article(
            title=title,
            text=f"{title} is a thing. " + " ".join(sentences),
            links=tuple(links),
            categories=(rng.choice(KINDS),) if categories else (),
            redirects=(f"Old {title}",),
            facts=box if facts and rng.random() < 0.7 else (),
        )


@pytest.fixture(scope="session")
def plain(tmp_path_factory):
    return datagen.open_corpus(datagen.make_corpus(plain_articles(), tmp_path_factory.mktemp("corpora") / "plain"))


@pytest.fixture(scope="session")
def fiction():
    return datagen.open_corpus()


@pytest.fixture(params=["plain", "fiction", "music"])
def corpus(request):
    return request.getfixturevalue(request.param)


def music_facts(seed=0, bands=90):
    """A knowledge graph as real ones are: some facts are missing, and places come with the country around them."""
    rng = Random(seed)

    def names(count, pattern):
        stems = {"".join(rng.choices("bdgklmnprstvz") + rng.choices("aeioukr", k=6)).title() for _ in range(count)}
        return [pattern.format(stem) for stem in sorted(stems)]

    people, towns, labels = names(3 * bands, "{}a"), names(bands // 2, "{}ton"), names(bands // 5, "{} Records")
    groups, schools = names(bands, "{}s (band)"), names(bands // 4, "{} University")
    rows = [(town, "subdivisionName", "Farland") for town in towns]
    for person in people:
        rows += [(person, "birthPlace", rng.choice(towns)), (person, "birthPlace", "Farland")]
        rows += [
            (person, "almaMater", rng.choice(schools)),
            (person, "birthDate", f"{rng.randrange(1900, 1990)}-05-01"),
        ]
        rows += [(person, "spouse", rng.choice(people))] * (rng.random() < 0.3)
    for group in groups:
        rows += [(group, "currentMembers", person) for person in rng.sample(people, 3)]
        rows += [(group, "label", label) for label in rng.sample(labels, 2)]
        rows += [(group, "origin", rng.choice(towns)), (group, "background", "Group")]
    return [dict(zip(("subject", "relation", "object"), row, strict=True)) for row in rows if rng.random() < 0.95]


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


@pytest.fixture(scope="session")
def music(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpora")
    return datagen.open_corpus(datagen.make_corpus(write_rows(folder / "facts.jsonl", music_facts()), folder / "music"))


def fitting(tree, index, articles, without=None):
    """The titles that a node may be, by trying every clue on every article. It knows no hidden title.

    `without` names a clue to leave out, by its node and its place there.
    """
    node = tree.nodes[index]
    if not node.clues:
        return {node.title}
    children = {child: fitting(tree, child, articles, without) for child in node.children}
    clues = [clue for place, clue in enumerate(node.clues) if (index, place) != without]
    category = next((kind.category for kind in fiction_kinds.KINDS if kind.noun == node.noun), None)
    titles = (title for title, article in articles.items() if not category or category in article.categories)
    return {title for title in titles if all(_holds(clue, title, children, articles) for clue in clues)}


def values(article, field):
    return [title for fact in article.facts if fact.field == field for title in fact.links[:1] or [fact.value]]


def _holds(clue, title, children, articles):
    article = articles[title]
    match clue.predicate:
        case "fact":
            return not children[clue.child].isdisjoint(values(article, clue.field))
        case "inverse_fact":
            return any(title in values(articles[child], clue.field) for child in children[clue.child])
        case "fact_in_range":
            numbers = [int(re.match(r"\d+", value.replace(",", ""))[0]) for value in values(article, clue.field)]
            return any(clue.low <= number <= clue.high for number in numbers)
        case "in_category":
            return clue.category in article.categories
        case "mentions":
            return clue.phrase in article.text
        case "links_to":
            return not children[clue.child].isdisjoint(article.links)
        case "in_range":
            return any(clue.low <= int(year) <= clue.high for year in re.findall(r"\b[12]\d{3}\b", article.text))
