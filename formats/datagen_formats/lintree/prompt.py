"""A prompt's lines as text, for display. The puzzles read the same lines exactly, in their kernels."""

import re


def parse_prompt(prompt: str) -> dict[str, str]:
    """`Domain`, `Start`, `Goal` and the other lines of the last problem in the prompt."""
    problem = prompt[max(0, prompt.rfind("Domain: ")) :]
    return {name: value.strip() for name, value in re.findall(r"^[ \t]*(\w+):(.*)$", problem, re.MULTILINE)}


def cells(text: str) -> list[tuple[int, int]]:
    """Every `(row,column)` in the text."""
    return [(int(row), int(column)) for row, column in re.findall(r"\(([0-9]{1,9}),([0-9]{1,9})\)", text)]
