"""Search engines and sites are stand-ins on the loopback interface, which each test allows by name."""

import gzip
import time
from dataclasses import replace

import pytest

import datagen
from datagen import DatagenError, Hit, Toolbox
from datagen.retrac.corpus.web.address_policy import AddressPolicy
from datagen.retrac.corpus.web.backend import Web
from datagen.retrac.corpus.web.download import Downloader
from datagen.retrac.corpus.web.engines import Searxng
from datagen.retrac.corpus.web.main_text import MEDIA_TYPES
from datagen.retrac.tools.tool_text import parse_visit
from tests.retrac.corpus.services import Site, everything_in, in_turn, write_question

KEY = "serper-key-0123456789abcdef"
HTML = {"Content-Type": "text/html"}
PAGE = """<!doctype html><html><head><title>Vell</title><script>track("reader")</script></head><body>
<nav><a href="/">Home</a> <a href="/login">Sign in</a></nav>
<article><h1>The river Vell</h1>
<p>The Vell floods each spring, when the snow melts on the hills above <a href="towns/orm#history">the town of Orm</a>.
Its meadows are then under water for some weeks, and the ferry at Müllbrück does not run.</p>
<p>The worst flood on record came in 1862, and carried
away both of the stone bridges that the town had then.</p>
<table><tr><th>Year</th><th>Height</th></tr><tr><td>1862</td><td>7.4 m</td></tr></table></article>
<footer>All about cookies</footer></body></html>"""


