"""Everything that can be wrong with a trace. The names of the codes must not change, since users match on them."""

from dataclasses import dataclass
from enum import IntEnum, auto

from datagen_formats.kernel import Bytes
from datagen_formats.ragged import text_of

_QUOTED_CHARACTERS = 160


class FaultCode(IntEnum):
    NONE = 0
    # The parser finds these.
    BAD_LINE = auto()
    MISSING_ROOT = auto()
    SECOND_ROOT = auto()
    MIXED_FORMAT = auto()
    REPEATED_SID = auto()
    SKIPPED_SID = auto()
    UNKNOWN_PARENT = auto()
    OVER_BUDGET = auto()
    MISSING_GOAL = auto()
    TEXT_AFTER_END = auto()
    MISSING_PLAN = auto()
    NO_PLAN = auto()
    # These need the puzzle's rules.
    BAD_PROMPT = auto()
    WRONG_ROOT = auto()
    ILLEGAL_ACTION = auto()
    WRONG_STATE = auto()
    NO_PARENT = auto()
    FALSE_BLOCKED = auto()
    FALSE_GOAL = auto()
    PAST_GOAL = auto()
    ILLEGAL_PLAN = auto()
    PLAN_MISSES_GOAL = auto()


@dataclass(frozen=True)
class Fault:
    """The first thing that is wrong with a trace. `code` is the name of a `FaultCode` in lower case."""

    line: int | None
    """The line of the completion, counted from 1. It is None if the fault is in the prompt."""
    code: str
    expected: str
    found: str

    @property
    def message(self) -> str:
        return f"expected {self.expected}, found {self.found}"


def quoted(text: str) -> str:
    return repr(text[:_QUOTED_CHARACTERS]) + ("…" if len(text) > _QUOTED_CHARACTERS else "")


def fault_at(completion: Bytes, line: int, code: FaultCode, expected: str) -> Fault:
    """Build a fault that quotes this line of the completion as what was found."""
    lines = text_of(completion).split("\n", line)
    found = lines[line - 1].strip() if line <= len(lines) else ""
    return Fault(line, code.name.lower(), expected, quoted(found) if found else "the end of the text")


def expected_structure(code: FaultCode, nodes: int, explicit: bool) -> str:
    """Say what the parser expected where it found this fault, after `nodes` sound nodes."""
    step = f"EXPAND sid=PARENT ACT ACTION -> sid={nodes} STATE" if explicit else "EXPAND ACT ACTION -> STATE"
    return {
        FaultCode.BAD_LINE: f"'{step}', a BLOCKED line or GOAL_REACHED",
        FaultCode.MISSING_ROOT: "the root, 'EXPAND sid=0 STATE' or 'EXPAND STATE'",
        FaultCode.SECOND_ROOT: f"'{step}', as the trace has its root",
        FaultCode.MIXED_FORMAT: f"'{step}', in the root's format",
        FaultCode.REPEATED_SID: f"the new node to be sid={nodes}",
        FaultCode.SKIPPED_SID: f"the new node to be sid={nodes}",
        FaultCode.UNKNOWN_PARENT: f"a parent made earlier, sid=0 to sid={nodes - 1}",
        FaultCode.OVER_BUDGET: f"at most {nodes - 1} expansions",
        FaultCode.MISSING_GOAL: "the search to go on until GOAL_REACHED",
        FaultCode.TEXT_AFTER_END: "one PLAN line after GOAL_REACHED, or NO_PLAN for both, and nothing more",
        FaultCode.MISSING_PLAN: "a PLAN line",
        FaultCode.NO_PLAN: "a search that reaches a goal",
    }[code]
