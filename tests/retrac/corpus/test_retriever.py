import json
import pickle
from dataclasses import replace

import pytest

import datagen
from datagen import Article, DatagenError, Toolbox
from datagen.retrac.tools.tool_text import parse_search, parse_visit
from tests.retrac.corpus.services import ReadsFirstHit, Site, everything_in, in_turn, write_question

VELL = "The Vell is a river that floods each spring."
PASSAGES = [("Vell", VELL), ("Orm", "Orm lies on the Vell."), ("Vell", "It rises in the Harn hills.")]
FOUND = {"result": [[{"document": {"id": "0", "contents": f'"{t}"\n{text}'}, "score": 0.5} for t, text in PASSAGES]]}
TEACHER = "tests.retrac.corpus.services:ReadsFirstHit"


@pytest.fixture
def server():
    with Site({"/retrieve": FOUND}) as server:
        yield server


def impatient(server):
    retriever = datagen.open_wiki(search_url=server.origin)
    retriever.service = replace(retriever.service, first_pause_s=0.001)
    return retriever


@pytest.mark.parametrize(
    "document",
    [
        {"document": {"id": "7", "contents": f'"Vell"\n{VELL}'}, "score": 1.5},
        {"id": 7, "contents": f'"Vell"\r\n{VELL}'},
        {"id": "7", "contents": f"Vell\n{VELL}"},
        {"_id": "7", "title": "Vell", "text": VELL},
        {"document": {"title": "Vell", "text": VELL, "contents": f'"Vell"\n{VELL}'}, "score": 1.5},
        {"document": f'"Vell"\n{VELL}', "score": 1.5},
        f'"Vell"\n{VELL}',
    ],
)
def test_every_usual_form_of_a_document_gives_the_same_hit(server, document):
    server.routes["/retrieve"] = {"result": [[document]]}
    assert impatient(server).search("floods").hits == (datagen.Hit("Vell", "https://wiki.example/wiki/Vell", VELL),)


@pytest.mark.parametrize("suffix", ["", "/", "/retrieve", "/retrieve/"])
def test_the_request_suits_both_search_r1_and_skyrl(server, suffix):
    datagen.open_wiki(search_url=server.origin + suffix).search("floods")
    assert server.requests[0].fields == {"queries": ["floods"], "query": "floods", "topk": 20, "return_scores": True}


def test_hits_come_five_to_a_page(server):
    server.routes["/retrieve"] = {"result": [[{"title": f"T{n}", "text": "word " * 999} for n in range(7)]]}
    [second] = parse_search(Toolbox(impatient(server)).search("word", page=2))
    assert (second.total, [hit.title for hit in second.hits]) == (7, ["T5", "T6"])
    assert len(second.hits[0].snippet) <= 1201


@pytest.mark.parametrize("address", ["Vell", "vell", "https://wiki.example/wiki/Vell"])
def test_a_page_is_the_passages_of_its_title(server, address):
    [page] = parse_visit(Toolbox(impatient(server)).visit(address, "source"))
    assert " ".join(passage.text for passage in page.passages) == f"{VELL} It rises in the Harn hills."


@pytest.mark.parametrize("address", ["Harn", "https://other.example/wiki/Vell", "", "???"])
def test_another_title_or_host_is_no_page(server, address):
    assert impatient(server).page(address) is None


def test_a_document_without_a_title_opens_by_the_url_of_its_hit(server):
    text = "Is 50% of a/b fine? It was half of a surrogate \ud83d pair. " + VELL * 3
    server.routes["/retrieve"] = {"result": [[{"_id": "d1", "title": "", "text": text}]]}
    retriever = pickle.loads(pickle.dumps(impatient(server)))
    assert retriever.page(retriever.search("half").hits[0].url).text == text.replace("\ud83d", "?")


