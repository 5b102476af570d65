"""How the facts of the fictional encyclopedia are stated and asked for. No two fields share a wording."""

from typing import NamedTuple

from datagen.retrac.corpus.fiction.kinds import KINDS


class Wording(NamedTuple):
    clue: str
    question: str


NOUNS = {kind.category: kind.noun for kind in KINDS}
PEOPLE = {kind.noun for kind in KINDS if kind.family == "person"}

RELATIONS = {
    "birthplace": Wording("was a native of {}", "In which town was X born?"),
    "place of death": Wording("passed away in {}", "In which town did X die?"),
    "education": Wording("studied at {}", "At which academy did X study?"),
    "teacher": Wording("was a pupil of {}", "Who was the teacher of X?"),
    "workplace": Wording("worked at {}", "At which observatory did X work?"),
    "member of": Wording("was a member of {}", "To which society did X belong?"),
    "notable work": Wording("is best known for {}", "What is the best-known work of X?"),
    "composer": Wording("was composed by {}", "Who composed X?"),
    "painter": Wording("was painted by {}", "Who painted X?"),
    "author": Wording("was written by {}", "Who wrote X?"),
    "architect": Wording("was designed by {}", "Who designed X?"),
    "venue": Wording("was first staged at {}", "At which theatre was X first staged?"),
    "publisher": Wording("was published by {}", "Which firm published X?"),
    "collection": Wording("hangs in {}", "In which museum does X hang?"),
    "setting": Wording("is set in {}", "In which town is X set?"),
    "depicts": Wording("depicts {}", "Which town does X depict?"),
    "observations": Wording("uses observations made at {}", "Where were the observations in X made?"),
    "dedicatee": Wording("is dedicated to {}", "To whom is X dedicated?"),
    "location": Wording("is located in {}", "In which town is X located?"),
    "crosses": Wording("crosses {}", "Which river does X cross?"),
    "province": Wording("lies in {}", "In which province does X lie?"),
    "river": Wording("stands on {}", "On which river does X stand?"),
    "source": Wording("rises in {}", "In which province does X rise?"),
    "capital": Wording("is governed from {}", "What is the capital of X?"),
    "trading partner": Wording("trades chiefly with {}", "With which town does X chiefly trade?"),
    "director": Wording("was once directed by {}", "Who was once the director of X?"),
}
DATES = {
    "born": Wording("was born {}", "In what year was X born?"),
    "died": Wording("died {}", "In what year did X die?"),
    "founded": Wording("was founded {}", "In what year was X founded?"),
    "premiered": Wording("was first performed {}", "In what year was X first performed?"),
    "completed": Wording("was completed {}", "In what year was X completed?"),
    "published": Wording("first appeared {}", "In what year was X published?"),
    "opened": Wording("was opened {}", "In what year was X opened?"),
}
AMOUNTS = {
    "population": Wording("has {} inhabitants", "What is the population of X?"),
    "area": Wording("covers {} square kilometres", "How many square kilometres does X cover?"),
    "length": Wording("is {} kilometres long", "How many kilometres long is X?"),
    "students": Wording("has {} students", "How many students does X have?"),
    "members": Wording("has {} members", "How many members does X have?"),
    "exhibits": Wording("holds {} exhibits", "How many exhibits does X hold?"),
    "seats": Wording("has {} seats", "How many seats does X have?"),
    "pages": Wording("has {} pages", "How many pages does X have?"),
    "span": Wording("spans {} metres", "How many metres does X span?"),
}
FIELDS = RELATIONS | DATES | AMOUNTS
