"""Splits a prompt into its labelled lines, for display. The puzzles have their own strict readers of the same lines."""

import re


def parse_prompt(prompt: str) -> dict[str, str]:
    """Map `Domain`, `Start`, `Goal` and the other labels of the prompt's last problem to the rest of their lines."""
    problem = prompt[max(0, prompt.rfind("Domain: ")) :]
    return {name: value.strip() for name, value in re.findall(r"^[ \t]*(\w+):(.*)$", problem, re.MULTILINE)}


def cells(text: str) -> list[tuple[int, int]]:
    """Return every `(row,column)` in the text."""
    return [(int(row), int(column)) for row, column in re.findall(r"\(([0-9]{1,9}),([0-9]{1,9})\)", text)]
