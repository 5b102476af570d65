"""Everything that a worker needs to research questions. It pickles, and it holds no key."""

from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from datagen.llm.background import Background
from datagen.llm.cache import QuestionReplies, ReplyCache, report_reuse
from datagen.llm.client import Client
from datagen.llm.identity import digest, identity_of, public_name
from datagen.llm.options import KEY_VARIABLE, ServerOptions, api_root
from datagen.llm.vllm import served
from datagen.retrac.agent.agent import Agent
from datagen.retrac.agent.journal import journal_path
from datagen.retrac.agent.options import JudgeOptions, LoopOptions, WikiOptions
from datagen.retrac.agent.prompting import JUDGING, Prompts
from datagen.retrac.agent.teachers import RULE_BASED, ModelTeacher, RuleTeacher, Teacher
from datagen.retrac.agent.toolrun import Extractor, ToolRunner
from datagen.retrac.agent.window import Window
from datagen.retrac.corpus.corpus import Corpus
from datagen.retrac.corpus.opening import open_wiki
from datagen.retrac.corpus.protocol import Wiki
from datagen.runtime.options import flag, refuse_unused
from datagen_formats.credentials import Secrets, publishable
from datagen_formats.errors import UsageError
from datagen_formats.manifest import JOURNAL, REPLIES
from datagen_formats.messages import Message
from datagen_formats.questions import Question


