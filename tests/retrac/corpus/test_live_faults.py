"""The client's manners, and what it does when the wiki fails."""

import itertools
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import datagen
from datagen.retrac.corpus.live.client import RETRIES, Endpoint
from datagen.retrac.corpus.live.site import LiveWiki
from tests.retrac.corpus.server import CONTACT, WikiServer, api_error, cut_short, hang, reply


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("DATAGEN_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("DATAGEN_CONTACT", raising=False)
    with WikiServer() as server:
        yield server


def connect(server, rate=2000):
    return LiveWiki(Endpoint(contact=CONTACT, api_url=server.url, rate=rate, timeout_s=0.5))


def crawl(server, *more):
    return "corpus", "wikipedia", "--api-url", server.url, "--contact", CONTACT, "--rate", "2000", *more


@pytest.mark.parametrize("contact", [(), ("--contact", "nobody"), ("--contact", f"{CONTACT}\nX-Other: 1")])
def test_nothing_is_sent_without_a_contact(cli, server, contact):
    run = cli("corpus", "wikipedia", "--api-url", server.url, "--title", "Harbour", *contact)
    assert run.code == 2 and "--contact" in run.err and not server.requests


def test_every_request_names_the_tool_and_the_contact(server, monkeypatch):
    monkeypatch.setenv("DATAGEN_CONTACT", CONTACT)
    datagen.open_wiki("wikipedia", api_url=server.url, rate=2000).search("ships")
    agent = f"datagen/{datagen.__version__} ({CONTACT})"
    assert [request["agent"].startswith(agent) for request in server.requests] == [True, True]


def test_the_language_chooses_the_edition_and_cannot_name_another_host():
    assert Endpoint("de", CONTACT).url == "https://de.wikipedia.org/w/api.php"
    with pytest.raises(datagen.DatagenError, match="--language"):
        Endpoint("elsewhere.example/", CONTACT)
    with pytest.raises(datagen.DatagenError, match="too fast for Wikipedia"):
        Endpoint("en", CONTACT, rate=50)


def test_all_threads_and_clients_share_one_rate(server):
    wikis = [connect(server, rate=10), connect(server, rate=10)]
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(lambda number: wikis[number % 2].search(f"word{number}"), range(6)))
    times = [request["time"] for request in server.requests]
    assert len(times) == 7 and times[-1] - times[0] >= 0.55


def test_what_was_fetched_once_comes_from_the_disk(server):
    first = connect(server).page("Selwyn"), connect(server).search("ships")
    server.requests.clear()
    assert (connect(server).page("Selwyn"), connect(server).search("ships")) == first
    assert not server.requests


@pytest.mark.parametrize(
    "fault",
    [api_error("ratelimited"), api_error("maxlag"), reply({}, 429), reply(b"<h1>Down</h1>", 503), cut_short, hang],
)
def test_a_passing_fault_is_retried(server, fault):
    wiki = connect(server)
    server.faults += [fault, fault]
    assert wiki.search("herring").total == 1 and not server.faults


def test_an_error_sent_with_status_200_is_never_cached_or_shown_as_no_results(server):
    toolbox = datagen.Toolbox(connect(server))
    for call, arguments in [("search", '{"query": "herring"}'), ("visit", '{"url": "Selwyn", "goal": ""}')]:
        server.faults += [api_error("cirrussearch-too-busy-error")] * (RETRIES + 1)
        with pytest.raises(datagen.DatagenError, match="cirrussearch-too-busy-error"):
            toolbox.call(call, arguments)
        assert "Port Selwyn" in toolbox.call(call, arguments)


def test_the_pause_grows_and_retry_after_is_honoured(server):
    wiki = connect(server, rate=50)
    server.faults += [reply({}, 500), reply({}, 500), reply({}, 500), api_error("maxlag", Retry_After=1)]
    wiki.search("ships")
    pauses = [after["time"] - before["time"] for before, after in itertools.pairwise(server.requests[1:])]
    assert all(pause >= least for pause, least in zip(pauses, [0.04, 0.08, 0.16, 1], strict=True))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (reply(b"Blocked", 403), "--contact"),
        (api_error("readapidenied"), "refuses us"),
        (reply(b"<html>A wiki page</html>"), "ends in api.php"),
        (reply({"hello": "world"}), "ends in api.php"),
        (reply(b"", 404), "ends in api.php"),
        (reply({}, 429, Retry_After=86400), "pause of 86400 s"),
    ],
)
def test_a_lasting_fault_is_explained_at_once(cli, server, fault, message):
    server.faults.append(fault)
    run = cli(*crawl(server, "--title", "Harbour"))
    assert run.code == 1 and message in run.err and len(server.requests) == 1


@pytest.mark.parametrize("title", ["Harbour|Millbrook", "wikipedia:Harbour", "", "https://elsewhere.example/wiki/Ash"])
def test_what_cannot_be_an_article_is_not_even_asked_for(server, title):
    wiki = connect(server)
    assert wiki.page(title) is None and len(server.requests) == 1


def test_operators_reach_a_wiki_that_knows_them(server):
    server.extensions.append("CirrusSearch")
    connect(server).search('InCategory:Towns linksto:“River Ash” "Salted Herring" insource:/a+/ NOT')
    sent = 'incategory:"Towns" linksto:"River Ash" "salted herring" insource /a+/ not'
    assert server.requests[-1]["srsearch"] == sent


def test_a_crawl_asks_for_fifty_pages_at_a_time(cli, server):
    server.pages |= {f"Buoy {n}": "A buoy." for n in range(120)} | {
        "Buoys": " ".join(f"[[Buoy {n}]]" for n in range(120))
    }
    assert "kept 121 of 121" in cli(*crawl(server, "--title", "Buoys")).out
    assert [request["titles"].count("|") + 1 for request in server.requests[1:]] == [1, 50, 50, 20]


def test_a_killed_crawl_resumes_with_the_same_random_start_and_repeats_one_request(cli, server):
    arguments, arrived = crawl(server, "--random", "2", "--title", "Harbour"), threading.Event()
    server.faults += [None, None, None, None, lambda handler: (arrived.set(), hang(handler))]
    with subprocess.Popen([sys.executable, "-c", "from datagen.cli import main; main()", *arguments]) as process:
        assert arrived.wait(60)
        process.kill()
    assert cli(*arguments).code == 0
    asked = [tuple(item for item in request.items() if item[0] != "time") for request in server.requests]
    assert len(asked) - len(set(asked)) == 1
    assert sum(request.get("list") == "random" for request in server.requests) == 1
    assert datagen.open_corpus("data/corpus").page("High Fell")
