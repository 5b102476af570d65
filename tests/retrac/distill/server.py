"""A scripted OpenAI-compatible chat server on loopback.

with ChatServer(lambda request: say("Hello")) as server:
    ...  # server.url is the base URL; server.requests holds what was asked
"""

import json
import threading
from dataclasses import dataclass, field

from tests.loopback import Handler, LoopbackServer


@dataclass(frozen=True)
class Response:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)
    cut_short: bool = False


class Request(dict):
    """A request's JSON body, with its `key` and its size in `bytes`."""

    @property
    def messages(self):
        return self["messages"]

    @property
    def text(self):
        """The last message's."""
        return self.messages[-1]["content"]

    @property
    def turn(self):
        """How many replies the conversation already has."""
        return sum(message["role"] == "assistant" for message in self.messages)

    @property
    def wants_state(self):
        return self.get("tool_choice") == "none" or self.text.startswith("Stop researching")

    @property
    def is_trial(self):
        """Whether it belongs to the trial round before a run, or is the harmless prompt that tests a server."""
        return any(str(message["content"]).startswith("This is a test of the") for message in self.messages[:2])


def say(content, finish="stop", tokens=(100, 10), **fields):
    """A reply. `fields`, such as `reasoning`, go into its message."""
    choice = {"index": 0, "message": {"role": "assistant", "content": content, **fields}, "finish_reason": finish}
    usage = {"prompt_tokens": tokens[0], "completion_tokens": tokens[1], "total_tokens": sum(tokens)}
    return Response({"object": "chat.completion", "choices": [choice], "usage": usage})


def call(name, arguments, content=None, finish="tool_calls", id="call-1", **fields):
    """A reply that calls one tool. Arguments given as a string are sent as they are."""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    calls = [{"id": id, "type": "function", "function": {"name": name, "arguments": text}}]
    return say(content, finish, tool_calls=calls, **fields)


def refuse(status, message="no", headers=None):
    return Response({"error": {"message": message, "code": status}}, status, headers or {})


def willing(request):
    """A model that passes the trial round."""
    return call("search", {"query": "Varnholt"}) if "tools" in request and not request.turn else say("OK")


class ChatServer(LoopbackServer):
    """`script` turns a `Request` into a `Response`. It runs on the request's own thread, so it may sleep or wait.

    `models` maps each served name to its window; by default any name is served. Like vLLM, the server refuses a
    history whose call arguments are not JSON.

    Trial requests go to `trial_script` and are kept in `trials`, apart from the `requests` of the work itself.
    `service`, one of those in services.py, stands in front of both scripts.
    """

    def __init__(self, script, *, key=None, models=None, port=0, service=None):
        super().__init__(_Handler, port)
        self.script, self.key, self.models = script, key, models
        self.service, self.trial_script = service, willing
        self.requests, self.trials = [], []
        self.in_flight = self.most_in_flight = 0
        self._lock = threading.Lock()
        self.url = f"{self.origin}/v1"

    def answer(self, path, key, body):
        if self.key and key != self.key:
            return refuse(401, f"Incorrect API key provided: {key}")
        if path == "/v1/models":
            cards = [{"id": id, "owned_by": "vllm", "max_model_len": size} for id, size in (self.models or {}).items()]
            return Response({"data": cards})
        if path != "/v1/chat/completions":
            return refuse(404, "Not Found")
        request = Request(json.loads(body))
        request.key, request.bytes = key, len(body)
        script, kept = (self.trial_script, self.trials) if request.is_trial else (self.script, self.requests)
        with self._lock:
            kept.append(request)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            return _malformed(request) or (self.service(request, script) if self.service else script(request))
        finally:
            with self._lock:
                self.in_flight -= 1


def _malformed(request):
    for message in request.messages:
        for made in message.get("tool_calls") or ():
            try:
                json.loads(made["function"]["arguments"])
            except ValueError as error:
                return refuse(400, str(error))
    return None


class _Handler(Handler):
    def do_POST(self):
        size = int(self.headers.get("Content-Length", 0))
        if len(body := self.rfile.read(size)) < size:
            return
        key = self.headers.get("Authorization", "").removeprefix("Bearer ") or None
        response = self.owner.answer(self.path.partition("?")[0], key, body)
        headers = {"Content-Type": "application/json", **response.headers}
        self.send(response.body, response.status, headers, response.cut_short)

    do_GET = do_POST