@dataclass(frozen=True, kw_only=True)
class Plan:
    teacher: str | None
    wiki: Wiki
    server: ServerOptions
    loop: LoopOptions
    prompts: Prompts
    rounds: int
    independent: bool = False
    """Whether these are one-round runs for a vote, which state their confidence and leave no state."""
    server_window: int | None = None
    live: WikiOptions = field(default_factory=WikiOptions)
    caches: Mapping[str, ReplyCache] = field(default_factory=dict)
    """The reply cache of each model, by its role. `cached_in` sets them."""

    @classmethod
    def of(cls, teacher: str | None, corpus: Any, rounds: int, options: dict[str, Any]) -> Self:
        """Takes the server, loop and wiki keywords out of `options`."""
        server, loop, live = ServerOptions.pop(options), LoopOptions.pop(options), WikiOptions.pop(options)
        for address in filter(None, (*server.base_url, loop.state_url, loop.extractor_url)):
            api_root(address)
        for role, model, url in (
            ("state", loop.state_model, loop.state_url),
            ("extractor", loop.extractor, loop.extractor_url),
        ):
            if model and not url and not (teacher and (server.base_url or model == teacher)):
                raise UsageError(f"nothing would serve {model}; give {flag(role)}-url")
        prompts = Prompts.load(loop.prompts)
        wiki = open_wiki(corpus, **live.changed())
        return cls(teacher=teacher, wiki=wiki, live=live, server=server, loop=loop, prompts=prompts, rounds=rounds)

    def check_call(self, judging: JudgeOptions | None = None, ray: str | None = None) -> None:
        """Stop if the options cannot do what the user must have meant."""
        if ray and not isinstance(self.wiki, Corpus):
            raise UsageError("a live wiki must see one rate limit, not one for each node; drop --ray, or use a corpus")
        if self.server.fresh and not (self.is_paid or (judging and judging.judge)):
            raise UsageError("--fresh asks a served model again, and this run asks none; drop it")
        if isinstance(self.wiki, Corpus):
            refuse_unused("without --corpus wikipedia", self.live.changed())
        if not (self.is_paid or self.server.base_url or self.server.sampling or (judging and judging.judge)):
            refuse_unused("where no model is asked", self.server.changed())
        if self.teacher is None:
            if self.server.base_url and not (judging and judging.judge and not judging.judge_url):
                raise UsageError(
                    "--base-url needs the name of the model there; add --teacher MODEL (for eval, --model)"
                )
            if self.server.sampling:
                raise UsageError("the rule-based teacher does not sample; name a model, or drop the sampling options")
        elif ray and not self.server.base_url:
            raise UsageError("a cluster cannot reach a vLLM on this machine's loopback; serve it, and give --base-url")

    @property
    def teacher_name(self) -> str:
        return public_name(self.teacher) if self.teacher else RULE_BASED

    @property
    def is_paid(self) -> bool:
        return bool(self.teacher or self.loop.state_model or self.loop.extractor)

    @property
    def settings(self) -> dict[str, Any]:
        """What decides a round, apart from the wiki and the question. It may be published."""
        loop = self.loop
        settings = {"teacher": self.teacher and identity_of(self.teacher), **self.server.sampling}
        settings |= loop.changed("max_turns", "max_context", "max_tool_chars", "state", "state_position")
        settings |= {name: identity_of(model) for name, model in loop.changed("state_model", "extractor").items()}
        own = {name: text for name, text in self.prompts.own.items() if name not in JUDGING}
        return settings | ({"prompts": digest(own)[:12]} if own else {})

    def cached_in(self, out: Path) -> Self:
        """This plan, with its models' replies kept in the reply cache of an output folder."""
        loop = self.loop
        roles = {
            "teacher": (self.teacher, None),
            "state": (loop.state_model, loop.state_url),
            "extractor": (loop.extractor, loop.extractor_url),
        }
        caches = {
            role: ReplyCache.of(out, model, self.server.for_helper(url) if url else self.server)
            for role, (model, url) in roles.items()
            if model
        }
        return replace(self, caches=caches)

    def replies_about(self, question: Question) -> QuestionReplies:
        """The cached replies about a question, whatever the settings under which they were given."""
        out = next((cache.out for cache in self.caches.values()), None)
        return QuestionReplies(out and journal_path(out / REPLIES, question))

    def journal_in(self, out: Path) -> Path:
        """Rounds made with other settings, or by a fresh run, lie in other folders, so none has to be deleted."""
        generations = [cache.generation for cache in self.caches.values()]
        others = (self.wiki.as_input.sha256, self.independent, *(generations if any(generations) else ()))
        # Format 1 named the folder after any key in --extra-body too. Now a new key finds the same journal.
        format_1, current = (
            out.resolve() / JOURNAL / digest((settings, *others))[:12]
            for settings in (self.settings, publishable(self.settings))
        )
        return format_1 if format_1.exists() else current

    @property
    def window(self) -> Window:
        tokens = min(self.loop.max_context, self.server_window or self.loop.max_context)
        return Window(tokens, self.server.max_tokens, self.prompts.render("state", full=self.loop.state == "full"))

    def finish(self, replies: int, paid: int) -> None:
        """Call this when the run has succeeded. It used this many replies, of which it paid for `paid`."""
        for cache in self.caches.values():
            cache.finish()
        models = filter(None, (self.teacher, self.loop.state_model, self.loop.extractor))
        report_reuse(" and ".join(dict.fromkeys(map(public_name, models))), replies - paid, paid)

    @contextmanager
    def serving(self) -> Iterator[Self]:
        """Yield this plan with its servers running and checked."""
        if self.teacher is None:
            yield self._checked()
            return
        with served(self.teacher, self.server) as urls:
            yield replace(self, server=replace(self.server, base_url=urls, vllm_args=None))._checked()

    async def agents(self, sessions: AsyncExitStack, proven: bool = False) -> list[Agent]:
        """One for each of the teacher's servers."""

        async def client(url: str, options: ServerOptions, key_variable: str) -> Client:
            return await sessions.enter_async_context(Client(url, options, key_variable, proven))

        async def guest(role: str, model: str | None, url: str | None) -> ModelTeacher | None:
            if not (model and url):
                return None
            own = await client(url, self.server.for_helper(url), f"{role.upper()}_API_KEY")
            return ModelTeacher(own, model, self.caches[role], guest=True)

        loop = self.loop
        state_guest = await guest("state", loop.state_model, loop.state_url)
        extractor_guest = await guest("extractor", loop.extractor, loop.extractor_url)
        secrets = Secrets.held(self.server.sensitive, loop.state_url, loop.extractor_url, self.live.api_url)

        def agent(home: Client | None) -> Agent:
            def at_home(role: str, model: str | None) -> ModelTeacher | None:
                return ModelTeacher(home, model, self.caches[role]) if home and model else None

            teacher: Teacher = at_home("teacher", self.teacher) or RuleTeacher(loop.state)
            writer = None if self.independent else state_guest or at_home("state", loop.state_model) or teacher
            reader = extractor_guest or at_home("extractor", loop.extractor)
            extractor = Extractor(reader, self.prompts, self.server.max_tokens) if reader else None
            tools = ToolRunner(self.wiki, extractor, self.is_paid, secrets)
            return Agent(teacher, writer, tools, self.prompts, self.window, loop)

        urls = self.server.base_url if self.teacher else ()
        return [agent(await client(url, self.server, KEY_VARIABLE)) for url in urls] or [agent(None)]

    def _checked(self) -> Self:
        async def windows() -> list[int]:
            async with AsyncExitStack() as sessions:
                found = []
                for agent in await self.agents(sessions):
                    extractor = agent.tools.extractor
                    for role in dict.fromkeys([agent.teacher, agent.state_writer, extractor and extractor.reader]):
                        window = await role.client.check(role.model) if isinstance(role, ModelTeacher) else None
                        if window and role is agent.teacher:
                            found.append(window)
                return found

        with Background() as background:
            plan = replace(self, server_window=min(background.run(windows()), default=None))
        if plan.window.turn_tokens([Message("system", self.prompts.render("system"))]) is None:
            raise UsageError(
                f"a context of {plan.window.tokens:,} tokens cannot hold the prompts, a turn and the state; "
                "raise --max-context and the server's own limit, or lower --max-tokens"
            )
        return plan
