"""A loopback chat server of fixed latency that costs almost nothing itself: `distill_server.py PORT TITLES.json`.

The model's name is the script: `8-calls-0.5` makes eight calls a round, and each reply takes half a second.
"""

import asyncio
import itertools
import json
import re
import sys
import time
from pathlib import Path

from aiohttp import web

from datagen_formats.state import State

STATE = State(*["What was learned, at about the length that models write it. " * 6] * 8).render()
TITLES = itertools.cycle(json.loads(Path(sys.argv[2]).read_text()))
spans, openings, sizes = [], [], []


async def chat(request):
    body = await request.read()
    start = time.monotonic()
    calls, latency_s = re.search(rb'"model": ?"(\d+)-calls-([\d.]+)"', body[:200] + body[-3000:]).groups()
    turn = body.count(b'"tool_call_id"')
    message = {"role": "assistant", "content": "So it is <answer>this</answer>"}
    if b'"tool_choice":"none"' in body[-200:]:
        message["content"] = STATE
    elif turn < int(calls):
        title = next(TITLES)
        name, arguments = ("visit", {"url": [title], "goal": "born"}) if turn % 2 else ("search", {"query": [title]})
        call = {
            "id": f"call_{turn}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        message |= {"content": "I will look this up next. " * 8, "tool_calls": [call]}
    await asyncio.sleep(float(latency_s))
    spans.append((start, time.monotonic()))
    sizes.append(len(body))
    if turn == 0:
        openings.append(start)
    usage = {"prompt_tokens": len(body) // 4, "completion_tokens": 80, "total_tokens": len(body) // 4 + 80}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
    reply = {"id": "1", "object": "chat.completion", "created": 0, "model": "m", "choices": [choice], "usage": usage}
    return web.json_response(reply)


def mean_in_flight(until):
    first = min(start for start, _ in spans)
    return sum(max(0, min(end, until) - start) for start, end in spans) / max(until - first, 1e-9)


async def figures(request):
    """What has been seen since the last call."""
    seen = {
        "requests": len(sizes),
        "bytes": sum(sizes),
        "in_flight_while_questions_wait": mean_in_flight(max(openings)),
        "in_flight": mean_in_flight(max(end for _, end in spans)),
    }
    for each in (spans, openings, sizes):
        each.clear()
    return web.json_response(seen)


async def models(request):
    return web.json_response({"data": []})


app = web.Application(client_max_size=1 << 26)
app.add_routes([web.post("/v1/chat/completions", chat), web.get("/v1/models", models), web.get("/figures", figures)])
web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), backlog=2048, access_log=None, print=None)
