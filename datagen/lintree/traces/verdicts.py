"""`verify`, which replays traces and says in words what is wrong with them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat

from datagen.lintree.puzzles.problem import NO_DOMAIN, Problem, State
from datagen.lintree.puzzles.registry import PUZZLES
from datagen.lintree.traces.replay import ReplayResult, replay
from datagen.lintree.traces.texts import Text, given_text, in_batches
from datagen.runtime.options import at_least
from datagen_formats.errors import UsageError
from datagen_formats.lintree.faults import Fault, FaultCode, expected_structure, fault_at, quoted
from datagen_formats.ragged import Ragged, text_of

_LISTED_ACTIONS = 12


@dataclass(frozen=True)
class Verdict:
    """What replay found out about one trace. `ok` is true if it has no fault."""

    valid: bool
    """Whether every line follows the rules, and the search ends at its first goal."""
    correct: bool | None
    """Whether the plan leads from the start to the goal. It is None if no prompt was given."""
    reached_goal: bool
    """Whether the search reached a goal before any fault."""
    expansions: int
    format: str
    parents: tuple[int, ...]
    """The parent's sid for each node that comes before the first fault, not counting the root."""
    fault: Fault | None

    @property
    def ok(self) -> bool:
        return self.fault is None

    @property
    def gave_up(self) -> bool:
        """Whether every line follows the rules, but the search reaches no goal and says so with `NO_PLAN`."""
        return self.fault is not None and self.fault.code == "no_plan"


def verify(prompt: Text | None, completion: Text, max_expansions: int | None = None) -> Verdict:
    """Replay one trace, in either format, against its puzzle's rules.

    Args:
        prompt: The problem, as text or chat messages. With None, only the structure of the trace is checked.
        completion: The trace and its plan, as text or chat messages.
        max_expansions: A trace with more expansions than this has the fault `over_budget`.

    Example:
        verdict = datagen.verify(row["prompt"], row["completion"])
        print(verdict.ok or verdict.fault.message)
    """
    return verify_many(None if prompt is None else [prompt], [completion], max_expansions)[0]


def verify_many(
    prompts: Sequence[Text] | None, completions: Sequence[Text], max_expansions: int | None = None
) -> list[Verdict]:
    """Replay many traces, which is much quicker than calling `verify` on each. Puzzles and formats may be mixed.

    Args:
        prompts: The problems, as text or chat messages. With None, only the structure of the traces is checked.
        completions: One trace for each prompt.
        max_expansions: A trace with more expansions than this has the fault `over_budget`.

    Example:
        solved = sum(verdict.ok for verdict in datagen.verify_many(prompts, completions))
    """
    return [
        verdict for batch in replay_in_batches(prompts, completions, max_expansions) for verdict in _verdicts(*batch)
    ]


def _verdicts(replayed: ReplayResult, prompt_rows: Ragged | None, texts: Ragged) -> list[Verdict]:
    parents, offsets = replayed.parents.data[: replayed.parents.offsets[-1]].tolist(), replayed.parents.offsets.tolist()
    fields = replayed.verdicts[["valid", "correct", "reached_goal", "expansions", "explicit", "code"]].tolist()
    return [
        Verdict(
            valid,
            correct if prompt_rows else None,
            reached_goal,
            expansions,
            "explicit" if explicit else "implicit",
            tuple(parents[offsets[row] : offsets[row + 1]]) if prompt_rows or explicit else (),
            explain(replayed, prompt_rows, texts, row) if code else None,
        )
        for row, (valid, correct, reached_goal, expansions, explicit, code) in enumerate(fields)
    ]


def replay_in_batches(
    prompts: Sequence[Text] | None, completions: Sequence[Text], max_expansions: int | None
) -> Iterator[tuple[ReplayResult, Ragged | None, Ragged]]:
    """Replay a few megabytes at a time, and yield each batch's result with its prompts and its completions."""
    at_least(1, max_expansions=max_expansions)
    if isinstance(prompts, str) or isinstance(completions, str):
        raise UsageError("prompts and completions are lists here; for one trace, call verify(prompt, completion)")
    if prompts is not None and len(prompts) != len(completions):
        raise UsageError(f"there are {len(prompts)} prompts for {len(completions)} completions; give one for each")
    pairs = zip(repeat(None) if prompts is None else prompts, completions, strict=False)
    for prompt_rows, texts in in_batches((given_text(prompt), given_text(completion)) for prompt, completion in pairs):
        yield (
            replay(None if prompts is None else prompt_rows, texts, max_expansions),
            None if prompts is None else prompt_rows,
            texts,
        )


def explain(replayed: ReplayResult, prompts: Ragged | None, completions: Ragged, row: int) -> Fault:
    """Describe the fault of a row that has one: its line, what was expected there, and what was found."""
    verdict, text = replayed.verdicts[row], completions.row(row)
    code, line = FaultCode(verdict["code"]), int(verdict["line"])
    if prompts and code == FaultCode.BAD_PROMPT:
        domain = replayed.domains[row]
        expected = (
            f"a line 'Domain: {'|'.join(PUZZLES)}', or that of a puzzle from --plugin"
            if domain == NO_DOMAIN
            else f"a whole, possible {[*PUZZLES][domain]} problem within the limits"
        )
        return Fault(None, "bad_prompt", expected, quoted(prompts.text(row)))
    if code < FaultCode.BAD_PROMPT:
        return fault_at(text, line, code, expected_structure(code, int(verdict["nodes"]), bool(verdict["explicit"])))

    problem = Problem([*PUZZLES.values()][replayed.domains[row]], replayed.problems.row(row).tobytes())
    state = verdict["fault_state"][: len(problem.start)].tobytes()
    action = text_of(text[verdict["action"] : verdict["action_end"]])
    expected = _expected(code, problem, state, action, int(verdict["plan_length"]))
    return fault_at(text, line, code, expected)


def _expected(code: FaultCode, problem: Problem, state: State, action: str, plan_length: int) -> str:
    """Say what the rules called for in `state`, where a fault with this code arose."""
    shown = problem.show(state)
    match code:
        case FaultCode.WRONG_ROOT:
            return f"the start, {shown}"
        case FaultCode.WRONG_STATE:
            return f"{problem.show(problem.moves(state)[action])}, which {action} gives from {shown}"
        case FaultCode.NO_PARENT:
            return f"a state that {quoted(action)} gives from an earlier node"
        case FaultCode.FALSE_BLOCKED:
            return f"a move that is blocked in {shown} ({'; '.join(problem.blocked(state)) or 'there is none'})"
        case FaultCode.FALSE_GOAL:
            return f"more search, as {shown} is no goal"
        case FaultCode.PAST_GOAL:
            return f"GOAL_REACHED, as {shown} is a goal"
        case FaultCode.PLAN_MISSES_GOAL:
            return f"a plan that ends at the goal, not at {shown}"
    legal = list(problem.moves(state))
    listed = " ".join(legal[:_LISTED_ACTIONS]) + (" …" if len(legal) > _LISTED_ACTIONS else "")
    which = f"action {plan_length + 1} of the plan to be" if code == FaultCode.ILLEGAL_PLAN else "an action that is"
    return f"{which} legal in {shown} ({listed or 'none is'})"
