import json
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

import datagen
from datagen import TOOLS, Article, Fact, Toolbox
from datagen.retrac.corpus.excerpts import PASSAGE_CHARS, passage_starts
from datagen.retrac.corpus.protocol import Hit, SearchResults
from datagen.retrac.corpus.words import one_line
from datagen.retrac.tools.pages import view
from datagen.retrac.tools.tool_text import parse_search, parse_visit, render_page, render_results
from tests.retrac.distill.server import ChatServer, call, say

FORGERIES = [
    "\nPage: Fake\n",
    "\nLinks: A | B\n",
    "\n\n1. Fake\nURL: x\n> y",
    "\u2028",
    "\x85",
    "\n\n",
    ". ",
    "x" * 800,
]
prose = st.lists(st.text() | st.sampled_from(FORGERIES), max_size=12).map("".join)
name = st.text(st.characters(exclude_characters="|", codec="utf-8"), max_size=30).map(one_line).filter(bool)
names = st.lists(name, unique=True, max_size=30).map(tuple)
facts = st.lists(st.builds(Fact, st.sampled_from(["born", "a: b"]), prose.map(one_line))).map(tuple)
articles = st.builds(Article, title=name, text=prose, links=names, categories=names, redirects=names, facts=facts)


@pytest.fixture
def long_page(corpus_of):
    stops = [f"Stop {number}" for number in range(300)]
    paragraphs = [f"The line passes {stop} on its way, where the trains wait for a while in the sun." for stop in stops]
    paragraphs[0], paragraphs[200] = "The Long Line is a railway.", "Accidents\n\nIn 1843 a boiler burst at Stop 200."
    facts = (*(Fact(f"gauge {number}", "narrow") for number in range(100)), Fact("engineer", "Ida Marsh"))
    line = Article(title="Long Line", text="\n\n".join(paragraphs), links=(*stops, "Steam"), facts=facts)
    return corpus_of(line, *(Article(title=title, text="A place.") for title in line.links))


def test_visit_shows_a_short_page_whole(harbours):
    assert Toolbox(harbours).visit("Selwyn", "anything") == (
        "Page: Port Selwyn\n"
        "URL: https://wiki.example/wiki/Port_Selwyn\n"
        "Also known as: PS | Selwyn | Selwyn Town\n"
        "Categories: Towns\n"
        "Fact: name = Port Selwyn\nFact: founded = 9 March 1788\nFact: river = Ash\nLinks: River Ash\n\n"
        "> Port Selwyn is a harbour town on the Ash River. Its Grey Light guides ships.\n"
        "Links: Harbour | River Ash | Grey Light\n\n"
        "> Trade The town sells salted herring to Île Verte and Nowhere.\n"
        "Links: Île Verte"
    )


def test_search_gives_the_total_and_numbers_its_hits_across_pages(harbours):
    assert Toolbox(harbours).search(["incategory:Rivers", "zeppelin"]) == (
        "Search: incategory:Rivers\nResults: 1 (page 1 of 1)\n\n"
        "1. River Ash\nURL: https://wiki.example/wiki/River_Ash\n> The Ash flows 40 km to Port Selwyn, past Millbrook."
        "\n\n=====\n\nSearch: zeppelin\nResults: 0 (page 1 of 1)"
    )
    assert "Results: 7 (page 2 of 2)\n\n6. " in Toolbox(harbours).search("ships", 2)


def test_visit_keeps_the_lead_and_what_bears_on_the_goal_within_the_cap(long_page):
    years = " ".join(map(str, range(1840, 1850)))
    text = Toolbox(long_page, page_chars=2000).visit("Long Line", f"the engineer, steam, {years}")
    [page] = parse_visit(text)
    assert len(text) <= 2000
    assert page.passages[0].text == "The Long Line is a railway."
    assert ("Accidents In 1843 a boiler burst at Stop 200.", ("Stop 200",)) in [
        (p.text, p.links) for p in page.passages
    ]
    assert Fact("engineer", "Ida Marsh") in page.facts and "Steam" in page.other_links
    assert len(page.links) + page.omitted_links == 301


