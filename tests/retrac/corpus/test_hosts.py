"""The host of a private wiki is in nothing that may be published."""

import pickle

import pytest

import datagen
from datagen.retrac.corpus.addresses import HostMask
from tests.retrac.corpus.pages import PAGES, dump_xml
from tests.retrac.corpus.server import CONTACT, WikiServer
from tests.retrac.distill.scripts import STATE
from tests.retrac.distill.server import ChatServer, call, say


def files_naming(host, folder):
    return [file for file in folder.rglob("*") if file.is_file() and host.encode() in file.read_bytes().lower()]


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("DATAGEN_CACHE", str(tmp_path / "cache"))
    with WikiServer() as wiki:
        wiki.pages["Harbour"] += f" Charts are at {wiki.origin}/charts today."
        yield wiki


def test_a_crawl_gets_a_neutral_host_unless_the_user_keeps_the_real_one(cli, server, tmp_path):
    start = f"{server.origin}/wiki/Harbour"
    crawl = ["corpus", "wikipedia", "--api-url", server.url, "--contact", CONTACT, "--rate", 1000, "--title", start]
    assert cli(*crawl, "--out", "hidden").code == cli(*crawl, "--out", "kept", "--keep-urls").code == 0
    hidden, kept = datagen.open_corpus("hidden"), datagen.open_corpus("kept")
    assert not files_naming("127.0.0.1", tmp_path / "hidden")
    assert "127.0.0.1" not in str([*hidden.dataset.rows(), *hidden.articles()])
    assert (hidden.page("Harbour").url, kept.page("Harbour").url) == ("https://wiki.example/wiki/Harbour", start)
    assert "--overwrite" in cli(*crawl, "--out", "kept").err


def test_a_dump_of_a_private_wiki_names_its_host_nowhere(cli, tmp_path):
    host, pages = "wiki.acme.internal", PAGES | {"Help": "Write to it@Wiki.Acme.internal."}
    xml = dump_xml(pages, base=f"https://{host}:8443/secret/index.php/Main_Page").replace("Harbourpedia", host)
    (tmp_path / f"{host}-20240101.xml").write_text(xml)
    assert "--keep-urls" in cli("corpus", f"{host}-20240101.xml").err
    assert not files_naming("acme", tmp_path / "data/corpus")
    rows = str(list(datagen.open_corpus("data/corpus").dataset.rows())).lower()
    assert "acme" not in rows and "secret" not in rows and "it@wiki.example" in rows


@pytest.mark.parametrize(("host", "shown"), [("de.wikipedia.org", None), ("de.wikipedia.org.acme.io", "wiki.example")])
def test_only_a_wiki_that_is_known_to_be_public_keeps_its_urls(tmp_path, host, shown):
    (tmp_path / "a.xml").write_text(dump_xml(base=f"https://{host}/wiki/Main_Page"))
    corpus = datagen.open_corpus(datagen.make_corpus(tmp_path / "a.xml", tmp_path / "corpus"))
    assert corpus.page("Harbour").url == f"https://{shown or host}/wiki/Harbour"


@pytest.mark.parametrize("keep_urls", [False, True])
def test_the_tools_on_a_live_wiki_open_the_urls_that_they_show(server, keep_urls):
    wiki = datagen.open_wiki("wikipedia", api_url=server.url, contact=CONTACT, rate=1000, keep_urls=keep_urls)
    tools = datagen.Toolbox(pickle.loads(pickle.dumps(wiki)))
    shown = tools.search("shelters") + tools.visit(wiki.search("shelters").hits[0].url, "charts")
    assert "Page: Harbour" in shown and ("127.0.0.1" in shown) == keep_urls


def test_samples_that_were_distilled_on_a_live_private_wiki_do_not_name_it(cli, server, tmp_path):
    def teach(request):
        if request.wants_state:
            return say(STATE)
        if request.turn > 1:
            return say("<answer>Harbour</answer>")
        return (
            call("visit", {"url": ["Harbour"], "goal": "charts"})
            if request.turn
            else call("search", {"query": ["shelters"]})
        )

    (tmp_path / "q.csv").write_text("question,answer\nWhat shelters ships?,Harbour\n")
    wiki = ["--corpus", "wikipedia", "--api-url", server.url, "--contact", CONTACT, "--rate", 1000]
    with ChatServer(teach) as teacher:
        options = ["--teacher", "m", "--base-url", teacher.url, "--rounds", 1, "--min-turns", 1, "--out", "samples"]
        assert cli("distill", "--questions", "q.csv", *wiki, *options).code == 0
    rows = str(list(datagen.open_dataset("samples").rows()))
    assert "wiki.example/wiki/Harbour" in rows and "127.0.0.1" not in rows
    assert not files_naming(server.origin.removeprefix("http://"), tmp_path / "samples")


def test_a_host_that_is_an_ordinary_word_is_replaced_in_urls_only():
    masked = HostMask(["http://docs/wiki/"]).apply("The docs are at http://docs/a, not http://docsy/a.")
    assert masked == "The docs are at http://wiki.example/a, not http://docsy/a."