@pytest.fixture
def site(tmp_path, monkeypatch):
    """One server is the site, Serper (by POST) and SearXNG (by GET)."""

    def search(handler):
        if handler.command == "POST":
            return {"organic": [{"title": "Vell", "link": f"{site.origin}/vell", "snippet": "It floods."}]}
        return {"results": [{"title": "Vell", "url": f"{site.origin}/vell", "content": "It floods."}]}

    with Site({"/vell": (PAGE.encode(), 200, HTML), "/search": search}) as site:
        monkeypatch.setenv("DATAGEN_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("SERPER_BASE_URL", site.origin)
        monkeypatch.setenv("SERPER_API_KEY", KEY)
        yield site


def open_web(site, rate=1000, **options):
    web = datagen.open_wiki("web", allow_host=[site.host], rate=rate, **options)
    web.engine.service = replace(web.engine.service, first_pause_s=0.001)
    return web


def visit(site, path, **caps):
    web = Web(Searxng(site.origin, "en"), AddressPolicy([site.host]), Downloader("test", MEDIA_TYPES, **caps), 1000)
    return Toolbox(web).visit(site.origin + path, "floods")


def test_serper_gets_the_query_and_the_key(site):
    assert open_web(site).search("river Vell").hits == (Hit("Vell", f"{site.origin}/vell", "It floods."),)
    assert (site.requests[0].fields["q"], site.requests[0].headers["X-API-KEY"]) == ("river Vell", KEY)


def test_searxng_gets_plain_words_and_no_key(site):
    assert open_web(site, search_url=site.origin, language="de").search("!! :fr river").hits[0].title == "Vell"
    [request] = site.requests
    assert request.fields | {"q": request.fields["q"].split()} == {
        "q": ["fr", "river"],
        "format": "json",
        "language": "de",
    }
    assert KEY not in str(request.headers)


def test_a_search_is_paid_for_once_whatever_the_page_or_the_run(site):
    site.routes["/search"] = {"organic": [{"link": f"https://site.example/{number}"} for number in range(8)]}
    assert [len(open_web(site).search("river  Vell ", page).hits) for page in (1, 2, 3)] == [5, 3, 0]
    assert open_web(site).search("river Vell").total == 8 and len(site.requests) == 1


def test_a_blocked_searxng_is_an_error_and_is_not_cached(site):
    blocked = {"results": [], "unresponsive_engines": [["google", "CAPTCHA"]]}
    site.routes["/search"] = in_turn(*[blocked] * 12, {"results": [{"url": "https://site.example/"}]})
    with pytest.raises(DatagenError, match="CAPTCHA"):
        open_web(site, search_url=site.origin).search("river")
    assert open_web(site, search_url=site.origin).search("river").total == 1


def test_a_query_with_no_results_is_not_blamed_on_an_engine_that_is_down(site):
    down = {"results": [], "unresponsive_engines": [["brave", "timeout"]]}
    site.routes["/search"] = in_turn(down, down | {"results": [{"url": "https://site.example/"}]})
    assert open_web(site, search_url=site.origin).search("zzqx").total == 0


def test_the_model_is_told_of_a_refused_query_only_if_the_engine_takes_others(site):
    site.routes["/search"] = in_turn(
        ({"message": "Query not allowed"}, 400), {"organic": [{"link": "https://a.example"}]}
    )
    assert "Note: The search engine refuses this query" in Toolbox(open_web(site)).search("site:a.example")
    site.routes["/search"] = {"message": "Not enough credits"}, 400
    with pytest.raises(DatagenError, match="Not enough credits"):
        open_web(site).search("site:a.example")


def test_a_refusal_names_the_fix_and_not_the_key(site):
    site.routes["/search"] = {"message": f"Unauthorized: {KEY}"}, 403
    with pytest.raises(DatagenError, match=r"HTTP 403 .*\*\*\*.*check SERPER_API_KEY"):
        open_web(site).search("river")
    with pytest.raises(DatagenError, match=r"`json` is among the `search\.formats`"):
        open_web(site, search_url=site.origin).search("river")


def test_without_an_engine_the_call_is_refused(cli, site, monkeypatch):
    monkeypatch.delenv("SERPER_API_KEY")
    run = cli("research", "Which river?", "--corpus", "web")
    assert run.code == 2 and "set SERPER_API_KEY" in run.err


def test_a_page_is_its_main_text_with_its_tables_and_links(site):
    text = visit(site, "/vell#floods")
    [page] = parse_visit(text)
    assert (page.title, page.url, page.links) == ("Vell", f"{site.origin}/vell", (f"{site.origin}/towns/orm",))
    assert "the hills above the town of Orm. Its meadows" in text and "1862 | 7.4 m" in text
    assert "and carried away both" in text
    assert not any(word in text for word in ("Sign in", "cookies", "track("))


@pytest.mark.parametrize(
    "answer",
    [
        (PAGE.encode("cp1252"), 200, {"Content-Type": "text/html; charset=windows-1252"}),
        (PAGE.encode("utf-8-sig"), 200, {"Content-Type": "TEXT/HTML; charset=nonsense"}),
        (gzip.compress(PAGE.encode()), 200, HTML | {"Content-Encoding": "gzip"}),
        ("The ferry at Müllbrück".encode(), 200, {"Content-Type": "text/plain"}),
    ],
    ids=["charset", "unknown charset", "gzip", "plain"],
)
def test_a_page_is_read_in_its_encoding(site, answer):
    site.routes["/vell"] = answer
    assert "ferry at Müllbrück" in visit(site, "/vell")


def test_a_page_is_fetched_once_but_a_failure_is_not_kept(site):
    site.routes["/vell"] = in_turn((b"", 503), site.routes["/vell"])
    failed, first, again = (visit(site, "/vell") for _ in range(3))
    assert "HTTP 503" in failed and first == again and site.paths == ["/robots.txt", "/vell", "/vell"]


def test_a_cached_page_is_kept_apart_by_the_hosts_that_were_allowed(site):
    visit(site, "/vell")
    datagen.open_wiki("web", allow_host=[site.host, "wiki.example"], rate=1000).page(f"{site.origin}/vell")
    assert site.paths.count("/vell") == 2


def test_every_redirect_is_checked_and_the_connection_goes_to_the_checked_address(site):
    port, checked = site.host.partition(":")[2], []

    class Recording(AddressPolicy):
        def addresses_of(self, url):
            checked.append(str(url))
            return super().addresses_of(url)

    site.routes["/old"] = b"", 301, {"Location": "/moved"}
    site.routes["/moved"] = b"", 302, {"Location": f"http://second.localhost:{port}/vell"}
    # Only the stand-in resolver knows where these names lead.
    policy = Recording(["first.localhost", "second.localhost"], resolve=lambda host: ["127.0.0.1"])
    web = Web(Searxng(site.origin, "en"), policy, Downloader("test", MEDIA_TYPES), 1000)
    assert web.page(f"http://first.localhost:{port}/old").url == f"http://second.localhost:{port}/vell"
    fetched = [f"http://{request.headers['Host']}{request.path}" for request in site.requests]
    assert sorted(fetched) == sorted(checked) and len(fetched) == 5


def endless(handler):
    """Send a byte now and then, for as long as the client listens."""
    handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n")
    while not handler.owner.closing.wait(0.02):
        handler.wfile.write(b"a")


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ((b"", 404), "HTTP 404"),
        ((b"", 302, {"Location": "/bad"}), "redirects more than 5 times"),
        ((b"", 302, {"Location": "http://[broken"}), "not a URL"),
        ((b"GIF89a", 200, {"Content-Type": "image/gif"}), "cannot be read (image/gif)"),
        ((b"<html><body><script>draw()</script></body></html>", 200, HTML), "no text"),
        ((b"a" * 200_000, 200, HTML), "larger than 0.1 MB"),
        ((gzip.compress(b"a" * 5_000_000), 200, HTML | {"Content-Encoding": "gzip"}), "larger than 0.1 MB"),
        ((PAGE.encode(), 200, HTML, True), "broke off"),
        (endless, "did not load within 1 seconds"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_page_that_cannot_be_read_is_a_result_that_says_why(site, answer, reason):
    site.routes["/bad"] = answer
    text = visit(site, "/bad", max_bytes=100_000, timeout_s=1 if answer is endless else 20)
    assert text.startswith("No such page") and reason in text


@pytest.mark.parametrize("address", ["Vell", "", "/vell", "http://[broken", "http://a:b:c/"])
def test_what_is_not_a_url_is_answered_with_advice(site, address):
    assert "Give a whole URL" in Toolbox(open_web(site)).visit(address, "floods") and not site.requests


def test_robots_txt_is_obeyed(site):
    site.routes["/robots.txt"] = b"User-agent: datagen\nDisallow: /private\n", 200, {"Content-Type": "text/plain"}
    tools = Toolbox(open_web(site, contact="me@lab.example"))
    assert "does not allow programs" in tools.visit(f"{site.origin}/private/a", "floods")
    assert tools.visit(f"{site.origin}/vell", "floods").startswith("Page: Vell")
    assert site.paths == ["/robots.txt", "/vell"] and "me@lab.example" in site.requests[1].headers["User-Agent"]


def test_runs_that_share_a_cache_share_the_rate(site):
    started = time.time()
    for number in range(3):
        open_web(site, rate=5).search(f"river {number}")
    assert time.time() - started >= 0.4
    for number in range(2):
        Toolbox(open_web(site, rate=5)).visit(f"{site.origin}/{number}", "floods")
    assert site.requests[-1].time - site.requests[2].time >= 0.4


def test_rows_from_the_web_have_an_unknown_licence_and_nothing_holds_the_key(cli, site, tmp_path):
    site.routes["/vell"] = PAGE.replace("in 1862", f"with {KEY}").encode(), 200, HTML
    flags = ["--teacher", "tests.retrac.corpus.services:ReadsFirstHit", "--rounds", 1, "--min-turns", 0, "--rate", 99]
    flags += ["--questions", write_question(tmp_path), "--allow-host", site.host]
    assert cli("distill", "--corpus", "web", *flags, "--out", "out").code == 0
    made, card = datagen.open_dataset(tmp_path / "out"), (tmp_path / "out/README.md").read_text()
    [row] = made.rows()
    assert row["final_answer"] == "Vell" and cli("validate", "out").code == 0
    assert made.manifest.recipe.license == "unknown" and "licences are unknown" in card
    assert "--corpus web" in card and "--allow-host HOST" in card
    assert KEY.encode() not in everything_in(tmp_path)
    assert all("X-API-KEY" not in request.headers for request in site.requests if request.path != "/search")
    told = row["messages"][0]["content"] + row["tools"]
    assert "on the web" in told and not any(word in told for word in ("encyclopedia", "incategory", "exact title"))
