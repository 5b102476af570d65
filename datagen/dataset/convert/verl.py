"""`convert --to verl`: questions and puzzles as rows for verl's RL trainer, and the function that scores those rows."""

import json
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from datagen.dataset.convert.converters import Columns, ConvertedColumns, Converter
from datagen.dataset.convert.files import InputFile
from datagen.dataset.validate.findings import Finding
from datagen.llm.identity import digest
from datagen.retrac.corpus.descriptions import ENCYCLOPEDIA
from datagen.retrac.grading.gold import ANSWER_COLUMNS, column_key
from datagen.retrac.questions.files import question_in
from datagen.retrac.rl.environment import research_prompt
from datagen.retrac.rl.reward import answer_reward
from datagen.runtime.options import refuse_unused
from datagen_formats.errors import DatagenError, UsageError
from datagen_formats.schemas import column

RESEARCH, PUZZLES = "datagen/research", "datagen/lintree"

# Both kinds of row have this one schema, because verl joins its files into one dataset.
SCHEMA = pa.schema(
    [
        column("data_source", pa.string(), f"`{RESEARCH}` or `{PUZZLES}`, which decides the reward."),
        column(
            "prompt",
            pa.list_(pa.struct([("role", pa.string()), ("content", pa.string())])),
            "The messages that open a rollout.",
        ),
        column(
            "reward_model",
            pa.struct([("style", pa.string()), ("ground_truth", pa.string())]),
            "`ground_truth` is the right answers as a JSON list, or the puzzle that a trace is replayed against.",
        ),
        column(
            "extra_info",
            pa.struct([("index", pa.int64()), ("id", pa.string())]),
            "The id of the question or the problem, and a hash of that id as `index`.",
        ),
        column("agent_name", pa.string(), "The loop that verl runs: `tool_agent` for a question."),
    ]
)

_Converted = dict[str, Any] | tuple[str, str]
"""A row for verl, or the code and the message of a refusal."""


def compute_score(data_source: str, solution_str: str, ground_truth: str, extra_info: Any = None, **_: Any) -> float:
    """Score one rollout for verl: by `answer_reward` for a question, and by the LinTree `reward` for a puzzle.

    verl finds this function with `reward.custom_reward_function.path=pkg://datagen`.

    Args:
        data_source: The row's `data_source`, as `convert(..., to="verl")` wrote it.
        solution_str: The decoded rollout, with any results of tools in it.
        ground_truth: The row's `reward_model.ground_truth`.
        extra_info: This is ignored.

    Example:
        >>> compute_score("datagen/research", "<answer>Nile</answer>", '["Nile"]')
        1.0
    """
    if data_source == RESEARCH:
        return answer_reward([solution_str], answer=[ground_truth])[0]
    if data_source == PUZZLES:
        from datagen.lintree.traces.rewards import reward

        return reward([ground_truth], [solution_str])[0]
    raise UsageError(f"datagen scores {RESEARCH} and {PUZZLES}, not {data_source}; use `datagen convert --to verl`")


def verl_converter(names: Sequence[str], place: str, collection: str) -> Converter:
    """The converter for rows with these columns. None of them passes through, since verl would batch it as well."""
    if "messages" in names:
        raise UsageError(f"{place} holds conversations, and verl takes their questions; add --config questions")
    is_puzzle = "prompt" in names and ("completion" in names or {*map(column_key, names)}.isdisjoint(ANSWER_COLUMNS))
    if is_puzzle and collection != ENCYCLOPEDIA.collection:
        refuse_unused("on traces", {"collection": collection})
    reads = ("id", "prompt") if is_puzzle else tuple(name for name in names if name != "tree")

    def apply(columns: Columns) -> ConvertedColumns:
        cells = (values if isinstance(values, list) else values.to_pylist() for values in columns.values())
        rows = [dict(zip(columns, values, strict=True)) for values in zip(*cells, strict=True)]
        converted = _puzzle_rows(rows) if is_puzzle else [_question_row(row, collection) for row in rows]
        refused = {at: Finding(at, None, *each) for at, each in enumerate(converted) if isinstance(each, tuple)}
        batch = pa.RecordBatch.from_pylist([each if isinstance(each, dict) else {} for each in converted], SCHEMA)
        return ConvertedColumns(batch.columns, refused)

    return Converter(reads, tuple(names), list(SCHEMA), apply)


def mark_repeats(files: Sequence[InputFile]) -> None:
    """Mark each row that would repeat an earlier one of its split, as the samples of one problem do.

    verl makes its own rollouts, so a repeated prompt would only weigh more than the others. The files are read here in
    order, before they are converted side by side.
    """
    seen: set[tuple[str, int]] = set()
    for file in files:
        file.repeats = repeats = set[int]()
        changes = (file.converter.apply(file.columns_read(block)) for block in file.blocks())
        batches = (pa.RecordBatch.from_arrays(change.arrays, schema=SCHEMA) for change in changes)
        rows = (row for batch in batches for row in batch.select(["prompt", "reward_model"]).to_pylist())
        for at, row in enumerate(rows):
            if (key := (file.split, hash(str(row)))) in seen:
                repeats.add(at)
            seen.add(key)


def _question_row(row: dict[str, Any], collection: str) -> _Converted:
    try:
        question = question_in(row)
    except DatagenError as error:
        return "no_question", str(error).partition(";")[0]
    if not question.answers or row.get("answerable") is False:
        return "no_answer", "it has no gold answer to score against"
    gold = json.dumps(question.answers, ensure_ascii=False)
    return _row(RESEARCH, question.id, research_prompt(question.question, collection=collection), gold, "tool_agent")


def _puzzle_rows(rows: list[dict[str, Any]]) -> list[_Converted]:
    """A prompt that holds no problem is refused here, since the reward would stop the training at it."""
    from datagen.lintree.traces.texts import text_in
    from datagen.lintree.traces.verdicts import verify_many

    prompts = [text_in(row["prompt"] or "") for row in rows]
    converted: list[_Converted] = []
    for row, prompt, verdict in zip(rows, prompts, verify_many(prompts, [""] * len(rows)), strict=True):
        if verdict.fault and verdict.fault.code == "bad_prompt":
            converted.append((verdict.fault.code, verdict.fault.message))
        else:
            id = digest(prompt)[:16] if row.get("id") is None else str(row["id"])
            converted.append(_row(PUZZLES, id, [{"role": "user", "content": prompt}], prompt, "single_turn_agent"))
    return converted


def _row(source: str, id: str, prompt: list[dict[str, str]], ground_truth: str, agent: str) -> dict[str, Any]:
    return {
        "data_source": source,
        "prompt": prompt,
        "reward_model": {"style": "rule", "ground_truth": ground_truth},
        # verl tells rows apart by `index` in its logs. Unlike a position, a hash stays distinct across files.
        "extra_info": {"index": int(digest(id)[:12], 16), "id": id},
        "agent_name": agent,
    }
