"""Building corpora, and the cost of the two tools.

python -m benchmarks.corpus --table articles.parquet --dump pages-articles.xml.bz2 --sizes 100000 1000000
"""

import argparse
import bz2
import itertools
import math
import random
import re
import resource
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import mwparserfromhell
import mwxml

import datagen
from benchmarks.timing import DATAGEN, print_table, run
from datagen.retrac.corpus.query import Query
from datagen.retrac.corpus.sources.dump import dump_source
from datagen.retrac.corpus.sources.source import WorkFolder

CALLS = 300


def build(label, out, *arguments):
    cost = run(DATAGEN, "corpus", *arguments, "--out", out)
    articles = datagen.open_dataset(out).counts.kept
    disk_mb = sum(file.stat().st_size for file in out.rglob("*")) / 1e6
    seconds = f"{cost.wall_s:.1f}", f"{cost.cpu_s:.1f}"
    return label, f"{articles:,}", *seconds, f"{articles / cost.cpu_s:,.0f}", f"{cost.peak_mb:,.0f}", f"{disk_mb:,.0f}"


def calls(corpus, numbers, rng):
    """What an agent might send on its way to each article."""
    toolbox = datagen.Toolbox(corpus)
    for article in map(corpus.article, numbers):
        words = re.findall(r"\w+", article.text)
        start = rng.randrange(max(1, len(words) - 12))
        goal = " ".join(words[start : start + 12])
        narrowed = Query(categories=article.categories[:1], links=article.links[:1])
        yield "search, 6 words", toolbox.search, (" ".join(words[start : start + 6]),)
        yield "search, a phrase", toolbox.search, ('"' + " ".join(words[start : start + 3]) + '"',)
        yield "search, operators", toolbox.search, (str(narrowed),)
        yield "visit", toolbox.visit, (article.url, goal)
        yield "rank, 100 words", corpus.rank, (" ".join(rng.choices(words, k=100)),)


def serve(label, folder, longest=0):
    """The median and 95th percentile of each call's CPU time in ms, then this process's peak memory."""
    corpus, rng = datagen.open_corpus(folder), random.Random(0)
    pool = range(len(corpus))
    if longest:
        pool = sorted(pool, key=lambda number: len(corpus.article(number).text))[-longest:]
    times = {}
    for name, tool, arguments in calls(corpus, rng.choices(pool, k=CALLS), rng):
        start = time.process_time()
        tool(*arguments)
        times.setdefault(name, []).append(1000 * (time.process_time() - start))
    cells = [f"{statistics.median(ms):.2f} ({statistics.quantiles(ms, n=20)[-1]:.1f})" for ms in times.values()]
    return label, *cells, f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f}"


def apart(work, *arguments):
    """Call in a process of its own, since a process's peak memory starts at its parent's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def without_links(table, path):
    import polars as pl

    pl.scan_parquet(table).select("title", "text").sink_parquet(path)


def enlarged(dump, copies, path):
    """The dump's pages over and over, under new titles. Returns the size of the XML in MB."""
    xml = bz2.decompress(dump.read_bytes()).decode()
    start, end = xml.index("<page>"), xml.rindex("</mediawiki>")
    pages = (xml[start:end].replace("</title>", f" {copy}</title>" if copy else "</title>") for copy in range(copies))
    # Streams of bz2 may follow one another, as in Wikimedia's multistream dumps.
    path.write_bytes(b"".join(bz2.compress(part.encode()) for part in (xml[:start], *pages, xml[end:])))
    return copies * len(xml.encode()) / 1e6


def usual_reader(dump, scratch):
    """It gives text alone: no links, categories, facts or redirects."""
    with bz2.open(dump) as file:
        revisions = (revision for page in mwxml.Dump.from_file(file).pages for revision in page)
        return [mwparserfromhell.parse(revision.text).strip_code() for revision in revisions]


def our_reader(dump, scratch):
    return list(dump_source(dump.name, [dump], None).read(WorkFolder(scratch, workers=1)))


def reader_rates(dump, scratch):
    """Each reader on one core, without storing or indexing, at the best of three turns."""
    xml_mb = len(bz2.decompress(dump.read_bytes())) / 1e6
    best_s = {usual_reader: math.inf, our_reader: math.inf}
    for turn, reader in itertools.product(range(3), best_s):
        start = time.process_time()
        reader(dump, scratch / f"turn-{turn}")
        best_s[reader] = min(best_s[reader], time.process_time() - start)
    for label, reader in [("mwxml with strip_code", usual_reader), ("datagen", our_reader)]:
        yield label, f"{xml_mb / best_s[reader]:.1f}", f"{best_s[usual_reader] / best_s[reader]:.1f}x"


def link_quality(found, given):
    found, given = (
        {(a.title, link) for a in datagen.open_corpus(it).articles() for link in a.links} for it in (found, given)
    )
    shared = len(found & given)
    print(f"Links from mentions: {len(found):,}, of which {shared:,} are among the table's own {len(given):,}.\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", type=Path, help="a Parquet table of articles with links")
    parser.add_argument("--dump", type=Path, help="a small .xml.bz2 dump")
    parser.add_argument("--copies", type=int, default=20, help="how many times to repeat the dump's pages")
    parser.add_argument("--sizes", type=int, nargs="*", default=[10_000, 100_000], help="of fictional corpora")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        builds = [(f"Fiction, {size:,}", root / str(size), "fiction", "--count", size) for size in options.sizes]
        corpora = [(label, out) for label, out, *_ in builds]
        if options.table:
            apart(without_links, options.table, root / "bare.parquet")
            builds += [("Table", root / "table", options.table)]
            builds += [("Table, links from mentions", root / "bare", root / "bare.parquet", "--license", "other")]
            corpora += [("Table", root / "table"), ("Table, 50 longest pages", root / "table", 50)]
        if options.dump:
            xml_mb = apart(enlarged, options.dump, options.copies, root / "large.xml.bz2")
            builds += [(f"Dump, {xml_mb:.0f} MB of XML", root / "dump", root / "large.xml.bz2")]
            corpora += [("Dump, 50 longest pages", root / "dump", 50)]

        header = ["Source", "Articles", "Wall s", "CPU s", "Articles a CPU-second", "Peak MB", "Disk MB"]
        print_table(header, (build(*arguments) for arguments in builds))
        header = ["Corpus", "search, 6 words", "search, a phrase", "search, operators", "visit", "rank, 100 words"]
        print_table([*header, "Peak MB"], (apart(serve, *arguments) for arguments in corpora))
        if options.table:
            link_quality(root / "bare", root / "table")
        if options.dump:
            print_table(["Dump reader", "MB of XML a CPU-second", "Ratio"], reader_rates(options.dump, root))


if __name__ == "__main__":
    main()
