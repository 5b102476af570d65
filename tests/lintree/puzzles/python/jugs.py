import datagen


class Jugs(datagen.PythonPuzzle):
    """Fill, empty and pour between jugs a and b of the given sizes, until one holds the goal."""

    name = "jugs"

    def __init__(self, largest: int = 9):
        self.largest = largest

    def sample(self, random):
        a, b = random.randint(2, self.largest), random.randint(2, self.largest)
        return a, b, random.randint(1, max(a, b))

    def start(self, problem):
        return 0, 0

    def moves(self, problem, state):
        (size_a, size_b, _), (a, b) = problem, state
        to_b, to_a = min(a, size_b - b), min(b, size_a - a)
        yield from {"fill(a)": (size_a, b), "fill(b)": (a, size_b), "empty(a)": (0, b), "empty(b)": (a, 0)}.items()
        yield from {"pour(a,b)": (a - to_b, b + to_b), "pour(b,a)": (a + to_a, b - to_a)}.items()

    def is_goal(self, problem, state):
        return problem[2] in state

    def heuristic(self, problem, state):
        return min(abs(litres - problem[2]) for litres in state) / 2

    def show_state(self, problem, state):
        return "a={} b={}".format(*state)

    def show_problem(self, problem):
        return "Sizes: {} {}\nGoal: {}".format(*problem)

    def read_problem(self, text):
        _, a, b, _, goal = text.split()
        return int(a), int(b), int(goal)
