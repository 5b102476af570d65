import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from datagen import DatagenError
from datagen.llm.chats import CachedChatClient
from datagen.llm.options import ServerOptions
from datagen_formats.messages import Message
from tests.retrac.distill.server import ChatServer, refuse, say


def chats_of(*texts):
    return [[Message("user", text)] for text in texts]


def shout(request):
    return say(request.text.upper())


def test_replies_come_in_order_from_any_thread_and_equal_chats_are_paid_once():
    texts = [f"word {number % 30}" for number in range(60)]
    with ChatServer(shout) as server, CachedChatClient("m", ServerOptions(base_url=server.url, concurrency=4)) as chats:
        with ThreadPoolExecutor(3) as threads:
            results = list(threads.map(lambda _: chats.ask(chats_of(*texts)), range(3)))
        assert all([reply.text for reply in replies] == [text.upper() for text in texts] for replies in results)
        assert (len(server.requests), chats.usage.total) == (30, 30 * 110)
        assert server.most_in_flight <= 4
        chats.ask(chats_of("word 1"), draw=1)
        assert len(server.requests) == 31


def test_a_second_run_pays_only_for_what_failed_and_a_third_needs_no_server(tmp_path):
    def ask(url):
        with CachedChatClient("m", ServerOptions(base_url=url, concurrency=1), tmp_path) as chats:
            return [reply.text for reply in chats.ask(chats_of("a", "b", "c"))]

    with ChatServer(lambda request: refuse(401) if request.text == "c" else shout(request)) as server:
        with pytest.raises(DatagenError, match="HTTP 401"):
            ask(server.url)
        server.script = shout
        assert ask(server.url) == ["A", "B", "C"]
        assert [request.text for request in server.requests] == ["a", "b", "c", "c"]
    assert ask(server.url) == ["A", "B", "C"]


def test_it_works_inside_a_running_event_loop_as_in_a_notebook():
    async def cell():
        with ChatServer(shout) as server, CachedChatClient("m", ServerOptions(base_url=server.url)) as chats:
            return chats.ask(chats_of("a"))[0].text

    assert asyncio.run(cell()) == "A"


def test_replies_in_flight_are_kept_when_another_request_fails(tmp_path):
    def script(request):
        if request.text == "bad":
            return refuse(401)
        time.sleep(0.2)
        return shout(request)

    with ChatServer(script) as server:
        options = ServerOptions(base_url=server.url)
        with pytest.raises(DatagenError), CachedChatClient("m", options, tmp_path) as chats:
            chats.ask(chats_of("a", "b", "bad"))
        with CachedChatClient("m", options, tmp_path) as chats:
            assert [reply.text for reply in chats.ask(chats_of("a", "b"))] == ["A", "B"]
        assert len(server.requests) == 3
