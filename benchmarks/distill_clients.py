"""One client's CPU seconds for the same conversations: `distill_clients.py CLIENT URL CONVERSATIONS FOLDER`.

Each conversation makes 40 calls whose results are 4,600 characters of canned text, so its mean request is 100 KB.
The clock starts after the imports. Only datagen keeps a journal and a reply cache.
"""

import asyncio
import json
import os
import sys
import time
from dataclasses import replace
from pathlib import Path

os.environ |= {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_OFFLINE": "1", "DO_NOT_TRACK": "1"}

CALLS, CONCURRENCY = 40, 64
MODEL = f"{CALLS}-calls-0.02"
SNIPPET = ("The café by the river was built in 1821, and its “long room” still stands. " * 12)[:850]
RESULT = "\n".join([SNIPPET + " https://wiki.example/wiki/Page"] * 5)
client, url, conversations, folder = sys.argv[1], sys.argv[2], int(sys.argv[3]), Path(sys.argv[4])
TOOLS = json.loads((folder / "tools.json").read_text())


async def converse(ask):
    messages = [{"role": "user", "content": "Which?"}]
    for turn in range(CALLS + 1):
        text = await ask({"messages": list(messages), "tools": TOOLS, "max_tokens": 8192})
        call = {"id": f"call_{turn}", "type": "function", "function": {"name": "search", "arguments": '{"query": "a"}'}}
        messages.append({"role": "assistant", "content": text, "tool_calls": [call]})
        messages.append({"role": "tool", "content": RESULT, "tool_call_id": call["id"]})


def with_openai():
    from openai import AsyncOpenAI

    async def run():
        slots = asyncio.Semaphore(CONCURRENCY)
        async with AsyncOpenAI(base_url=f"{url}/v1", api_key="none") as sdk:

            async def ask(request):
                async with slots:
                    return (await sdk.chat.completions.create(model=MODEL, **request)).choices[0].message.content

            await asyncio.gather(*(converse(ask) for _ in range(conversations)))

    return lambda: asyncio.run(run())


def with_datatrove():
    from datatrove.data import Document
    from datatrove.pipeline.inference.run_inference import InferenceConfig, InferenceRunner
    from datatrove.pipeline.writers import JsonlWriter
    from loguru import logger

    logger.remove()

    async def rollout(document, generate):
        async def ask(request):
            return (await generate(request)).text

        await converse(ask)
        return "done"

    config = InferenceConfig("endpoint", MODEL, endpoint_url=url, max_concurrent_generations=CONCURRENCY)
    runner = InferenceRunner(rollout, config, JsonlWriter(str(folder / "datatrove")))
    return lambda: runner.run(Document("Which?", str(number)) for number in range(conversations))


def with_datagen():
    from unittest.mock import patch

    from datagen.retrac.agent.tool_runner import ToolRunner
    from datagen.retrac.distill.batch import Batch
    from datagen.retrac.distill.config import ResearchConfig
    from datagen.retrac.distill.progress import RunStats
    from datagen.retrac.distill.question_set import PackedQuestion
    from datagen_formats.questions import Question

    async def canned(self, call, rollout, scope):
        return RESULT

    options = {"base_url": url, "concurrency": CONCURRENCY, "max_context": 10**6}
    config = replace(ResearchConfig.take({"teacher": MODEL, "rounds": 1, **options}), independent=True)
    questions = [PackedQuestion.of(Question(id=str(number), question="Which?")) for number in range(conversations)]

    out = folder / f"out-{os.getpid()}"

    def run():
        with patch.object(ToolRunner, "run", canned):
            Batch(config=config.cached_in(out), journal=out / "journal", questions=questions).run(RunStats())

    return run


run = {"openai": with_openai, "datatrove": with_datatrove, "datagen": with_datagen}[client]()
start = time.process_time()
run()
print(time.process_time() - start)
