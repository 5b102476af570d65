"""Why a given problem cannot be used, and the order in which names and files are taken."""

import re
from dataclasses import dataclass


@dataclass
class Unusable(Exception):
    """Why a problem cannot be used. A reader may return it or raise it. Both fields are columns of `rejected`."""

    detail: str
    reason: str = "malformed"


def too_large(found: str, limit: str) -> Unusable:
    return Unusable(f"it has {found}, and the limit is {limit}", "too_large")


def natural_order(name: object) -> list[tuple[int, str]]:
    """Return a sort key by which `b2` comes before `b10`."""
    return [(len(piece) if piece.isdigit() else 0, piece) for piece in re.split(r"([0-9]+)", str(name))]
