"""What must hold of any MediaWiki that serves `pages.py`. tests/servers/mediawiki.sh runs this against a real one."""

import os
import pickle

import msgspec
import pytest

import datagen
from datagen.retrac.tools.tool_text import parse_search, parse_visit
from tests.retrac.corpus.pages import ARTICLES, dump_xml
from tests.retrac.corpus.server import CONTACT, WikiServer


@pytest.fixture
def api_url(tmp_path, monkeypatch):
    monkeypatch.setenv("DATAGEN_CACHE", str(tmp_path / "cache"))
    if real := os.environ.get("DATAGEN_TEST_MEDIAWIKI"):
        yield real
    else:
        with WikiServer() as server:
            yield server.url


@pytest.fixture
def wiki(api_url):
    return datagen.open_wiki("wikipedia", api_url=api_url, contact=CONTACT, rate=1000)


@pytest.fixture
def crawl(cli, api_url):
    return lambda *more: cli("corpus", "wikipedia", "--api-url", api_url, "--contact", CONTACT, "--rate", 1000, *more)


def titles():
    return list(datagen.open_corpus("data/corpus").titles)


def comparable(corpus):
    return {it.title: msgspec.structs.replace(it, url="", revision=None) for it in corpus.articles()}


def test_a_crawl_goes_outward_ring_by_ring(crawl):
    assert crawl("--title", "port Selwyn").code == 0
    assert titles() == ["Port Selwyn", "Harbour", "River Ash", "Grey Light", "Île Verte", "Millbrook", "High Fell"]


@pytest.mark.parametrize(("limit", "size"), [(("--depth", 0), 1), (("--depth", 1), 5), (("--count", 3), 3)])
def test_depth_and_count_bound_a_crawl(crawl, limit, size):
    crawl("--title", "Selwyn", *limit)
    assert len(titles()) == size


def test_a_category_starts_with_its_members_and_those_of_its_subcategories(crawl):
    crawl("--category", "Towns", "--depth", 0)
    assert sorted(titles()) == ["Ashby", "Millbrook", "Port Selwyn", "Île Verte"]


def test_a_random_start_takes_that_many_articles(crawl):
    crawl("--random", 3, "--depth", 0)
    assert len(titles()) == 3


@pytest.mark.parametrize("start", ["--title", "--category"])
def test_a_mistyped_start_is_named_and_does_not_block_the_corrected_command(crawl, start):
    run = crawl(start, "Atlantis")
    assert run.code == 1 and "'Atlantis'; check its spelling" in run.err
    assert crawl("--title", "Harbour").code == 0


def test_a_crawl_and_a_dump_give_the_same_articles(crawl, tmp_path):
    crawl(*(word for title in ARTICLES for word in ("--title", title)))
    (tmp_path / "pages.xml").write_text(dump_xml())
    dumped = datagen.make_corpus(os.environ.get("DATAGEN_TEST_MEDIAWIKI_DUMP", "pages.xml"), "dumped")
    assert comparable(datagen.open_corpus("data/corpus")) == comparable(datagen.open_corpus(dumped))
    assert sorted(titles()) == sorted(ARTICLES)


def test_the_recipe_has_the_wikis_licence_and_neither_the_contact_nor_the_url(crawl, tmp_path):
    crawl("--title", "Harbour")
    corpus = datagen.open_corpus("data/corpus")
    assert (corpus.license, corpus.credits) == ("cc-by-sa-4.0", ("Text by the contributors to the wiki Harbourpedia.",))
    published = (tmp_path / "data/corpus/manifest.json").read_text()
    assert CONTACT not in published and "127.0.0.1" not in published


@pytest.mark.parametrize("title", ["Port Selwyn", "Selwyn", "port_Selwyn", "Port%20Selwyn", "Port Selwyn#Trade"])
def test_any_spelling_of_a_title_or_its_url_gives_the_canonical_page(wiki, title):
    url = wiki.page("Port Selwyn").url
    for address in (title, url.replace("Port_Selwyn", title)):
        page = wiki.page(address)
        assert (page.title, page.url, page.redirects) == ("Port Selwyn", url, ("PS", "Selwyn", "Selwyn Town"))


@pytest.mark.parametrize("title", ["Île Verte", "Who Goes There?"])
def test_a_page_opens_by_the_url_that_it_gives(wiki, title):
    assert wiki.page(wiki.page(title).url).title == title


@pytest.mark.parametrize(
    "address",
    [
        *["Harbour|Millbrook", "wikipedia:Harbour", "wikt:Harbour", "", " ", "#Trade", "[Harbour]", "Nowhere"],
        *["Talk:Port Selwyn", "Special:Random", "x" * 300, "\x1fHarbour\x00", "../Harbour", "a%2541"],
        "https://elsewhere.example/wiki/Harbour",
    ],
)
def test_what_is_no_article_of_this_wiki_is_no_such_page(wiki, address):
    assert datagen.Toolbox(wiki).visit(address, "anything").startswith("No such page")


def test_a_disambiguation_page_is_an_ordinary_result_with_its_options(wiki):
    [page] = parse_visit(datagen.Toolbox(wiki).visit("Ash", "which one"))
    assert (page.categories, page.links) == (("Disambiguation pages",), ("River Ash", "Ashby"))


def test_search_pages_through_all_the_hits_and_each_can_be_visited(wiki):
    toolbox = datagen.Toolbox(wiki)
    pages = [parse_search(toolbox.search("ships", page))[0] for page in (1, 2, 3)]
    assert [(page.total, len(page.hits)) for page in pages[:2]] == [(7, 5), (7, 2)] and not pages[2].hits
    hits = [hit for page in pages for hit in page.hits]
    assert len({hit.title for hit in hits}) == 7
    assert all("ships" in hit.snippet and "<span" not in hit.snippet and "&quot;" not in hit.snippet for hit in hits)
    assert [page.title for page in parse_visit(toolbox.visit([hit.url for hit in hits], ""))] == [h.title for h in hits]


@pytest.mark.parametrize(
    "query", ["herring", '"salted herring"', "-herring*", "(herring", "herring:", '"herring', "~HERRING?"]
)
def test_the_wikis_own_search_syntax_is_just_words(wiki, query):
    assert [hit.title for hit in wiki.search(query).hits] == ["Port Selwyn"]


@pytest.mark.parametrize("query", ["", '""', "zeppelin", "***", "zeppelin " * 200])
def test_an_empty_search_is_an_ordinary_result(wiki, query):
    assert wiki.search(query).total == 0


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("incategory:Towns", ["Millbrook", "Port Selwyn", "Île Verte"]),
        ("incategory:Towns island", ["Île Verte", "Millbrook", "Port Selwyn"]),
        ('incategory:Towns "salted herring"', ["Port Selwyn"]),
        ('linksto:"Port Selwyn"', ["Grey Light", "Harbour", "River Ash"]),
        ('incategory:"Rivers" linksto:"Selwyn"', ["River Ash"]),
        ('incategory:"Atlantis"', []),
        ('linksto:"Harbour|Millbrook"', []),
    ],
)
def test_operators_work_on_a_wiki_whose_own_search_lacks_them(wiki, query, found):
    assert [hit.title for hit in wiki.search(query).hits] == found


def test_a_live_wiki_can_be_sent_to_a_worker(wiki):
    assert pickle.loads(pickle.dumps(wiki)).page("Harbour") == wiki.page("Harbour")
