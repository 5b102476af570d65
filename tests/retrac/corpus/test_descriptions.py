import json

import pytest

import datagen
from datagen import Article, Toolbox


class Notes:
    def search(self, query, page):
        return datagen.SearchResults(query, page, 0)

    def page(self, address):
        return None


def double(number: int) -> int:
    """Double a number."""
    return 2 * number


def told(tools):
    """The system prompt and the tools' declarations."""
    [sample] = datagen.Agent(lambda messages, tools: "<answer>Vell</answer>", tools).run("Which river?")
    return sample.messages[0].content + sample.tools


def test_a_corpus_with_categories_is_an_encyclopedia_with_every_operator(harbours):
    assert json.loads(Toolbox(harbours).declarations) == datagen.TOOLS
    assert told(Toolbox(harbours)).startswith(
        "You research hard questions in an encyclopedia. `search` finds pages and"
    )


def test_a_corpus_without_categories_promises_none(corpus_of):
    text = told(Toolbox(corpus_of(Article(title="Vell", text="A river."))))
    assert "linksto:" in text and "categor" not in text and "encyclopedia" not in text


def test_a_users_back_end_is_promised_nothing_that_it_does_not_claim():
    text = told(Toolbox(Notes())) + Toolbox(Notes()).visit("Vell", "")
    assert not any(word in text for word in ("encyclopedia", "wiki", "categor", "linksto", "phrase"))


def test_without_a_back_end_the_prompt_names_no_search():
    assert "`search`" not in told([double])


def test_an_unknown_collection_is_refused():
    notes = Notes()
    notes.collection = "library"
    with pytest.raises(datagen.DatagenError, match="use one of encyclopedia, documents, web"):
        datagen.research("Which river?", corpus=notes)
