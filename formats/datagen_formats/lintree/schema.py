"""The columns of a trace dataset."""

import pyarrow as pa

from datagen_formats.schemas import REJECTED, column, with_reason

FORMATS = ("explicit", "implicit")
SPLITS = ("train", "rl", "test")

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
        column("size", pa.int32(), "The number of blocks, or of rows in the grid."),
        column("source", pa.string(), "`generated`, or the file and place that the problem came from."),
    ]
)

LABELLED_TRACES = TRACES.append(
    column("optimal_length", pa.int32(), "The length of a shortest plan; null if the solver could not settle it.")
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


def trace_schemas(labels: bool) -> dict[str, pa.Schema]:
    traces = LABELLED_TRACES if labels else TRACES
    rejected = with_reason(traces).append(column("detail", pa.string(), "What is wrong with an unreadable problem."))
    extra = {"steps": STEPS, "frontier": FRONTIER} if labels else {}
    return {**dict.fromkeys(FORMATS, traces), **extra, REJECTED: rejected}