def test_a_corpus_beside_the_retriever_gives_the_pages_and_the_licence(server, tmp_path):
    whole = Article(title="Vell", url="https://notes.example/vell", text=f"{VELL} Only the corpus says this.")
    corpus = datagen.make_corpus([whole], tmp_path / "corpus", license="cc-by-4.0")
    options = {"corpus": corpus, "teacher": ReadsFirstHit(), "rounds": 1, "min_turns": 0, "out": tmp_path / "out"}
    made = datagen.make_samples(search_url=server.origin, questions=write_question(tmp_path), **options)
    assert "Only the corpus says this." in str(next(made.rows())["messages"])
    assert made.manifest.recipe.license == "cc-by-4.0" and len(server.requests) == 1
    with pytest.raises(DatagenError, match=r"search.url"):
        datagen.make_samples(questions=tmp_path / "questions.jsonl", **options)


def test_distill_searches_the_server_and_writes_neither_its_address_nor_its_key(cli, server, tmp_path, monkeypatch):
    monkeypatch.setenv("SEARCH_API_KEY", key := "retriever-key-4711-0815")
    flags = ["--questions", write_question(tmp_path), "--teacher", TEACHER, "--rounds", 1, "--min-turns", 0]
    run = cli("distill", "--search-url", server.origin, *flags, "--out", "out")
    assert run.code == 0 and "fictional" not in run.err
    [row] = datagen.open_dataset(tmp_path / "out").rows()
    assert row["final_answer"] == "Vell"
    assert server.requests[0].headers["Authorization"] == f"Bearer {key}"
    written = everything_in(tmp_path / "out")
    assert key.encode() not in written and server.host.encode() not in written
    assert "--search-url SEARCH_URL" in (tmp_path / "out/README.md").read_text()
    told = row["messages"][0]["content"] + row["tools"]
    assert "documents" in told and not any(word in told for word in ("encyclopedia", "incategory", "linksto"))


def test_a_busy_server_is_asked_again(server):
    server.routes["/retrieve"] = in_turn((b"", 503), (b"", 429), (json.dumps(FOUND).encode(), 200, None, True), FOUND)
    assert impatient(server).search("floods").total == 3


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((b"", 500), r"failed 6 times \(HTTP 500\)"),
        ((b"no key", 401), r"HTTP 401 \(no key\); check --search-url"),
        (b"<html>", "does not answer as a /retrieve server"),
        ({"result": [[{"id": "1"}]]}, "neither `contents` nor `text`"),
        ({"result": []}, "does not answer as a /retrieve server"),
    ],
)
def test_a_failure_is_an_error_and_never_an_empty_result(server, answer, message):
    server.routes["/retrieve"] = answer
    with pytest.raises(DatagenError, match=message):
        Toolbox(impatient(server)).search("floods")


def test_a_run_goes_on_once_its_server_works_again(cli, server, tmp_path):
    server.routes["/retrieve"] = b"loading", 404
    flags = ["--questions", write_question(tmp_path), "--teacher", TEACHER, "--rounds", 1, "--min-turns", 0]
    failed = cli("distill", "--search-url", server.origin, *flags, "--out", "out")
    server.routes["/retrieve"] = FOUND
    resumed = cli("distill", "--search-url", server.origin, *flags, "--out", "out")
    assert (failed.code, resumed.code) == (1, 0) and "HTTP 404" in failed.err
    assert b"loading" not in everything_in(tmp_path / "out")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--search-url", "gpu1:8000"], "needs a plain URL"),
        (["--search-url", "http://me:secret@gpu1.example/retrieve"], "needs a plain URL"),
        (["--search-url", "http://gpu1.example", "--rate", 9], "--rate does nothing"),
        (["--search-url", "http://gpu1.example", "--corpus", "wikipedia"], "--search-url does nothing"),
        (["--search-url", "http://gpu1.example", "--corpus", "mine.py:Notes"], "--search-url does nothing"),
        (["--search-url", "http://gpu1.example"], "questions cannot be made from"),
        (["--allow-host", "wiki.example"], "--allow-host does nothing without --corpus web"),
    ],
)
def test_a_wrong_call_is_refused_before_any_request(cli, flags, message):
    run = cli("distill", *flags)
    assert run.code == 2 and message in run.err and "secret" not in run.err
