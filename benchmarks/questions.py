"""Making questions, with every one checked again afterwards.

python -m benchmarks.questions --table articles.parquet --count 33000 --sizes 2000 100000 1000000
"""

import argparse
import re
import tempfile
from pathlib import Path

import datagen
from benchmarks.timing import DATAGEN, print_table, run


def faults(dataset, corpus):
    """Uniqueness and reach by `validate`; the two shortcuts without its help, from the text and the search tool."""
    codes = [error.code for error in datagen.validate(dataset, corpus=corpus.dataset).errors]
    in_text = in_top_five = 0
    for question in datagen.read_questions(dataset):
        text = question.question.lower()
        names = (re.escape(name.lower()) for name in question.answers if name.lower() in text)
        in_text += any(re.search(rf"(?<!\w){name}(?!\w)", text) for name in names)
        queries = question.question, re.sub('[“”"]', "", question.question)
        in_top_five += any(question.root == corpus.titles[hit] for query in queries for hit in corpus.rank(query, 5))
    return codes.count("not_unique"), codes.count("out_of_reach"), in_text, in_top_five, len(codes)


def measure(label, source, count, folder):
    corpus = datagen.open_corpus(datagen.make_corpus(out=folder / "corpus", **source))
    cost = run(DATAGEN, "questions", "--corpus", folder / "corpus", "--count", count, "--out", folder / "questions")
    dataset = datagen.open_dataset(folder / "questions")
    found = faults(dataset, corpus)
    sizes = f"{len(corpus):,}", f"{dataset.counts.kept:,}", f"{dataset.counts.read:,}"
    seconds = f"{cost.wall_s:.1f}", f"{cost.cpu_s:.1f}"
    return label, *sizes, *seconds, f"{cost.peak_mb:,.0f}", *found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--table", type=Path, help="real articles, such as Wikispeedia's")
    parser.add_argument("--count", type=int, default=33_000, help="questions to make from the table")
    parser.add_argument("--sizes", type=int, nargs="*", default=[2000, 100_000], help="of fictional corpora")
    parser.add_argument("--fiction-count", type=int, default=5000, help="questions to make from each of those")
    options = parser.parse_args()
    cases = [(options.table.name, {"source": options.table}, options.count)] if options.table else []
    cases += [("fiction", {"source": "fiction", "count": size}, options.fiction_count) for size in options.sizes]
    header = ["Corpus", "Articles", "Questions", "Attempts", "Wall s", "CPU s", "Peak MB"]
    header += ["Not unique", "Out of reach", "Answer in text", "Root in top 5", "Any fault"]
    with tempfile.TemporaryDirectory() as scratch:
        print_table(header, (measure(*case, Path(scratch, str(n))) for n, case in enumerate(cases)))


if __name__ == "__main__":
    main()
