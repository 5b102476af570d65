"""Chooses the filters of a run: the built-in ones that its options turn on, and then the user's own."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from datagen.llm.identity import public_name
from datagen.retrac.agent.flatten import with_checks
from datagen.retrac.agent.options import FilterOptions
from datagen.runtime.options import require
from datagen.runtime.plugins import Plugin, load_filters
from datagen_filters import samples as built_in
from datagen_filters.runner import Reason, Rule, first_reason
from datagen_formats.errors import DatagenError
from datagen_formats.samples import Sample
from datagen_formats.state import StateKind

FilterSource = Rule[Sample] | str
"""A function from a sample to a reason or None, or `FILE.py:NAME` or `MODULE:NAME` for one."""


class SampleFilters:
    """The filters of one run, in order. Each sees a sample once at most.

    The `early` filters run as soon as a question is finished, and give the live yield. The `late` ones run when the
    samples are written: those from the first that may read a judge's label, and the search for duplicates.
    """

    def __init__(self, options: FilterOptions, own: Sequence[FilterSource] | None, has_judge: bool) -> None:
        self.options = options
        self.plugins = load_filters(own)
        too_few_turns = partial(built_in.too_few_turns, minimum=options.min_turns)
        no_final_answer = partial(built_in.no_final_answer, keep_open=options.keep_open)
        rules: list[Rule[Sample]] = [built_in.invalid_tool_call, no_final_answer, too_few_turns]
        rules += [built_in.no_state, built_in.malformed]
        # These two name the cause of whatever else is wrong with a round, so they go first.
        rules[:0] = [built_in.refused, built_in.history_cut]
        if options.correct_only:
            rules.append(built_in.not_correct)
        if options.grounded_only:
            rules.append(built_in.ungrounded_answer)
        if options.sound_state:
            rules.append(built_in.unsound_state)
        if options.tokenizer and options.max_sample_tokens:
            # A wrong tokenizer should come out before any work is done.
            _load_tokenizer.cache_clear()
            _load_tokenizer(options.tokenizer)
            count = partial(_count_tokens, options.tokenizer)
            rules.append(partial(built_in.too_many_tokens, count=count, maximum=options.max_sample_tokens))
        rules += map(_UserFilter, self.plugins)
        reads_labels = (rule is built_in.not_correct or isinstance(rule, _UserFilter) for rule in rules)
        first_late = next((place for place, reads in enumerate(reads_labels) if reads and has_judge), len(rules))
        self.early, self.late = rules[:first_late], rules[first_late:]
        if has_judge:
            # The judge's service may refuse a round that the teacher's did not.
            self.late.insert(0, built_in.refused)
        if options.drop_duplicates:
            self.late.append(partial(built_in.duplicate, seen=set()))

    @property
    def settings(self) -> dict[str, Any]:
        """The filters as a manifest and a card's command show them."""
        settings = {"min_turns": self.options.min_turns, **self.options.changed()}
        settings |= {"tokenizer": public_name(self.options.tokenizer)} if self.options.tokenizer else {}
        return settings | ({"filter": [plugin.label for plugin in self.plugins]} if self.plugins else {})

    def run_early(self, samples: Iterable[Sample], state: StateKind) -> list[Reason | None]:
        """What the early filters say of each of one question's samples."""
        # The checks across rounds take longer than the default filters, which do not read them.
        needs_checks = self.options.changed("sound_state", "grounded_only", "keep_open") or self.plugins
        checked = with_checks(samples, state) if needs_checks else samples
        return [first_reason(self.early, sample) for sample in checked]


@dataclass(frozen=True)
class _UserFilter:
    plugin: Plugin

    def __call__(self, sample: Sample) -> Reason | None:
        return self.plugin.reason_to_drop(sample, sample.id)


@lru_cache(1)
def _load_tokenizer(name: str | Path) -> Any:
    require("train", "--tokenizer")
    from transformers import AutoTokenizer

    from datagen.llm import chat_template

    try:
        tokenizer = AutoTokenizer.from_pretrained(name)
        chat_template.set_template(tokenizer, str(name))
    except (OSError, ValueError, DatagenError) as error:
        # The trainer's own advice, after the semicolon, is about its flags.
        cause = re.split("[\n;]", str(error).strip())[0]
        raise DatagenError(
            f"--tokenizer {name} cannot be used ({cause}); "
            "give the Hub id or the folder of a model whose chat template writes tool calls"
        ) from None

    return tokenizer


def _count_tokens(name: str | Path, sample: Sample) -> int:
    """The length of the longest sequence that `datagen train` would make of the sample."""
    from datagen.llm import chat_template

    tokenizer = _load_tokenizer(name)
    try:
        texts = [each.text for each in chat_template.transcripts(tokenizer, sample.messages, sample.tools)]
    except chat_template.ChatTemplateError as error:
        raise DatagenError(f"on {sample.id}, the chat template of {name} {error}; use another --tokenizer") from None
    return len(tokenizer(max(texts, key=len, default=""), add_special_tokens=False, verbose=False)["input_ids"])
