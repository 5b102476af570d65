"""The groups of options of the commands that research questions."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from datagen.runtime.options import Options, at_least, flag
from datagen.runtime.plugins import as_list
from datagen_formats.errors import UsageError


@dataclass(frozen=True, kw_only=True)
class WikiOptions(Options):
    """How to reach a back end that is not on disk: live Wikipedia, a retriever or the web."""

    language: Annotated[str, "With --corpus wikipedia or web: the language code."] = "en"
    contact: Annotated[str | None, "With --corpus wikipedia or web: your email or URL, for the User-Agent."] = None
    api_url: Annotated[str | None, "With --corpus wikipedia: the api.php of another MediaWiki."] = None
    rate: Annotated[float, "With --corpus wikipedia or web: requests a second to its search."] = 2.0
    keep_urls: Annotated[bool, "With --api-url: show the wiki's own host in rows, not wiki.example."] = False
    search_url: Annotated[str | None, "A /retrieve server to search with; with --corpus web, a SearXNG."] = None
    allow_host: Annotated[Sequence[str], "With --corpus web: a private host that may be visited. May repeat."] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "allow_host", tuple(as_list(self.allow_host)))


@dataclass(frozen=True, kw_only=True)
class LoopOptions(Options):
    """The limits of a round, its prompts, and the models that help the teacher."""

    max_turns: Annotated[int, "The most assistant turns in a round."] = 64
    max_context: Annotated[int, "The most tokens in a round, state included; never more than the server's."] = 65_536
    max_tool_chars: Annotated[int, "The most characters in one tool result."] = 20_000
    page_chars: Annotated[int, "The most characters that `visit` shows of a page at a time."] = 4000
    state: Annotated[Literal["base", "full"], "The state's sections: 0 to 4, or 0 to 7."] = "full"
    state_position: Annotated[Literal["before", "after"], "Where the state stands beside the question."] = "before"
    require_call: Annotated[bool, "Make each round begin with a tool call, for a teacher that answers from memory."] = (
        False
    )
    state_model: Annotated[str | None, "Another model to write the states."] = None
    state_url: Annotated[str | None, "Its server, if not the teacher's. The key is read from STATE_API_KEY."] = None
    extractor: Annotated[str | None, "A model that reads each visited page for the teacher."] = None
    extractor_url: Annotated[
        str | None, "Its server, if not the teacher's. The key is read from EXTRACTOR_API_KEY."
    ] = None
    prompts: Annotated[str | Path | None, "A folder of prompt files that replace the built-in ones by name."] = None

    def __post_init__(self) -> None:
        at_least(1, max_turns=self.max_turns)
        at_least(500, max_context=self.max_context, max_tool_chars=self.max_tool_chars)
        if "page_chars" in self.changed() and self.page_chars > self.max_tool_chars:
            raise UsageError(f"a page of {self.page_chars:,} characters would be cut short; raise --max-tool-chars")
        for name, allowed in (("state", ("base", "full")), ("state_position", ("before", "after"))):
            if getattr(self, name) not in allowed:
                raise UsageError(f"{flag(name)} {getattr(self, name)} is unknown; use {' or '.join(allowed)}")
        _needs(self, state_url="state_model", extractor_url="extractor")


@dataclass(frozen=True, kw_only=True)
class JudgeOptions(Options):
    """How answers are labelled."""

    judge: Annotated[str | None, "A model that labels the answers that do not match the gold one."] = None
    judge_url: Annotated[str | None, "Its server, if not the teacher's. The key is read from JUDGE_API_KEY."] = None
    judge_branches: Annotated[bool, "Also ask the judge if each failed round left a planned branch untried."] = False

    def __post_init__(self) -> None:
        _needs(self, judge_url="judge", judge_branches="judge")


@dataclass(frozen=True, kw_only=True)
class FilterOptions(Options):
    """Which of the built-in filters are on."""

    min_turns: Annotated[int, "Drop rounds with fewer assistant turns."] = 15
    correct_only: Annotated[bool, "Drop rounds whose answer is not known to be right, or searches that failed."] = False
    sound_state: Annotated[bool, "Drop rounds whose state lacks a section or cites a URL that was never seen."] = False
    grounded_only: Annotated[bool, "Drop rounds whose answer no tool result has shown so far."] = False
    keep_open: Annotated[bool, "Keep rounds that ran out of turns, name no answer and leave a sound state."] = False
    tokenizer: Annotated[str | Path | None, "The student's tokenizer, as a Hub id or a folder."] = None
    max_sample_tokens: Annotated[int | None, "Drop rounds or traces that are longer under that tokenizer."] = None
    drop_duplicates: Annotated[bool, "Drop rounds with the question, calls and answer of one that was kept."] = False

    def __post_init__(self) -> None:
        at_least(0, min_turns=self.min_turns)
        at_least(1, max_sample_tokens=self.max_sample_tokens)
        _needs(self, tokenizer="max_sample_tokens", max_sample_tokens="tokenizer")


@dataclass(frozen=True, kw_only=True)
class CostOptions(Options):
    """What a run may spend, and what that costs."""

    max_total_tokens: Annotated[int | None, "Stop once the folder's rounds have taken this many tokens."] = None
    input_price: Annotated[float | None, "The price of a million prompt tokens, for the projection."] = None
    cached_price: Annotated[float | None, "The price of a million cached prompt tokens; by default, the same."] = None
    output_price: Annotated[float | None, "The price of a million completion tokens."] = None

    def __post_init__(self) -> None:
        at_least(1, max_total_tokens=self.max_total_tokens)
        at_least(0, input_price=self.input_price, cached_price=self.cached_price, output_price=self.output_price)
        _needs(self, input_price="output_price", output_price="input_price", cached_price="input_price")


def _needs(options: Options, **needed: str) -> None:
    """Refuse an option that is given without the other one that it depends on."""
    given = options.changed()
    for name, other in needed.items():
        if name in given and other not in given:
            raise UsageError(f"{flag(name)} does nothing alone; add {flag(other)}")
