"""The settings of a research run, and the names under which its journals and replies are kept."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from datagen.llm.cache import QuestionReplies, ReplyCache, report_reuse
from datagen.llm.dialect import Dialect
from datagen.llm.identity import digest, identity_of, public_name
from datagen.llm.options import ServerOptions, api_root
from datagen.llm.prompts import Prompts
from datagen.retrac.agent.agent import PROMPTS
from datagen.retrac.agent.journal import journal_path
from datagen.retrac.agent.options import JudgeOptions, LoopOptions, WikiOptions
from datagen.retrac.agent.teachers import RULE_BASED, load_teacher
from datagen.retrac.corpus.backends import ResearchCorpus, open_for_research
from datagen.retrac.distill.judge import JUDGE_PROMPTS
from datagen.retrac.tools.toolbox import Toolbox
from datagen.runtime.options import flag, refuse_unused
from datagen.runtime.plugins import Plugin, as_list, is_reference, names_a_module
from datagen_formats.credentials import publishable
from datagen_formats.errors import UsageError
from datagen_formats.manifest import JOURNAL, REPLIES
from datagen_formats.questions import Question


class ServedModel(NamedTuple):
    name: str
    url: str | None
    """None if the model is on the teacher's servers."""


@dataclass(frozen=True, kw_only=True)
class ResearchConfig:
    """All that a worker needs to research questions. It can be pickled, and it holds no key.

    The teacher is the served `model` or the `user_teacher`. With neither, it is the rule-based program.
    """

    model: str | None
    user_teacher: Plugin | None
    corpus: ResearchCorpus
    toolbox: Toolbox
    prompts: Prompts
    server: ServerOptions
    loop: LoopOptions
    judging: JudgeOptions
    live: WikiOptions
    rounds: int
    workers: int | None
    ray: str | None
    independent: bool = False
    """Whether these are one-round runs for a vote, which state their confidence and leave no state."""
    server_context: int | None = None
    """The teacher's context length, once its servers have stated it."""
    dialects: Mapping[tuple[str, str], Dialect] = field(default_factory=dict)
    """What each server accepts, by the model's role and the server's id, once the trial round has settled it."""
    caches: Mapping[str, ReplyCache] = field(default_factory=dict)
    """The reply cache of each model, by its role. `cached_in` sets them."""

    @classmethod
    def take(cls, arguments: Mapping[str, Any]) -> Self:
        """Build and check the config from the arguments of `make_samples`, `research` or `evaluate`."""
        server, loop, live = ServerOptions.take(arguments), LoopOptions.take(arguments), WikiOptions.take(arguments)
        for address in filter(None, (*server.base_url, loop.state_url, loop.extractor_url)):
            api_root(address)
        teacher = arguments.get("teacher")
        is_model = _names_a_model(teacher, server)
        prompts, corpus = (
            PROMPTS.replaced_from(loop.prompts),
            open_for_research(arguments.get("corpus"), live.changed()),
        )
        config = cls(
            model=teacher if is_model else None,
            user_teacher=None if is_model or teacher is None else load_teacher(teacher),
            corpus=corpus,
            toolbox=Toolbox(corpus.backend, loop.page_chars, tools=as_list(arguments.get("tools"))),
            prompts=prompts,
            server=server,
            loop=loop,
            judging=JudgeOptions.take(arguments),
            live=live,
            rounds=arguments["rounds"],
            workers=arguments.get("workers"),
            ray=arguments.get("ray"),
        )
        config._check()
        return config

    @property
    def models(self) -> dict[str, ServedModel]:
        """The served models that take part in a round, by their roles."""
        roles = {
            "teacher": (self.model, None),
            "state": (self.loop.state_model, self.loop.state_url),
            "extractor": (self.loop.extractor, self.loop.extractor_url),
        }
        return {role: ServedModel(name, url) for role, (name, url) in roles.items() if name}

    @property
    def tool_plugins(self) -> list[Plugin]:
        return [tool.plugin for tool in self.toolbox.functions.values()]

    @property
    def plugins(self) -> list[Plugin]:
        """The user's own teacher, back end and tools."""
        return [*filter(None, (self.user_teacher, self.corpus.plugin)), *self.tool_plugins]

    @property
    def teacher_name(self) -> str:
        return self.user_teacher.name if self.user_teacher else public_name(self.model) if self.model else RULE_BASED

    @property
    def is_paid(self) -> bool:
        """Whether turns may cost money and time. Many questions are then researched at once."""
        return bool(self.models or self.user_teacher)

    @property
    def sent_to_workers(self) -> bool:
        """Whether the user has asked for other processes. Without that, the user's own code stays in this one."""
        return bool(self.ray) or (self.workers or 1) > 1

    @property
    def settings(self) -> dict[str, Any]:
        """What decides a round, apart from the corpus and the question. It may be published."""
        loop = self.loop
        teacher = self.user_teacher.name if self.user_teacher else self.model and identity_of(self.model)
        settings = {"teacher": teacher, **self.server.sampling, **self.corpus.settings}
        settings |= loop.changed("max_turns", "max_context", "max_tool_chars", "page_chars", "require_call")
        settings |= loop.changed("state", "state_position")
        settings |= {name: identity_of(model) for name, model in loop.changed("state_model", "extractor").items()}
        settings |= {"own_teacher": True} if self.user_teacher else {}
        settings |= {"tool": [plugin.label for plugin in self.tool_plugins]} if self.tool_plugins else {}
        own = {name: text for name, text in self.prompts.own.items() if name not in JUDGE_PROMPTS}
        return settings | ({"prompts": digest(own)[:12]} if own else {})

    def cached_in(self, out: Path) -> Self:
        """This config, with its models' replies kept in the reply cache of an output folder."""
        caches = {
            role: ReplyCache.of(out, name, self.server.for_helper(url) if url else self.server)
            for role, (name, url) in self.models.items()
        }
        if self.plugins and not self.model:
            # No reply is kept in this cache, but its generation lets `--fresh` run the user's changed code again.
            caches["plugins"] = ReplyCache.of(out, self.teacher_name, self.server)
        return replace(self, caches=caches)

    def replies_about(self, question: Question) -> QuestionReplies:
        """The cached replies about a question, whatever the settings under which they were given."""
        return QuestionReplies(
            next((journal_path(self.caches[role].out / REPLIES, question) for role in self.models), None)
        )

    def journal_in(self, out: Path) -> Path:
        """The folder of this run's journals. Other settings and `--fresh` get other folders, so none is deleted."""
        generations = [cache.generation for cache in self.caches.values()]
        others = (self.corpus.as_input.sha256, self.independent, *(generations if any(generations) else ()))
        # Format 1 named the folder after any key in --extra-body too. Now a new key finds the same journal.
        format_1, current = (
            out.resolve() / JOURNAL / digest((settings, *others))[:12]
            for settings in (self.settings, publishable(self.settings))
        )
        return format_1 if format_1.exists() else current

    def finish(self, replies: int, paid: int) -> None:
        """Call this when the run has succeeded. It used this many replies, of which it paid for `paid`."""
        for cache in self.caches.values():
            cache.finish()
        if names := dict.fromkeys(public_name(model.name) for model in self.models.values()):
            report_reuse(" and ".join(names), replies - paid, paid)

    def _check(self) -> None:
        """Stop if the options cannot do what the user must have meant."""
        server, judge = self.server, self.judging.judge
        for role, (name, url) in self.models.items():
            if not (url or (self.model and (server.base_url or name == self.model))):
                raise UsageError(f"nothing would serve {name}; give {flag(role)}-url")
        if self.ray and self.corpus.rate_limited:
            raise UsageError("a live site must see one rate limit, not one for each node; drop --ray, or use a corpus")
        if server.fresh and not (self.models or self.plugins or judge):
            raise UsageError("--fresh asks a served model again, and this run asks none; drop it")
        if not (self.models or server.base_url or server.sampling or judge):
            usable = {"fresh": None} | ({"concurrency": None} if self.user_teacher else {})
            refuse_unused("where no model is asked", server.changed() | usable)
        if self.model is None:
            if server.base_url and not (judge and not self.judging.judge_url):
                raise UsageError(
                    "--base-url needs the name of the model there; add --teacher MODEL (for eval, --model)"
                )
            if server.sampling:
                who = f"the teacher {self.teacher_name} is not sent sampling options"
                who = who if self.user_teacher else "the rule-based teacher does not sample"
                raise UsageError(f"{who}; name a model, or drop the sampling options")
        elif self.ray and not server.base_url:
            raise UsageError("a cluster cannot reach a vLLM on this machine's loopback; serve it, and give --base-url")
        for plugin in self.plugins if self.sent_to_workers else ():
            plugin.check_picklable()


def _names_a_model(teacher: Any, server: ServerOptions) -> bool:
    """`llama3:latest` looks like `MODULE:NAME`. It is a model if a server is given, or if there is no such module."""
    if not is_reference(teacher):
        return isinstance(teacher, str)
    return ".py:" not in teacher and (bool(server.base_url) or not names_a_module(teacher))
