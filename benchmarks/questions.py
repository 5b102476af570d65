"""The speed and variety of questions, and how often a search made from their text alone finds the answer.

python -m benchmarks.questions CORPUS... --count 33000

A corpus is a folder that `datagen corpus` made, or `fiction`.
"""

import argparse
import re
import tempfile
from collections import Counter, defaultdict
from itertools import combinations, islice
from pathlib import Path
from random import Random

import datagen
from benchmarks.timing import DATAGEN, print_table, run
from datagen.retrac.corpus.relations import relation_table
from datagen.retrac.questions.graph import open_graph

QUERIES = 20
NAME = re.compile(r"“([^”]+)”|(?<![.?] )(?<!^)\b([A-Z][\w.'&-]*(?: (?:of |the |de )?[A-Z0-9][\w.'&-]*)*)")
FILLER = set("a an the that who which what where was is has had been of in on by and both certain first second".split())  # noqa: SIM905


def guesses(text, rng):
    """Queries that a searcher might try before resolving any hop. This shares no code with the filter."""
    names = list(dict.fromkeys(quoted or plain for quoted, plain in NAME.findall(text)))
    sentences = re.split(r"(?<=[.?]) (?=[A-Z])", text)
    telling = [word for word in re.findall(r"\w+", text) if word.lower() not in FILLER]
    closing = " ".join(word for word in re.findall(r"\w+", sentences[-1]) if word.lower() not in FILLER)
    years = " ".join(str(int(decade) + year) for decade in re.findall(r"(\d{4})s", text) for year in range(10))
    queries = [text, " ".join(telling), " ".join(names), closing, f"{closing} {years}", f"{' '.join(names)} {years}"]
    others = [*names, *map(" ".join, combinations(names, 2)), *(f"{name} {closing}" for name in names), *sentences]
    queries += rng.sample(others, min(len(others), 10))
    queries = list(dict.fromkeys(query for query in queries if query.strip()))
    while len(queries) < QUERIES:
        queries.append(" ".join(rng.sample(telling, min(len(telling), rng.randint(3, 8)))))
    return queries


def shortcuts(questions, corpus):
    """The share of questions for which some guess lists the root's page, and a random page of the same kind."""
    graph, rng, of_kind = open_graph(corpus, relation_table()), Random(0), defaultdict(list)
    for page in range(len(corpus)):
        of_kind[graph.kind(page)].append(page)
    found = by_chance = tried = 0
    for question in questions:
        roots = [corpus.titles.find(question.tree.nodes[root].title) for root in question.tree.roots]
        if None not in roots:
            listed = {hit for query in guesses(question.question, rng) for hit in corpus.rank(query, 5)}
            found += not listed.isdisjoint(roots)
            by_chance += (
                sum(any(rng.choice(of_kind[graph.kind(root)]) in listed for root in roots) for _ in range(50)) / 50
            )
            tried += 1
    return f"{found / tried:.1%}", f"{by_chance / tried:.1%}"


def variety(questions):
    """The shares of the commonest relation, answer and sequence of relations."""
    sequences = [tuple(clue.relation for node in each.tree.nodes for clue in node.clues) for each in questions]
    relations = Counter(relation for sequence in sequences for relation in sequence)
    answers = Counter(each.answer for each in questions if each.kind != "count")
    tallies = relations, answers, Counter(sequences)
    return [f"{max(tally.values()) / tally.total():.2%}" for tally in tallies]


def measure(source, count, sample, folder):
    corpus = datagen.open_corpus(source)
    open_graph(corpus, relation_table())
    cost = run(DATAGEN, "questions", "--corpus", source, "--count", count, "--out", folder)
    questions = list(datagen.read_questions(folder))
    sizes = Path(source).name, f"{len(corpus):,}", f"{len(questions):,}"
    costs = f"{cost.wall_s:.1f}", f"{cost.cpu_s:.1f}", f"{cost.peak_mb:,.0f}"
    return *sizes, *costs, *variety(questions), *shortcuts(islice(questions, 0, None, max(1, count // sample)), corpus)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", nargs="+")
    parser.add_argument("--count", type=int, default=2000, help="questions to make from each corpus")
    parser.add_argument("--sample", type=int, default=500, help="questions on which shortcuts are tried")
    options = parser.parse_args()
    header = ["Corpus", "Articles", "Questions", "Wall s", "CPU s", "Peak MB"]
    header += ["Top relation", "Top answer", "Top sequence", "Root found", "By chance"]
    with tempfile.TemporaryDirectory() as scratch:
        cases = ((source, Path(scratch, str(number))) for number, source in enumerate(options.corpora))
        print_table(header, (measure(source, options.count, options.sample, folder) for source, folder in cases))


if __name__ == "__main__":
    main()
