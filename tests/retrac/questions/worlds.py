"""Small corpora for the tests of questions and of the rule-based teacher, and a solver too plain to be wrong."""

import re
from random import Random

import pytest

import datagen
from datagen_formats.articles import Article, Fact
from datagen_formats.questions import InCategory, InRange, LinksTo, Mentions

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


@pytest.fixture(params=["plain", "fiction"])
def corpus(request):
    return request.getfixturevalue(request.param)


def brute_force(tree, articles, index=0):
    """The titles of the articles that a node may be, by trying every clue on every article."""
    node = tree.nodes[index]
    if not node.clues:
        return {node.title}
    children = {link.child: brute_force(tree, articles, link.child) for link in node.links}
    return {article.title for article in articles if all(_holds(clue, article, children) for clue in node.clues)}


def _holds(clue, article, children):
    values = [fact.value for fact in article.facts if fact.field == getattr(clue, "field", None)]
    match clue:
        case InCategory(category):
            return category in article.categories
        case Mentions(phrase):
            return phrase in article.text
        case LinksTo(child, field):
            return any(link in children[child] and (not field or link in values) for link in article.links)
        case InRange("year", low, high, field):
            years = re.findall(r"\b[12]\d{3}\b", " ".join(values) if field else article.text)
            return any(low <= int(year) <= high for year in years)
        case InRange("number", low, high):
            return any(low <= int(value.split()[0].replace(",", "")) <= high for value in values)
