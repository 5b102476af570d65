from typing import Annotated

from typer import Argument, Option

from datagen.cli.common import Out, Overwrite, WorkerCount, report_made, say

CorpusSource = Annotated[
    str | None,
    Option("--corpus", metavar="DIR", help="What `datagen corpus` made; by default, a fictional encyclopedia."),
]
Language = Annotated[str, Option(help="For `wikipedia`: the language edition.")]
Contact = Annotated[
    str | None,
    Option(envvar="DATAGEN_CONTACT", help="For `wikipedia`: your email or URL, which Wikimedia asks of every client."),
]
ApiUrl = Annotated[str | None, Option(metavar="URL", help="For `wikipedia`: the api.php of another MediaWiki.")]


def corpus(
    source: Annotated[
        str, Argument(help="Documents, a table, a benchmark, a MediaWiki XML dump, a Hub id, `wikipedia` or `fiction`.")
    ],
    out: Out = None,
    count: Annotated[
        int | None, Option(help="Stop at this many articles; by default all, 1,000 of `wikipedia`, 2,000 of `fiction`.")
    ] = None,
    seed: Annotated[int, Option(help="For `fiction`: each seed gives another world.")] = 0,
    config: Annotated[str | None, Option(help="For a Hub dataset: which config, such as 20231101.en.")] = None,
    title_column: Annotated[str | None, Option(help="For a table: the column of titles, if not `title`.")] = None,
    text_column: Annotated[str | None, Option(help="For a table: the column of texts, if not `text`.")] = None,
    title: Annotated[list[str] | None, Option(help="For `wikipedia`: start at this article. May repeat.")] = None,
    category: Annotated[list[str] | None, Option(help="For `wikipedia`: start at its articles. May repeat.")] = None,
    random: Annotated[int | None, Option(help="For `wikipedia`: start at this many random articles.")] = None,
    depth: Annotated[int | None, Option(help="For `wikipedia`: go at most this many links from the start.")] = None,
    language: Language = "en",
    contact: Contact = None,
    api_url: ApiUrl = None,
    rate: Annotated[float, Option(help="For `wikipedia`: requests a second. One brings up to 50 articles.")] = 2.0,
    facts: Annotated[
        str | None,
        Option(metavar="TABLE", help="Add facts (subject, relation, object) to the articles that bear them out."),
    ] = None,
    keep_urls: Annotated[
        bool, Option("--keep-urls", help="For a dump or a crawl: keep a host that may be private, not wiki.example.")
    ] = False,
    license: Annotated[str | None, Option(help="The text's licence id, where the source does not state it.")] = None,
    credit: Annotated[list[str] | None, Option(help="A sentence that names the authors. May repeat.")] = None,
    workers: WorkerCount = None,
    overwrite: Overwrite = False,
) -> None:
    """Make an indexed corpus of articles, for questions and for the search tools.

    \b
    datagen corpus my-documents/ --out data/documents
    datagen corpus articles.parquet --out data/wiki
    datagen corpus enwiki-latest-pages-articles.xml.bz2 --out data/enwiki
    datagen corpus wikimedia/wikipedia --config 20231101.simple --out data/simple
    datagen corpus wikipedia --title "Ada Lovelace" --contact EMAIL --out data/ada
    """
    from datagen.retrac.corpus.build import make_corpus

    dataset = make_corpus(
        source,
        out,
        count=count,
        seed=seed,
        config=config,
        title_column=title_column,
        text_column=text_column,
        title=title or (),
        category=category or (),
        random=random,
        depth=depth,
        language=language,
        contact=contact,
        api_url=api_url,
        rate=rate,
        facts=facts,
        keep_urls=keep_urls,
        license=license,
        credit=credit or (),
        workers=workers,
        overwrite=overwrite,
    )
    report_made(dataset)
    for kind, number in dataset.manifest.facts.get("left_out", {}).items():
        say(f"  {kind} left out because a template or formula in them could not be rendered: {number:,}")
