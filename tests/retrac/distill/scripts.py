"""A tiny wiki, and a scripted teacher that researches in it."""

import json
import re
from types import SimpleNamespace

from datagen import Toolbox, make_corpus, open_dataset
from datagen_formats.state import State
from tests.retrac.distill.server import call, say

# The tools as they are declared for the tiny wiki, which has no categories.
TOOLS_JSON = Toolbox(SimpleNamespace(has_operators=True, has_categories=False)).declarations
URL = "https://wiki.example/wiki/Vell"
ARTICLES = [
    {"title": "Vell", "text": "Vell is a river\u2028that runs\x85 past Orm. It floods each spring.", "links": ["Orm"]},
    {"title": "Orm", "text": "Orm is a market town on a river. " + "Its mills grind barley. " * 200, "links": ["Vell"]},
]
STATE = State("Vell", f"It floods. [Source: visit | URL: {URL} | Verified: yes]", *["None"] * 6).render()


def make_wiki(folder):
    write_rows(folder / "articles.jsonl", ARTICLES)
    return make_corpus(folder / "articles.jsonl", out=folder / "wiki").path


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def write_questions(path, count):
    rows = ({"id": f"q{n}", "question": f"Which river floods? (#{n})", "answer": "The Vell"} for n in range(count))
    return write_rows(path, rows)


def number(request):
    """Which question a request is about."""
    return int(re.search(r"\(#(\d+)\)", request.messages[1]["content"])[1])


def is_first_round(request):
    return "<state>" not in request.messages[1]["content"]


def researcher(request):
    """A search, a visit, the answer and the state: four requests a round."""
    if request.wants_state:
        return say(STATE)
    if request.turn == 0:
        return call("search", {"query": ["river"]}, id="call-a")
    if request.turn == 1:
        return call("visit", {"url": URL, "goal": "floods"}, id="call-b")
    return say("It floods. <answer>Vell</answer>")


def unless(condition, response, otherwise=researcher):
    """The researcher, but with `response` to each request that meets the condition."""
    return lambda request: response if condition(request) else otherwise(request)


def at_turn(turn):
    return lambda request: request.turn == turn and not request.wants_state


def rows(folder="out", config="samples"):
    return list(open_dataset(folder).rows(config))