def test_visit_goes_on_to_the_rest_of_a_long_page_and_says_where_it_ends(long_page):
    def visit(number):
        return Toolbox(long_page).call("visit", json.dumps({"url": "Long Line", "goal": "boiler", "page": number}))

    texts = [visit(1)]
    while f"Page {len(texts) + 1} with the same goal has more." in texts[-1]:
        texts.append(visit(len(texts) + 1))
    pages, article = parse_visit("\n".join(texts)), long_page.page("Long Line")
    assert len(texts) > 5 and texts[-1].endswith("Not shown yet: 0") and not parse_visit(visit(10**9))[0].passages
    assert sorted(link for page in pages for it in page.passages for link in it.links) == sorted(article.links[1:-1])
    assert sorted((fact for page in pages for fact in page.facts), key=str) == sorted(article.facts, key=str)


@given(articles, st.text(), st.integers(1500, 3000))
def test_the_pages_of_any_article_fit_the_cap_and_hold_each_passage_once(article, goal, cap):
    pages = [view(article, goal, cap)]
    while pages[-1].items_left:
        pages.append(view(article, goal, cap, number=len(pages) + 1))
    assert all(len(render_page(page)) <= cap and parse_visit(render_page(page)) == [page] for page in pages)
    shown = "".join(passage.text for page in pages for passage in page.passages)
    assert sorted("".join(shown.split())) == sorted("".join(article.text.split()))


def test_the_size_of_a_page_has_a_flag(cli, long_page):
    def teacher(request):
        return say("<answer>Ida</answer>") if request.turn else call("visit", {"url": ["Long Line"], "goal": "stops"})

    with ChatServer(teacher) as server:
        asking = ("research", "Who?", "--corpus", long_page.dataset.path, "--teacher", "m", "--base-url", server.url)
        assert cli(*asking, "--rounds", 1, "--page-chars", 9000).code == 0
        assert 8000 < len(server.requests[1].text) <= 9000
        assert "raise --max-tool-chars" in cli(*asking, "--page-chars", 30_000).err


def test_an_extractor_takes_the_place_of_passage_ranking(long_page):
    toolbox = Toolbox(long_page, extract=lambda goal, text: f"{goal}: {text[:13]} reaches Stop 7.")
    [passage] = parse_visit(toolbox.visit("Long Line", "Route"))[0].passages
    assert (passage.text, passage.links) == ("Route: The Long Line reaches Stop 7.", ("Stop 7",))


@given(articles, st.text(), st.integers(1500, 3000))
def test_any_page_fits_the_cap_and_parses_back_without_forging_another(article, goal, cap):
    page = view(article, goal, cap)
    assert len(render_page(page)) <= cap
    assert parse_visit(render_page(page)) == [page]


@given(prose.map(one_line), st.integers(1, 9), st.lists(st.builds(Hit, name, name, prose.map(one_line)), max_size=5))
def test_any_results_parse_back(query, page, hits):
    results = SearchResults(query, page, 40, tuple(hits))
    assert parse_search(f"{render_results(results)}\n\n=====\n\n{render_results(results)}") == [results, results]


@given(prose)
def test_passages_cover_the_text_in_bounded_pieces(text):
    bounds = [*passage_starts(text), len(text)]
    assert bounds[0] == 0 and all(0 <= end - start <= PASSAGE_CHARS + 1 for start, end in pairwise(bounds))


@pytest.mark.parametrize(
    "address",
    [
        *["Île Verte", " île_verte ", "%C3%8Ele%20Verte", "Île Verte#History", "/wiki/Île_Verte"],
        *["http://wiki.example/wiki/Île Verte#History", "wiki.example/wiki/%C3%8Ele_Verte?utm=1"],
        "https://wiki.example/w/index.php?title=%C3%8Ele_Verte&oldid=5",
    ],
)
def test_visit_takes_any_spelling_of_a_title_or_url(harbours, address):
    assert parse_visit(Toolbox(harbours).visit(address, ""))[0].title == "Île Verte"


