"""Lists and mappings that were written into a cell of text, by `json`, Python, pandas, numpy or `datasets`."""

import ast
import json
import re
import warnings
from typing import Any

MAX_DEPTH = 40
"""How deep the lists and objects of a row may nest. Arrow and Parquet cannot store much more."""

_TOKEN = re.compile(
    r"""
      (?P<ignored> \s+ | ,\s*dtype=[^,)]+ | ,\s*shape=\([\d,\s]*\) )
    | (?P<abbreviation> \.\.\. )
    | (?P<opening> [\[{(] | (?:array|list|np\.\w+)\( )
    | (?P<closing> [\]})] )
    | (?P<separator> [,:] )
    | (?P<missing> nan | NaN | <NA> | null )
    | (?P<value> '(?:[^'\\]|\\.)*+' | "(?:[^"\\]|\\.)*+" | [\w.+-]+ )
    | (?P<other> . )
    """,
    re.VERBOSE | re.DOTALL,
)
_START = re.compile(r"""\s*(?:[\[{]|\(['"]|array\()""")


class AbbreviatedListError(ValueError):
    """numpy wrote `...` in place of most of a long list, so the file does not hold the items."""


def holds_collection(cell: str) -> bool:
    """Whether the cell begins as a written list, tuple or mapping does."""
    return _START.match(cell) is not None


def parse_collection(cell: str) -> Any:
    """The list or mapping that a cell spells out. Tuples and sets become lists.

    Raises `ValueError`, with a message that says how to fix the cell, if it spells out neither.

    >>> parse_collection("['Poets' 'People']")
    ['Poets', 'People']
    """
    if nests_too_deep(value := _parse(cell)):
        raise ValueError(f"{cell[:60]!r} is nested more than {MAX_DEPTH} deep; flatten it")
    return value


def nests_too_deep(value: Any) -> bool:
    """Whether decoded JSON has more than `MAX_DEPTH` levels of lists and objects."""
    level: list[Any] = [[value]]
    for _ in range(MAX_DEPTH + 1):
        level = [
            item
            for holder in level
            for item in (holder.values() if type(holder) is dict else holder)
            if type(item) is dict or type(item) is list
        ]
        if not level:
            return False
    return True


def _parse(cell: str) -> Any:
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        source = _as_python(cell)
    try:
        # A backslash that escapes nothing stands for itself, and is no reason to warn the user.
        with warnings.catch_warnings(action="ignore"):
            return _with_lists(ast.literal_eval(source))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise ValueError(f'{cell[:60]!r} is not a list; write it as ["a", "b"]') from None


def _as_python(cell: str) -> str:
    """Add the commas that numpy leaves out. Without them, Python would read two strings as one."""
    pieces, after_value = [], False
    for token in _TOKEN.finditer(cell):
        kind = token.lastgroup
        if kind == "abbreviation":
            raise AbbreviatedListError(
                f"the list {cell[:40]!r} was cut short with `...` when it was written, as numpy does above 1,000 "
                "items; save the table again as Parquet or JSONL"
            )
        if kind != "ignored":
            if after_value and kind not in ("closing", "separator"):
                pieces.append(",")
            pieces.append("None" if kind == "missing" else token[0][-1] if kind == "opening" else token[0])
            after_value = kind in ("value", "missing", "closing")
    return "".join(pieces)


def _with_lists(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_lists(item) for key, item in value.items()}
    if isinstance(value, set):
        value = sorted(value, key=str)
    return list(map(_with_lists, value)) if isinstance(value, list | tuple) else value
