"""Stand-ins for a /retrieve server, Serper, SearXNG and web sites, and a teacher that reads its first hit."""

import json
import re
import time
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

from datagen import Message, ToolCall
from tests.loopback import Handler, LoopbackServer


@dataclass(frozen=True)
class Request:
    path: str
    fields: dict
    """The JSON body, or else the parameters of the URL."""
    headers: dict
    time: float


class Site(LoopbackServer):
    """Answers each path in `routes` with a body, with the arguments of `send`, or with a function of the handler."""

    def __init__(self, routes):
        super().__init__(_Routed)
        self.routes, self.requests = routes, []
        self.host = self.origin.removeprefix("http://")

    @property
    def paths(self):
        return [request.path for request in self.requests]


class _Routed(Handler):
    def do_GET(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.fields = json.loads(body) if body else dict(parse_qsl(url.query))
        self.owner.requests.append(Request(url.path, self.fields, dict(self.headers), time.time()))
        answer = self.owner.routes.get(url.path, (b"", 404))
        if (answer := answer(self) if callable(answer) else answer) is not None:
            self.send(*answer) if isinstance(answer, tuple) else self.send(answer)

    do_POST = do_GET


def in_turn(*answers):
    """A route that gives these answers one after the other, and then the last one for good."""
    waiting = list(answers)
    return lambda handler: waiting.pop(0) if len(waiting) > 1 else waiting[0]


class ReadsFirstHit:
    """Searches, visits the first hit, and answers with that page's title."""

    def turn(self, messages, tools):
        last = messages[-1]
        if not tools:
            return "0) Current Answer\nVell"
        if last.role == "user":
            return Message("assistant", "", tool_calls=(ToolCall.of("1", "search", query=["river that floods"]),))
        if last.content.startswith("Search:"):
            url = re.search("URL: (.*)", last.content)[1]
            return Message("assistant", "", tool_calls=(ToolCall.of("2", "visit", url=[url], goal="floods"),))
        return f"<answer>{last.content.splitlines()[0].removeprefix('Page: ')}</answer>"


def write_question(folder):
    (folder / "questions.jsonl").write_text('{"question": "Which river floods?", "answer": "Vell"}\n')
    return folder / "questions.jsonl"


def everything_in(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