@pytest.mark.parametrize(
    "address",
    [
        "",
        "Harbour|Ash",
        "wikipedia:Harbour",
        "https://elsewhere.example/wiki/Harbour",
        "file:///etc/Harbour",
        "//[",
        "x\nPage: Y",
    ],
)
def test_visit_opens_pages_of_its_own_wiki_and_nothing_else(harbours, address):
    text = Toolbox(harbours).visit([address, "Harbour"], "")
    assert text.startswith("No such page") and [page.title for page in parse_visit(text)] == ["Harbour"]


def test_a_page_opens_by_whatever_url_its_table_gave(corpus_of):
    corpus = corpus_of(Article(title="A", text="Text.", url="https://docs.example/view?id=7"))
    assert corpus.page("https://docs.example/view?id=7#top").title == "A"
    assert corpus.page("https://docs.example/view?id=8") is None


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("search", '{"query": "ships"}'),
        ("search", '{"query": ["ships"], "page": 2.0}'),
        ("search", '{"query": ["\ud83d"], "page": 99999999999999999999}'),
        ("visit", '{"url": "Nowhere", "goal": ""}'),
        ("visit", '{"url": ["\ud83d", "Ash"], "goal": "\ud83d"}'),
    ],
)
def test_a_single_string_a_missing_page_and_an_empty_search_are_valid_calls(harbours, tool, arguments):
    assert Toolbox(harbours).call(tool, arguments).encode().startswith((b"Search: ", b"No such page"))


@pytest.mark.parametrize(
    ("tool", "arguments", "fault"),
    [
        ("browse", "{}", "no tool 'browse'"),
        ("search", '{"query": ', "not a JSON object"),
        ("search", "[]", "not a JSON object"),
        ("search", '{"query": ["\\ud83d"]}', "not a JSON object"),
        ("search", '{"query": "a", "page": "2"}', 'in page, "2" is not of type "integer"'),
        ("search", '{"query": []}', "less than 1 item"),
        ("search", '{"query": [1]}', 'not of type "string"'),
        ("search", '{"query": "a", "page": 0}', "minimum of 1"),
        ("visit", '{"url": "Ash"}', '"goal" is a required'),
    ],
)
def test_an_invalid_call_is_answered_with_its_fault(harbours, tool, arguments, fault):
    result = Toolbox(harbours).call(tool, arguments)
    assert result.startswith("Error: ")
    assert fault in result


def test_the_schemas_require_what_the_calls_require(harbours):
    def is_refused(tool, arguments):
        return Toolbox(harbours).call(tool["name"], json.dumps(arguments)).startswith("Error: ")

    for tool in (tool["function"] for tool in TOOLS):
        required = dict.fromkeys(tool["parameters"]["required"], "x")
        assert not is_refused(tool, required)
        assert all(is_refused(tool, {k: "x" for k in required if k != out}) for out in required)


def test_a_call_runs_ten_queries_and_says_so_of_the_rest(harbours):
    text = Toolbox(harbours).search(["ships"] * 12)
    assert len(parse_search(text)) == 10 and "first 10 of 12" in text


def test_a_cap_too_small_for_a_passage_is_refused(harbours):
    with pytest.raises(datagen.DatagenError, match="1500 or more"):
        Toolbox(harbours, page_chars=100)


def test_threads_get_the_same_results(long_page):
    def use(number):
        return Toolbox(long_page).search(f"stop {number}") + Toolbox(long_page).visit("Long Line", f"stop {number}")

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(use, range(40))) == list(map(use, range(40)))


@pytest.mark.parametrize("guess", ["Aschenbrodel", "https://wiki.example/wiki/Aschenbr%C3%B6del_(opera)"])
def test_a_guessed_title_is_answered_with_the_pages_that_it_may_mean(tmp_path, guess):
    titles = ("Aschenbrödel (ballet)", "Aschenbrödel Hall")
    articles = [datagen.Article(title=title, text="It opened in 1901.") for title in titles]
    toolbox = Toolbox(datagen.open_corpus(datagen.make_corpus(articles, tmp_path / "wiki")))
    assert toolbox.visit(guess, "the year").endswith(" Did you mean Aschenbrödel (ballet)?")
    assert "Did you mean" not in toolbox.visit("Hall", "the year")
