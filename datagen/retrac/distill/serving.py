"""Connects a `ResearchConfig` to its servers, and builds the agents that work on them."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace

from datagen.llm.background import BackgroundLoop
from datagen.llm.client import ChatClient
from datagen.llm.options import KEY_VARIABLE
from datagen.llm.vllm import served
from datagen.retrac.agent.agent import Agent
from datagen.retrac.agent.teachers import ModelPolicy, Policy, UserPolicy, rule_teacher_for
from datagen.retrac.agent.tool_runner import Extractor, ToolRunner
from datagen.retrac.distill.config import ResearchConfig
from datagen_formats.credentials import Secrets
from datagen_formats.errors import UsageError
from datagen_formats.messages import Message
from datagen_formats.questions import Question


@dataclass(frozen=True, eq=False)
class AgentFactory:
    """Builds the agents for one of the teacher's servers."""

    config: ResearchConfig
    models: dict[str, ModelPolicy]
    """The served models, by their roles."""
    user_teacher: Policy | None
    secrets: Secrets

    def agent_for(self, question: Question) -> Agent:
        config, reader = self.config, self.models.get("extractor")
        loop, max_tokens = config.loop, config.server.max_tokens
        extractor = Extractor(reader, config.prompts, max_tokens) if reader else None
        return Agent(
            self.models.get("teacher") or self.user_teacher or rule_teacher_for(question, loop.state),
            ToolRunner(config.toolbox, self.secrets, extractor, in_thread=config.is_paid),
            config.prompts,
            options=loop,
            max_tokens=max_tokens,
            max_context=config.server_context,
            state_writer=self.models.get("state"),
            independent=config.independent,
        )


async def connect(config: ResearchConfig, sessions: AsyncExitStack, has_answered: bool = False) -> list[AgentFactory]:
    """Open the clients, which `sessions` will close, and return one factory for each of the teacher's servers."""
    server, loop = config.server, config.loop
    secrets = Secrets.held(server.sensitive, loop.state_url, loop.extractor_url, config.live.api_url)
    if config.plugins:
        # A user's code may wait on the network, and Python's own pool has only a few threads.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2 * server.concurrency))
    elsewhere: dict[str, ModelPolicy] = {}
    for role, (name, url) in config.models.items():
        if url:
            client = ChatClient(url, server.for_helper(url), f"{role.upper()}_API_KEY", has_answered)
            await sessions.enter_async_context(client)
            elsewhere[role] = ModelPolicy(client, name, config.caches[role], foreign_history=True)
    if config.model is None:
        slots = asyncio.Semaphore(server.concurrency)
        user_teacher = UserPolicy(config.user_teacher, secrets, slots) if config.user_teacher else None
        return [AgentFactory(config, elsewhere, user_teacher, secrets)]
    factories = []
    for address in server.base_url:
        client = await sessions.enter_async_context(ChatClient(address, server, KEY_VARIABLE, has_answered))
        here = {role: ModelPolicy(client, model.name, config.caches[role]) for role, model in config.models.items()}
        factories.append(AgentFactory(config, here | elsewhere, None, secrets))
    return factories


@contextmanager
def serving(config: ResearchConfig) -> Iterator[ResearchConfig]:
    """Start vLLM if that is needed, check every server, and yield the config with their URLs and context length."""
    with served(config.model, config.server) if config.model else nullcontext() as urls, BackgroundLoop() as loop:
        if urls:
            config = replace(config, server=replace(config.server, base_url=urls, vllm_args=None))
        yield loop.run(_checked(config))


async def _checked(config: ResearchConfig) -> ResearchConfig:
    async with AsyncExitStack() as sessions:
        factories, lengths = await connect(config, sessions), []
        for role, policy in (item for factory in factories for item in factory.models.items()):
            if (length := await policy.client.check(policy.model)) and role == "teacher":
                lengths.append(length)
    config = replace(config, server_context=min(lengths, default=None))
    # Only this agent's budget is read. It gets an idle teacher, since the rule-based one needs a real question.
    probe = replace(factories[0], config=config, user_teacher=Policy()).agent_for(Question(id="", question=""))
    if probe.budget.turn_tokens([Message("system", config.prompts.render("system"))]) is None:
        raise UsageError(
            f"a context of {probe.budget.tokens:,} tokens cannot hold the prompts, a turn and the state; "
            "raise --max-context and the server's own limit, or lower --max-tokens"
        )
    return config
