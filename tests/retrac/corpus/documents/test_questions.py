from html import escape

import datagen
from tests.retrac.corpus.documents.files import pdf, run, text_at, word, write
from tests.retrac.distill.server import ChatServer, say
from tests.retrac.questions.test_writer import Model, biographies, follow_facts, stage

ENDINGS = ("md", "html", "txt", "docx", "pdf")


def as_file(article, names):
    """Markdown and HTML link to the others' files, and the other formats only mention their titles."""
    ending, text = names[article.title].partition(".")[2], escape(article.text)
    link = {"md": "[{0}]({1})", "html": '<a href="{1}">{0}</a>'}.get(ending, "{0}")
    for title in article.links:
        text = text.replace(f" {title}.", f" {link.format(title, names[title])}.")
    if ending == "pdf":
        return pdf(text_at(20, 700, article.title, size=20) + text_at(20, 670, text, size=6))
    return word(f"<w:p>{run(text)}</w:p>") if ending == "docx" else text


def test_a_folder_of_documents_gives_questions_and_then_samples(cli, tmp_path):
    articles, model = list(biographies()), Model()
    names = {article.title: f"{article.title}.{ENDINGS[number % 5]}" for number, article in enumerate(articles)}
    cli("corpus", write(tmp_path / "docs", {names[it.title]: as_file(it, names) for it in articles}))
    corpus = datagen.open_corpus("data/corpus")
    assert [(it.text, it.links) for it in corpus.articles()] == [(it.text, it.links) for it in articles]

    others = {"unaided": lambda request: say("<answer>Nobody</answer>"), "aided": follow_facts}
    with ChatServer(lambda request: others.get(stage(request), model)(request)) as server:
        writer = ("--writer", "m", "--base-url", server.url)
        made = cli("questions", "--corpus", "data/corpus", "--count", 5, "--kind", "chain", *writer)
    assert made.code == 0, made.err
    assert datagen.validate("data/questions", corpus=corpus).errors == []
    samples = datagen.make_samples(corpus=corpus, questions="data/questions", rounds=1, min_turns=0)
    assert [row["correct"] for row in samples.rows()] == [True] * 5
