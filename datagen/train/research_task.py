"""What GRPO on questions trains on: the questions, and the environment that they are researched in."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from datagen.llm.identity import digest
from datagen.retrac.agent.options import WikiOptions
from datagen.retrac.corpus.backends import open_for_research
from datagen.retrac.distill.question_set import check_corpus, load_questions, require_answers
from datagen.retrac.rl.environment import ResearchEnv, opening_messages
from datagen.retrac.rl.reward import best_constant_guess
from datagen.runtime.terminal import log
from datagen.train.options import TrainOptions
from datagen_formats.errors import UsageError
from datagen_formats.manifest import Input
from datagen_formats.questions import QUESTIONS

# If one answer is right for this share of the questions, guessing it competes with research early in a run.
_GUESSABLE_SHARE = 0.2


@dataclass(frozen=True)
class ResearchTask:
    """The rows for TRL, and all else about them that decides a run's weights."""

    rows: list[dict[str, Any]]
    """Each has the `id` of a question, its opening messages as `prompt`, and every right answer as `answer`."""
    environment: ResearchEnv
    split: str
    as_input: Input
    settings: dict[str, Any]
    config: str = QUESTIONS

    @property
    def guessing(self) -> str:
        """A sentence on what a policy can earn without reading the question."""
        answer, count = best_constant_guess(row["answer"] for row in self.rows)
        return f"always answering {answer!r} would earn a reward of {count / len(self.rows):.3f}"


def load_research_task(path: Path, options: TrainOptions, arguments: Mapping[str, Any]) -> ResearchTask:
    """Read the questions of a folder or a table, and open their corpus. `arguments` are those of `train_model`."""
    # A table has no splits of its own.
    split = arguments["split"] or ("train" if path.is_dir() else "all")
    corpus = open_for_research(arguments["corpus"], WikiOptions.take(arguments).changed())
    if corpus.rate_limited and os.environ.get("WORLD_SIZE", "1") != "1":
        raise UsageError("a live site must see one rate limit, not one for each process; use a corpus or --search-url")
    asked = load_questions(
        path,
        options.limit,
        None if split == "all" else split,
        answer_column=arguments["answer_column"],
        articles=corpus.articles,
    )
    check_corpus(asked, corpus)
    environment = ResearchEnv(
        corpus.plugin.value if corpus.plugin else corpus.backend,
        tools=arguments["tools"],
        prompts=options.prompts,
        max_tool_chars=options.max_tool_chars,
        page_chars=options.page_chars,
    )
    rows: list[dict[str, Any]] = [
        {
            "id": each.id,
            "prompt": opening_messages(each.question, environment.collection, environment.prompts),
            "answer": list(each.answers),
        }
        for each in require_answers(asked)
    ]
    settings: dict[str, Any] = {"corpus": f"{corpus.as_input.name}@{corpus.as_input.sha256[:8]}"}
    settings |= corpus.settings | {"tool": [each["function"]["name"] for each in environment.declarations]}
    settings |= {"prompts": digest(dict(environment.prompts.own))[:8]} if options.prompts else {}
    assert asked.input is not None
    task = ResearchTask(rows, environment, split, asked.input, settings)
    if best_constant_guess(row["answer"] for row in rows)[1] > max(1, _GUESSABLE_SHARE * len(rows)):
        log.warning("warning: %s, so the policy may learn to guess; use questions with varied answers", task.guessing)
    return task
