"""STRIPS played straight from a prompt, by trying every object for every parameter. It shares no code with datagen."""

import re
from collections import deque
from functools import cache
from itertools import product
from pathlib import Path

DOMAINS = Path(__file__).with_name("domains")


class Strips:
    def __init__(self, prompt):
        lines = dict(re.findall(r"(?m)^(\w+): ?(.*)$", prompt))
        self.facts, self.start, self.goal = (
            frozenset(lines[name][1:-1].split()) for name in ("Facts", "Start", "Goal")
        )
        self.facts |= {f"=({name},{name})" for name in lines["Objects"].split()}
        self.actions = ground(prompt[: prompt.index("Facts:")], lines["Objects"], lines.get("Types", ""))

    def satisfies(self, state, literals):
        return all(((atom := each.lstrip("!")) in state or atom in self.facts) == (atom == each) for each in literals)

    def moves(self, state):
        legal = (action for action in self.actions if self.satisfies(state, action[1]))
        return {text: (state - deletes | adds) - self.facts for text, _, adds, deletes in legal}

    def distance(self, state):
        seen, waiting = {state}, deque([(state, 0)])
        while waiting:
            state, steps = waiting.popleft()
            if self.satisfies(state, self.goal):
                return steps
            new = set(self.moves(state).values()) - seen
            seen |= new
            waiting += [(child, steps + 1) for child in new]
        return None


@cache
def ground(header, objects, types):
    members = {"": objects.split()} | {name: inside.split() for name, inside in re.findall(r"(\S+)=\{(.*?)\}", types)}
    actions = []
    for call, *sets in re.findall(r"Action: (\S+) PRE \{(.*)\} ADD \{(.*)\} DEL \{(.*)\}", header):
        parameters = dict(re.findall(r"(\?[\w-]+):?([\w|-]*)", call))
        for chosen in product(*(members[kind] for kind in parameters.values())):
            binding = dict(zip(parameters, chosen, strict=True))
            text, *filled = (fill(each, binding) for each in (call, *sets))
            actions.append((text, *(frozenset(each.split()) for each in filled)))
    return actions


def fill(text, binding):
    return re.sub(r"(\?[\w-]+)(:[\w|-]+)?", lambda variable: binding[variable[1]], text)


def state_of(text):
    return frozenset(text[1:-1].split())
