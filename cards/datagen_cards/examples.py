"""One real row, as a card shows it."""

from collections.abc import Mapping
from typing import Any

from datagen_cards.kinds import kind_of_config
from datagen_cards.reading import is_conversation, text_of
from datagen_cards.rows import Rows
from datagen_formats.reader import Dataset

_CANDIDATES = 25
_LINES, _CHARACTERS = 24, 1600


def example(dataset: Dataset) -> tuple[str, str]:
    """The id and the text of a short row from the start of the dataset. Long texts are cut, and say so."""
    rows = [row.values for row in Rows.of(dataset).take(range(_CANDIDATES))]
    # Of search traces, the example is one of the shorter, so that little of it has to be cut.
    row = sorted(rows, key=lambda row: row.get("expansions") or 0)[len(rows) // 4 if "expansions" in rows[0] else 0]
    if is_conversation(row):
        shown = [turn for turn in row.get("messages") or row["conversations"] if turn.get("role") != "system"]
        parts = [_turn(turn, _LINES if turn is shown[-1] else 8) for turn in shown]
        if len(parts) > 6:
            parts[3:-3] = [f"[… {len(parts) - 6} more messages]"]
    else:
        names = list(filter(row.get, kind_of_config(dataset.manifest, dataset.default_config).example_columns))
        parts = [f"[{name}]\n{_cut(text_of(row[name]), _LINES)}" for name in names or list(row)[:12]]
    return str(row.get("id") or row.get("title") or 0), "\n\n".join(parts)


def _turn(turn: Mapping[str, Any], lines: int) -> str:
    calls = [f"{call['function']['name']}({call['function']['arguments']})" for call in turn.get("tool_calls") or ()]
    texts = [turn.get("reasoning_content"), turn.get("content"), turn.get("value"), *calls]
    return f"[{turn.get('role') or turn.get('from')}]\n" + "\n".join(_cut(str(text), lines) for text in texts if text)


def _cut(text: str, most_lines: int) -> str:
    lines, room = text.strip().split("\n"), _CHARACTERS * most_lines // _LINES
    if len(lines) > most_lines:
        lines[most_lines - 4 : -3] = [f"[… {len(lines) - most_lines + 1} more lines]"]
    text = "\n".join(lines)
    return text if len(text) <= room else f"{text[: room * 3 // 4]} […] {text[-room // 4 :]}"
