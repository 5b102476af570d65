import json

import pytest

import datagen
from datagen.retrac.grading.overlap import exact_match, token_f1
from datagen.retrac.questions.files import read_questions
from tests.retrac.distill.server import ChatServer, call, say

BREE, ASH = ["Bree is a town.", "It lies on the Ash."], ["A river."]
TEXTS = {"Bree": "Bree is a town. It lies on the Ash.", "Ash": "A river."}
ASKED = {"question": "Which river passes Bree?", "answer": "Ash"}
SHAPES = {
    "Search-R1": [{"id": "0", "contents": f'"{title}"\n{text}'} for title, text in TEXTS.items()],
    "FlashRAG": [{"id": "0", "contents": f"{title}\n{text}"} for title, text in TEXTS.items()],
    "FlashRAG with titles": [{"title": title, "contents": f"{title}\n{text}"} for title, text in TEXTS.items()],
    "BEIR": [{"_id": "d", "title": title, "text": text, "metadata": {}} for title, text in TEXTS.items()],
    "BEIR without titles": [{"_id": title, "title": "", "text": text} for title, text in TEXTS.items()],
    "Pyserini": [{"id": title, "contents": text} for title, text in TEXTS.items()],
    "HotpotQA": [ASKED | {"context": [["Bree", [BREE[0], f" {BREE[1]}"]], ["Ash", ASH]]}] * 2,
    "HotpotQA on the Hub": [ASKED | {"context": {"title": ["Bree", "Ash"], "sentences": [BREE, ASH]}}],
    "2Wiki as JSON text": [ASKED | {"context": json.dumps([["Bree", BREE], ["Ash", ASH]])}],
    "2Wiki in FlashRAG": [ASKED | {"metadata": {"context": {"title": ["Bree", "Ash"], "content": [BREE, ASH]}}}],
    "MuSiQue": [ASKED | {"paragraphs": [{"title": title, "paragraph_text": text} for title, text in TEXTS.items()]}],
}


def write(path, rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def texts_of(source, tmp_path):
    corpus = datagen.open_corpus(datagen.make_corpus(source, tmp_path / "corpus"))
    return {article.title: article.text for article in corpus.articles()}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_benchmarks_passages_load_with_no_flags(tmp_path, shape):
    assert texts_of(write(tmp_path / "rows.jsonl", SHAPES[shape]), tmp_path) == TEXTS


def test_a_title_loses_only_the_quotes_of_its_csv_file(tmp_path):
    rows = [{"id": 0, "contents": '"""Old Tom"" Marsh"\nA pilot.'}, {"id": 1, "contents": "x" * 300 + "\nMore."}]
    assert texts_of(write(tmp_path / "a.jsonl", rows), tmp_path) == {
        '"Old Tom" Marsh': "A pilot.",
        "1": rows[1]["contents"],
    }


def test_the_questions_beside_a_corpus_are_no_articles_and_are_read_as_questions(tmp_path):
    write(tmp_path / "beir/corpus.jsonl", SHAPES["BEIR"])
    write(tmp_path / "beir/dev.jsonl", [ASKED])
    queries = write(tmp_path / "beir/queries.jsonl", [{"_id": "q", "text": "Where?", "metadata": {"answer": "Bree"}}])
    assert texts_of(tmp_path / "beir", tmp_path) == TEXTS
    assert [(it.id, it.question, it.answer) for it in read_questions(queries)] == [("q", "Where?", "Bree")]


def test_a_passage_without_a_text_is_refused_with_its_row(cli, tmp_path):
    run = cli("corpus", write(tmp_path / "a.jsonl", [*SHAPES["MuSiQue"], ASKED | {"context": [{"title": "Ash"}]}]))
    assert run.code == 1 and "row 2: one of its passages has no title or no text" in run.err


def test_questions_that_are_marked_as_not_answerable_are_left_out(tmp_path):
    rows = [ASKED | {"id": "a", "answerable": answerable} for answerable in (True, False)]
    assert [question.id for question in read_questions(write(tmp_path / "a.jsonl", rows))] == ["a"]


@pytest.mark.parametrize(
    ("answer", "golds", "is_exact", "f1"),
    [
        ("The River Ash.", ["river ash"], True, 1),
        ("Ash", ["Port Selwyn", "River Ash"], False, 2 / 3),
        ("May 3, 1901", ["3 May 1901"], False, 1),
        ("ash ash ash", ["River Ash"], False, 0.4),
        ("yes and no", ["yes"], False, 0),
        ("U.S.", ["US"], True, 1),
        (None, ["The"], False, 0),
    ],
)
def test_exact_match_and_f1_are_those_of_the_benchmarks(answer, golds, is_exact, f1):
    assert (exact_match(answer, golds), token_f1(answer, golds)) == (is_exact, pytest.approx(f1))


def test_eval_scores_a_benchmark_on_its_own_passages(cli, tmp_path):
    def teacher(request):
        if request.turn == 0:
            return call("visit", {"url": ["Bree"], "goal": "river"})
        return say("<answer>the Ash</answer>" if "on the Ash" in request.text else "I do not know.")

    [row] = SHAPES["MuSiQue"]
    write(tmp_path / "dev.jsonl", [row, row | {"question": "What is Bree on?", "answer": "Ash River"}])
    cli("corpus", "dev.jsonl")
    with ChatServer(teacher) as server:
        asking = ("eval", "dev.jsonl", "--corpus", "data/corpus", "--model", "m", "--base-url", server.url)
        scores = cli(*asking, "--rounds", 1, "--runs", 0, "--json").json["scores"]
    assert (scores["EM@1"]["accuracy"], scores["F1@1"]["accuracy"]) == (0.5, pytest.approx((1 + 2 / 3) / 2))


def test_musiques_questions_carry_the_same_passages_as_its_corpus(real_data, tmp_path):
    own, given = (texts_of(real_data / f"musique/{name}.json", tmp_path / name) for name in ("questions", "passages"))
    assert own == given
