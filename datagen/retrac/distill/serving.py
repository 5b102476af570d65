"""Connects a `ResearchConfig` to its servers, and builds the agents that work on them."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial

from datagen.llm.background import BackgroundLoop, run_together
from datagen.llm.client import ChatClient
from datagen.llm.dialect import Dialect, settled
from datagen.llm.options import KEY_VARIABLE, ServerOptions
from datagen.llm.vllm import served
from datagen.retrac.agent.agent import Agent
from datagen.retrac.agent.teachers import ModelPolicy, Policy, UserPolicy, rule_teacher_for
from datagen.retrac.agent.tool_runner import Extractor, ToolRunner
from datagen.retrac.agent.trial_round import TrialRound
from datagen.retrac.distill.config import ResearchConfig
from datagen_formats.credentials import Secrets
from datagen_formats.errors import UsageError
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

    def policy(role: str, client: ChatClient) -> ModelPolicy:
        name, url = config.models[role]
        # A server of its own may refuse the fields that the teacher's server has put in the history.
        dialect = config.dialects.get((role, client.server), Dialect(takes_own_fields=not url))
        return ModelPolicy(client, name, config.caches[role], dialect)

    elsewhere: dict[str, ModelPolicy] = {}
    for role, (_, url) in config.models.items():
        if url:
            client = ChatClient(url, server.for_helper(url), f"{role.upper()}_API_KEY", has_answered)
            await sessions.enter_async_context(client)
            elsewhere[role] = policy(role, client)
    if config.model is None:
        slots = asyncio.Semaphore(server.concurrency)
        user_teacher = UserPolicy(config.user_teacher, secrets, slots) if config.user_teacher else None
        return [AgentFactory(config, elsewhere, user_teacher, secrets)]
    factories = []
    for address in server.base_url:
        client = await sessions.enter_async_context(ChatClient(address, server, KEY_VARIABLE, has_answered))
        here = {role: policy(role, client) for role in config.models}
        factories.append(AgentFactory(config, here | elsewhere, None, secrets))
    return factories


@contextmanager
def serving(config: ResearchConfig) -> Iterator[ResearchConfig]:
    """Start vLLM if that is needed, try every server, and yield the config with what was learned of them."""
    with served(config.model, config.server) if config.model else nullcontext() as urls, BackgroundLoop() as loop:
        if urls:
            config = replace(config, server=replace(config.server, base_url=urls, vllm_args=None))
        yield loop.run(_checked(config))


async def _checked(config: ResearchConfig) -> ResearchConfig:
    # With few slots, the handful of requests that a trial round expects to fail would make a server look down.
    roomy = replace(config, server=replace(config.server, concurrency=ServerOptions.concurrency))
    async with AsyncExitStack() as sessions:
        factories, lengths = await connect(roomy, sessions), []
        policies = {(role, each.client.server): each for factory in factories for role, each in factory.models.items()}
        for (role, _), policy in policies.items():
            if (length := await policy.client.check(policy.model)) and role == "teacher":
                lengths.append(length)
        config = replace(config, server_context=min(lengths, default=None))
        # This agent only lends its prompts and limits. Its teacher is idle, since the rule-based one needs a question.
        agent = replace(factories[0], config=config, user_teacher=Policy()).agent_for(Question(id="", question=""))
        if agent.budget.turn_tokens([agent.system]) is None:
            raise UsageError(
                f"a context of {agent.budget.tokens:,} tokens cannot hold the prompts, a turn and the state; "
                "raise --max-context and the server's own limit, or lower --max-tokens"
            )
        dialects: dict[tuple[str, str], Dialect] = {}

        async def settle(role: str, server: str) -> None:
            policy, purpose = policies[role, server], (role, config.loop.require_call, bool(config.loop.state_model))
            dialects[role, server] = await settled(policy.cache, server, purpose, partial(_try, role, policy, agent))

        await run_together(*(settle(*key) for key in policies))
    return replace(config, dialects=dialects)


async def _try(role: str, policy: ModelPolicy, agent: Agent) -> Dialect:
    if role == "extractor":
        await policy.client.greet(policy.model)
        return policy.dialect
    trial = TrialRound(agent, policy)
    return await (trial.as_teacher() if role == "teacher" else trial.as_state_writer())
