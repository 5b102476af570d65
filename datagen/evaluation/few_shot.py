"""The few-shot prompt for a model that was not trained on traces: the puzzle's rules and one solved example."""

from itertools import islice
from typing import Any

from datagen.lintree.puzzles.problem import Problem
from datagen.train.rows import SplitRows

_CANDIDATES = 64
_LINES = {
    "explicit": (
        "EXPAND sid=0 STATE",
        "EXPAND sid=PARENT ACT ACTION -> sid=CHILD STATE",
        " PARENT is the number of that earlier state, and new states are numbered 1, 2, 3 and so on.",
    ),
    "implicit": ("EXPAND STATE", "EXPAND ACT ACTION -> STATE", ""),
}
_RULES = """\
{about}

Search for a solution, in as few steps as you can, and write the search down, one line for each step.
- The first line is `{root}`, with the start state.
- Each step is `{step}`: a legal action from any earlier state, and the state that it gives.{numbers}
- A line `BLOCKED ACT ...` notes a move that the newest state does not allow. You may leave such lines out.
- Once a step gives a goal state, write `GOAL_REACHED`.
- The last line is `PLAN`, followed by the actions that lead from the start to the goal.
Write these lines and nothing else.

"""


class FewShotPrompt:
    """Holds solved examples from a dataset, and puts one of the same puzzle ahead of each problem."""

    def __init__(self, source: SplitRows) -> None:
        self._format, dataset = source.config, source.dataset
        # The examples come from the other splits if there are any, so that none is a problem being scored.
        splits = [split for split in dataset.splits(source.config) if split != source.split] or [source.split]
        rows = (row for split in splits for row in islice(dataset.rows(source.config, split), _CANDIDATES))
        self._examples: list[dict[str, Any]] = sorted(rows, key=lambda row: len(row["completion"]))

    def around(self, prompt: str) -> str:
        """Return the rules, an example and then `prompt`."""
        puzzle = Problem.parse(prompt).puzzle
        root, step, numbers = _LINES[self._format]
        rules = _RULES.format(about=puzzle.about, root=root, step=step, numbers=numbers)
        others = [row for row in self._examples if row["domain"] == puzzle.name and row["prompt"] != prompt]
        # The example is a quarter of the way up by length, since the shortest may be too short to show a step.
        example = "".join(
            f"An example:\n\n{row['prompt']}{row['completion']}\n\n" for row in others[len(others) // 4 :][:1]
        )
        return f"{rules}{example}Now this problem:\n\n{prompt}"
