"""The paper's examples, and small generated datasets."""

import atexit
import shutil
import tempfile
from functools import cache

import datagen

DOMAINS = ("blocks", "navigation", "sokoban")

PROMPT = "Domain: navigation\nSize: 10x10\nWalls: (5,5)\nStart: A=(7,6)\nGoal: A=(5,2)\n"
EXPLICIT = """\
EXPAND sid=0 A=(7,6)
EXPAND sid=0 ACT U -> sid=1 A=(6,6)
EXPAND sid=1 ACT U -> sid=2 A=(5,6)
BLOCKED ACT L -> (5,5) WALL
EXPAND sid=1 ACT L -> sid=3 A=(6,5)
BLOCKED ACT U -> (5,5) WALL
EXPAND sid=3 ACT L -> sid=4 A=(6,4)
EXPAND sid=4 ACT U -> sid=5 A=(5,4)
BLOCKED ACT R -> (5,5) WALL
EXPAND sid=5 ACT L -> sid=6 A=(5,3)
EXPAND sid=6 ACT L -> sid=7 A=(5,2)
GOAL_REACHED
PLAN U L L U L L"""
IMPLICIT = """\
EXPAND A=(7,6)
EXPAND ACT U -> A=(6,6)
EXPAND ACT U -> A=(5,6)
BLOCKED ACT L -> (5,5) WALL
EXPAND ACT L -> A=(6,5)
BLOCKED ACT U -> (5,5) WALL
EXPAND ACT L -> A=(6,4)
EXPAND ACT U -> A=(5,4)
BLOCKED ACT R -> (5,5) WALL
EXPAND ACT L -> A=(5,3)
EXPAND ACT L -> A=(5,2)
GOAL_REACHED
PLAN U L L U L L"""

_BORDER = " ".join(f"({row},{column})" for row in range(10) for column in range(10) if {row, column} & {0, 9})
SOKOBAN_PROMPT = (
    f"Domain: sokoban\nSize: 10x10\nWalls: {_BORDER}\nStart: P=(3,5) B={{(2,6),(3,4)}}\nGoal: B={{(2,7),(5,4)}}\n"
)
SOKOBAN_OPENING = """\
EXPAND sid=0 P=(3,5) B={(2,6),(3,4)}
EXPAND sid=0 ACT U -> sid=1 P=(2,5) B={(2,6),(3,4)}
EXPAND sid=1 ACT R -> sid=2 P=(2,6) B={(2,7),(3,4)}
EXPAND sid=2 ACT U -> sid=3 P=(1,6) B={(2,7),(3,4)}
EXPAND sid=2 ACT D -> sid=4 P=(3,6) B={(2,7),(3,4)}
EXPAND sid=2 ACT L -> sid=5 P=(2,5) B={(2,7),(3,4)}
"""


@cache
def made(domain, train=200, **options):
    """A dataset that tests may read and must not change."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    return datagen.make_traces(domain, train=train, **{"rl": 0, "test": 0, **options}, out=folder)


def column(dataset, name, config=None, split=None):
    return [row[name] for row in dataset.rows(config, split, [name])]
