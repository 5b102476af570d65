"""The columns of a trace dataset."""

import pyarrow as pa

from datagen_formats.schemas import REJECTED, column, with_reason

FORMATS = ("explicit", "implicit")
SPLITS = ("train", "rl", "test")

PLAN = "plan"
TRACE_KINDS = ("traces", "thinned", PLAN)
"""The kinds of dataset whose rows are a prompt and a completion to train on. `convert` makes the last two."""
TRACE_CONFIGS = (*FORMATS, PLAN)
PLAN_ONLY = 4
"""The drop level of a row whose whole trace was dropped."""

_ID = column("id", pa.string(), "The domain and a hash of the problem; the same in every config and dataset.")
_PROMPT = column("prompt", pa.string(), "The whole problem.")

TRACES = pa.schema(
    [
        _ID,
        column("domain", pa.string(), "The puzzle."),
        _PROMPT,
        column("completion", pa.string(), "The search trace, then the plan."),
        column("plan", pa.list_(pa.string()), "The actions from the start to the goal."),
        column("parents", pa.list_(pa.int32()), "For each expansion, the sid of the node that it came from."),
        column("expansions", pa.int32(), "The number of nodes made, not counting the root."),
        column("size", pa.int32(), "The number of blocks, of rows in the grid, of numbers or of objects."),
        column("source", pa.string(), "`generated`, or the file and place that the problem came from."),
    ]
)

# The columns that follow those above. Folders of format 1 lack `backtracks`, and the others come with an option.
BACKTRACKS = column("backtracks", pa.int32(), "The expansions that go on from another node than the newest.")
SAMPLE = column("sample", pa.int32(), "Tells the traces of one problem apart, counted from 0.")
SEARCH = column("search", pa.string(), "The strategy that made the trace.")
SOLVED = column("solved", pa.bool_(), "Whether the search reached a goal. If not, the trace ends in `NO_PLAN`.")
ENDING = column("ending", pa.string(), "`solved`, or why the search failed: `unsolvable`, `over_budget` or `pruned`.")
OPTIMAL_LENGTH = column(
    "optimal_length", pa.int32(), "The length of a shortest plan; null if the solver could not settle it."
)
TOKENS = column("tokens", pa.int32(), "The tokens of the prompt and the completion, and the end-of-text token.")
DROP_LEVEL = column(
    "drop_level",
    pa.int32(),
    "What was dropped: 0 nothing, 1 the `BLOCKED` lines, 2 also some steps off the path, 3 all of those, 4 the trace.",
)

PREFERENCE = pa.schema(
    [
        *map(TRACES.field, ("id", "domain", "prompt")),
        column("chosen", pa.string(), "The problem's solved trace with the fewest expansions."),
        column("rejected", pa.string(), "A trace that failed or, if none did, the one with the most expansions."),
        column("chosen_expansions", pa.int32(), "The expansions of the chosen trace."),
        column("rejected_expansions", pa.int32(), "The expansions of the rejected trace; null if it failed."),
    ]
)

STEPS = pa.schema(
    [
        _ID,
        _PROMPT,
        column("completions", pa.list_(pa.string()), "The explicit trace's line for each expansion."),
        column("labels", pa.list_(pa.bool_()), "Whether the new node is closer to the goal than its parent."),
        column("reachable", pa.list_(pa.bool_()), "Whether the goal can be reached from the new node."),
        column("distance", pa.list_(pa.int32()), "The fewest actions from the new node to the goal, if known."),
    ]
)

FRONTIER = pa.schema(
    [
        _ID,
        column("state", pa.string(), "A node of the search."),
        column("action", pa.string(), "An action that leads from it to a state not seen before."),
        column("goal", pa.string(), "The problem's goal."),
        column("heuristic", pa.int32(), "The rule heuristic of the state that the action gives."),
    ]
)


def trace_schemas(
    labels: bool, has_samples: bool = False, keeps_failed: bool = False, backtracks: bool = True
) -> dict[str, pa.Schema]:
    """Return the schema of each config. The arguments say which of the optional columns the dataset has."""
    optional = [BACKTRACKS] * backtracks + [SAMPLE, SEARCH] * has_samples + [SOLVED, ENDING] * keeps_failed
    traces = pa.schema([*TRACES, *optional, *[OPTIMAL_LENGTH] * labels])
    labelled = {"steps": STEPS, "frontier": FRONTIER} if labels else {}
    extra = {config: schema.append(SAMPLE) if has_samples else schema for config, schema in labelled.items()}
    return {**dict.fromkeys(FORMATS, traces), **extra, REJECTED: rejected_schema(traces)}


def rejected_schema(traces: pa.Schema) -> pa.Schema:
    return with_reason(traces).append(column("detail", pa.string(), "What is wrong with an unreadable problem."))
