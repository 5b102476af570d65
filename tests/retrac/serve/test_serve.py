"""One real `datagen serve`, met by plain HTTP, by our own `--search-url` and by the official MCP client."""

import asyncio
import json
import signal
import socket
import subprocess
import sys

import aiohttp
import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import Client

import datagen
from datagen import Article, Fact
from datagen.retrac.serve.retrieval import excerpt

FILLER = "The market sells barley, wool and cheese on every day of the week but Sunday.\n\n"
ARTICLES = [
    Article(title="Vell", text="The Vell is a river that floods.", links=("Orm",), facts=(Fact("length", "40 km"),)),
    Article(title="Orm", text=f"{FILLER * 40}A comet fell on Orm in 1702.\n\n{FILLER * 40}It lies on a river."),
    *(Article(title=f"Brook {number}", text="A small river.") for number in range(8)),
]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return datagen.open_corpus(datagen.make_corpus(ARTICLES, tmp_path_factory.mktemp("served") / "corpus"))


@pytest.fixture(scope="module")
def url(corpus):
    command = [
        sys.executable,
        "-c",
        "from datagen.cli import main; main()",
        "serve",
        corpus.dataset.path,
        "--port",
        "0",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip() or pytest.fail(server.stderr.read())
        finally:
            server.send_signal(signal.SIGINT)
            _, said = server.communicate(timeout=60)
    assert server.returncode == 0 and "Traceback" not in said, said


def retrieve(url, **fields):
    return httpx.post(f"{url}/retrieve", json=fields, timeout=60)


def test_it_listens_on_loopback_unless_told_otherwise(url):
    assert url.startswith("http://127.0.0.1:")


def test_a_batch_is_answered_as_search_r1_expects(url):
    floods, nothing, rivers = retrieve(url, queries=["floods", "zebra", "river"], return_scores=True).json()["result"]
    assert [hit["document"] for hit in floods] == [
        {"id": "0", "contents": '"Vell"\nThe Vell is a river that floods.\nlength: 40 km.'}
    ]
    assert floods[0]["score"] > rivers[0]["score"] > 0 and nothing == [] and len(rivers) == 3


def test_one_query_without_scores_gives_the_documents_alone(url):
    [documents] = retrieve(url, query='"small" incategory:river (', topk=200).json()["result"]
    assert len(documents) == 10 and documents[0] == {"id": "2", "contents": '"Brook 0"\nA small river.'}


def test_a_long_article_is_cut_to_the_passages_that_match(url):
    [[orm]] = retrieve(url, queries=["comet"]).json()["result"]
    assert "A comet fell on Orm in 1702." in orm["contents"] and len(orm["contents"]) <= len('"Orm"\n') + 1000


@given(
    st.lists(st.sampled_from([FILLER, "comet ", "\n", "x" * 450, "A comet fell. ", "東京。"]), max_size=40).map("".join)
)
def test_an_excerpt_fits_and_holds_only_the_articles_own_text(text):
    shown = excerpt(Article(title="T", text=text), "comet", 200)
    assert len(shown) <= 200 and all(part.strip() in text for line in shown.split("\n") for part in line.split(" … "))
    assert shown.strip() or not text.strip()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"", "truncated"),
        (b"queries=river", "malformed"),
        (b'{"queries": ["\xff"]}', "UTF-8"),
        (b"{}", "`queries` is missing"),
        (b'{"queries": "river"}', "Expected `array"),
        (b'{"queries": ["river"], "topk": -1}', "topk"),
        (b'{"queries": ["river"], "topk": 1001}', "<= 1000"),
        (json.dumps({"queries": ["river"] * 101, "topk": 1000}).encode(), "the limit is 100,000"),
        (b'{"other": ' + b"[" * 100_000, "recursion"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_told_what_is_wrong(url, body, message):
    response = httpx.post(f"{url}/retrieve", content=body, timeout=60)
    assert response.status_code == 400 and message in response.json()["error"]


@pytest.mark.parametrize("path", ["/retrieve", "/mcp"])
def test_a_request_over_4_mib_is_refused_with_or_without_a_stated_length(url, path):
    body, headers = b" " * ((4 << 20) + 1), {"Content-Type": "application/json"}
    for content in (body, iter([body])):
        assert httpx.post(url + path, content=content, headers=headers, timeout=60).status_code == 413


@pytest.mark.parametrize("path", ["/retrieve", "/mcp"])
def test_a_web_page_in_the_users_browser_cannot_read_the_corpus(url, path):
    for headers, status in [({"Host": "site.example"}, 421), ({"Origin": "https://site.example"}, 403)]:
        assert httpx.post(url + path, json={"queries": ["river"]}, headers=headers, timeout=60).status_code == status


def test_256_clients_at_once_each_get_their_own_answer(url):
    async def ask(session, number):
        async with session.post(
            f"{url}/retrieve", json={"queries": [f"Brook {number % 8}"] * (1 + number % 50)}
        ) as reply:
            return {found[0]["id"] for found in (await reply.json())["result"]}

    async def together():
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            return await asyncio.gather(*(ask(session, number) for number in range(256)))

    assert asyncio.run(together()) == [{str(2 + number % 8)} for number in range(256)]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_official_mcp_client_gets_the_tools_that_a_teacher_has(url, corpus, mode):
    calls = [
        ("search", {"query": ["floods"]}),
        ("visit", {"url": ["Orm"], "goal": "comet"}),
        ("visit", {}),
        ("fly", {}),
    ]

    async def use():
        async with Client(f"{url}/mcp", mode=mode) as client:
            return (await client.list_tools()).tools, [await client.call_tool(*call) for call in calls]

    (tools, results), toolbox = asyncio.run(use()), datagen.Toolbox(corpus)
    declared = [tool["function"] for tool in json.loads(toolbox.declarations)]
    assert [{"name": t.name, "description": t.description, "parameters": t.input_schema} for t in tools] == declared
    assert [result.content[0].text for result in results] == [toolbox.call(name, json.dumps(it)) for name, it in calls]
    assert [result.is_error for result in results] == [False, False, True, True]


def test_search_url_reads_what_serve_writes(url):
    retriever = datagen.open_wiki(search_url=url)
    assert retriever.page(retriever.search("floods").hits[0].url).text.startswith("The Vell is a river")


def test_a_port_in_use_and_a_wrong_option_get_one_clear_error(cli, corpus):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run = cli("serve", corpus.dataset.path, "--port", taken.getsockname()[1])
    assert run.code == 1 and "give another --port" in run.err
    for flags in (["--port", 70_000], ["--topk", 0], ["--host", ""], ["--passage-chars", 5]):
        run = cli("serve", corpus.dataset.path, *flags)
        assert run.code == 2 and flags[0] in run.err
    assert "holds no passage" in cli("serve", corpus.dataset.path, "--port", 0, "--page-chars", 5).err
