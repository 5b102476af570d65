"""The puzzles, the search and the text once more, in the plainest Python. The kernels are tested against this."""

import heapq
import re
from collections import deque
from itertools import count, permutations

MOVES = {"U": (-1, 0), "D": (1, 0), "L": (0, -1), "R": (0, 1)}


def cells(text):
    return [(int(row), int(column)) for row, column in re.findall(r"\((\d+),(\d+)\)", text)]


def cell_text(cell):
    return f"({cell[0]},{cell[1]})"


def moved(cell, move):
    return cell[0] + MOVES[move][0], cell[1] + MOVES[move][1]


def apart(one, other):
    return abs(one[0] - other[0]) + abs(one[1] - other[1])


class Grid:
    def __init__(self, lines):
        rows, columns = map(int, lines["Size"].split("x"))
        self.walls = set(cells(lines["Walls"]))
        self.floor = {(row, column) for row in range(rows) for column in range(columns)} - self.walls
        self.start, self.goal = tuple(cells(lines["Start"])), cells(lines["Goal"])

    def blocked(self, state):
        return []


class Navigation(Grid):
    def moves(self, state):
        return [(move, (moved(state[0], move),)) for move in MOVES if moved(state[0], move) in self.floor]

    def blocked(self, state):
        targets = [(move, moved(state[0], move)) for move in MOVES]
        return [f"BLOCKED ACT {move} -> {cell_text(cell)} WALL" for move, cell in targets if cell in self.walls]

    def heuristic(self, state):
        return apart(state[0], self.goal[0])

    def show(self, state):
        return f"A={cell_text(state[0])}"


class Sokoban(Grid):
    def moves(self, state):
        player, *boxes = state
        for move in MOVES:
            ahead = moved(player, move)
            pushed = {moved(box, move) if box == ahead else box for box in boxes}
            if ahead in self.floor and len(pushed) == len(boxes) and pushed <= self.floor:
                yield move, (ahead, *sorted(pushed))

    def heuristic(self, state):
        return min(sum(map(apart, state[1:], targets)) for targets in permutations(self.goal))

    def show(self, state):
        return f"P={cell_text(state[0])} B={{{','.join(map(cell_text, state[1:]))}}}"


class Blocks:
    def __init__(self, lines):
        self.start = self.stacks(lines["Start"])
        partial = lines["Goal"].startswith("ON")
        self.goal = (
            dict(re.findall(r"(\w+):(\w+)", lines["Goal"])) if partial else self.supports(self.stacks(lines["Goal"]))
        )

    @staticmethod
    def stacks(text):
        return tuple(tuple(stack.split("<")) for stack in re.findall(r"\d:(\S+)", text))

    @staticmethod
    def supports(stacks):
        return {block: under for stack in stacks for under, block in zip(("TABLE", *stack), stack, strict=False)}

    def moves(self, state):
        for source in state:
            block, under = source[-1], ("TABLE", *source)[-2]
            others = [stack for stack in state if stack != source]
            for target in [()] * (under != "TABLE") + others:
                stacks = [source[:-1], (*target, block), *(stack for stack in others if stack != target)]
                child = tuple(sorted(filter(None, stacks), key=lambda stack: (len(stack[0]), stack[0])))
                yield f"{block}:{under}->{target[-1] if target else 'TABLE'}", child

    def blocked(self, state):
        return []

    def heuristic(self, state):
        taken, bad = set(self.goal.values()) - {"TABLE"}, 0
        for stack in state:
            good = True
            for block, under in self.supports([stack]).items():
                good &= self.goal[block] == under if block in self.goal else under not in taken
                bad += not good
        return bad

    def show(self, state):
        return "S{ " + " ; ".join(f"{place}:{'<'.join(stack)}" for place, stack in enumerate(state)) + " }"


def puzzle_of(prompt):
    lines = {name: value.strip() for name, _, value in (line.partition(":") for line in prompt.splitlines())}
    return {"blocks": Blocks, "navigation": Navigation, "sokoban": Sokoban}[lines["Domain"]](lines)


def search(prompt, strategy="best-first"):
    """The explicit trace, with its plan and parents."""
    puzzle, order = puzzle_of(prompt), count()
    frontier, seen = [(0, 0, None, (), puzzle.start)], {puzzle.start}
    lines, parents = [], []
    while True:
        sid = len(parents)
        _, _, parent, plan, state = heapq.heappop(frontier)
        step = f"sid={parent} ACT {plan[-1]} -> " if plan else ""
        lines.append(f"EXPAND {step}sid={sid} {puzzle.show(state)}")
        parents.append(parent)
        if puzzle.heuristic(state) == 0:
            return "\n".join([*lines, "GOAL_REACHED", " ".join(["PLAN", *plan])]), list(plan), parents[1:]
        lines += puzzle.blocked(state)
        for action, child in puzzle.moves(state):
            if child not in seen:
                seen.add(child)
                rank = {"best-first": puzzle.heuristic(child), "breadth-first": 0, "depth-first": -len(plan)}[strategy]
                heapq.heappush(frontier, (rank, next(order), sid, (*plan, action), child))


def implicit(explicit):
    return re.sub(r"sid=\d+ ", "", explicit)


def distance(puzzle, state):
    """The fewest actions to a goal, or None."""
    waiting, seen = deque([(state, 0)]), {state}
    while waiting:
        state, length = waiting.popleft()
        if puzzle.heuristic(state) == 0:
            return length
        for _, child in puzzle.moves(state):
            if child not in seen:
                seen.add(child)
                waiting.append((child, length + 1))
    return None


def is_sound(prompt, completion):
    """Whether a clean trace is valid and correct."""
    puzzle, (root, *lines) = puzzle_of(prompt), completion.split("\n")
    explicit, states = "sid=" in root, [puzzle.start]
    spelled = (lambda text: text) if explicit else implicit
    if root != spelled(f"EXPAND sid=0 {puzzle.show(puzzle.start)}") or lines[-2:-1] != ["GOAL_REACHED"]:
        return False
    for line in lines[:-2]:
        if line not in puzzle.blocked(states[-1]):
            steps = {
                spelled(f"EXPAND sid={parent} ACT {action} -> sid={len(states)} {puzzle.show(child)}"): child
                for parent, state in enumerate(states)
                for action, child in puzzle.moves(state)
            }
            if line not in steps or puzzle.heuristic(states[-1]) == 0:
                return False
            states.append(steps[line])
    word, *plan = lines[-1].split(" ")
    state = puzzle.start
    for action in plan:
        state = dict(puzzle.moves(state)).get(action)
        if state is None:
            return False
    return word == "PLAN" and puzzle.heuristic(state) == 0 == puzzle.heuristic(states[-1])
