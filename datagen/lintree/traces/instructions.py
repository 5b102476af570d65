"""The rules of a puzzle and of the trace format in words, for a model that has to be told them."""

from functools import cache

from datagen.lintree.puzzles.puzzle import Puzzle

_LINES = {
    "explicit": (
        "EXPAND sid=0 STATE",
        "EXPAND sid=PARENT ACT ACTION -> sid=CHILD STATE",
        " PARENT is the number of that earlier state, and new states are numbered 1, 2, 3 and so on.",
    ),
    "implicit": ("EXPAND STATE", "EXPAND ACT ACTION -> STATE", ""),
}
_SEARCH = """\
Search for a solution, in as few steps as you can, and write the search down, one line for each step.
- The first line is `{root}`, with the start state.
- Each step is `{step}`: a legal action from any earlier state, and the state that it gives.{numbers}
- A line `BLOCKED ACT ...` notes a move that the newest state does not allow. You may leave such lines out.
- Once a step gives a goal state, write `GOAL_REACHED`.
- The last line is `PLAN`, followed by the actions that lead from the start to the goal.
"""
_PLAN_ALONE = "Answer with one line: `PLAN`, followed by the actions that lead from the start to the goal.\n"
_GIVING_UP = "If you find no solution, the last line is `NO_PLAN` instead.\n"
_NOTHING_ELSE = "Write these lines and nothing else.\n"
_THINKING = "Write the search between <think> and </think>, and the last line after it.\n"


@cache
def rules_for(puzzle: Puzzle, format: str, in_think_tags: bool = False, may_give_up: bool = False) -> str:
    """Return the text that goes before a problem. `format` is `explicit`, `implicit` or `plan`."""
    task, closing = _PLAN_ALONE, ""
    if format in _LINES:
        root, step, numbers = _LINES[format]
        task = _SEARCH.format(root=root, step=step, numbers=numbers)
        closing = _THINKING if in_think_tags else _NOTHING_ELSE
    return f"{puzzle.about}\n\n{task}{_GIVING_UP * may_give_up}{closing}\n".lstrip()


def in_think_tags(completion: str) -> str:
    """Put all lines but the last into think tags, laid out as the chat templates of reasoning models do it."""
    if "</think>" in completion:
        return completion
    search, _, answer = completion.strip().rpartition("\n")
    return f"<think>\n{search}\n</think>\n\n{answer}"
