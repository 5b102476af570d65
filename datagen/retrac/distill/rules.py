"""From the filter options to the rules that they turn on."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from datagen.llm.identity import public_name
from datagen.retrac.agent.options import FilterOptions
from datagen.runtime.extras import require
from datagen_filters import samples as rules
from datagen_filters.runner import Rule
from datagen_formats.errors import DatagenError
from datagen_formats.samples import Sample


def default_rules(min_turns: int) -> list[Rule[Sample]]:
    too_few_turns = partial(rules.too_few_turns, minimum=min_turns)
    return [rules.invalid_tool_call, rules.no_final_answer, too_few_turns, rules.no_state]


def chosen_rules(options: FilterOptions) -> list[Rule[Sample]]:
    chosen = [*default_rules(options.min_turns), rules.malformed]
    if options.correct_only:
        chosen.append(rules.not_correct)
    if options.sound_state:
        chosen.append(rules.unsound_state)
    if options.tokenizer and options.max_sample_tokens:
        count = _token_counter(options.tokenizer)
        chosen.append(partial(rules.too_many_tokens, count=count, maximum=options.max_sample_tokens))
    if options.drop_duplicates:
        chosen.append(partial(rules.duplicate, seen=set()))
    return chosen


def filter_settings(options: FilterOptions) -> dict[str, Any]:
    """The options as a manifest shows them."""
    settings = {"min_turns": options.min_turns, **options.changed()}
    return settings | ({"tokenizer": public_name(options.tokenizer)} if options.tokenizer else {})


def _token_counter(name: str | Path) -> Callable[[Sample], int]:
    require("train", "--tokenizer")
    from transformers import AutoTokenizer

    from datagen.llm import chat_template

    try:
        tokenizer = AutoTokenizer.from_pretrained(name)
        chat_template.set_tool_template(tokenizer, str(name))
    except (OSError, ValueError, DatagenError) as error:
        # The trainer's own advice, after the semicolon, is about its flags.
        cause = re.split("[\n;]", str(error).strip())[0]
        raise DatagenError(
            f"--tokenizer {name} cannot be used ({cause}); "
            "give the Hub id or the folder of a model whose chat template writes tool calls"
        ) from None

    def count(sample: Sample) -> int:
        """The longest sequence that `datagen train` would make of the sample."""
        try:
            texts = [each.text for each in chat_template.transcripts(tokenizer, sample.messages, sample.tools)]
        except chat_template.ChatTemplateError as error:
            raise DatagenError(
                f"on {sample.id}, the chat template of {name} {error}; use another --tokenizer"
            ) from None
        return len(tokenizer(max(texts, key=len, default=""), add_special_tokens=False, verbose=False)["input_ids"])

    return count
