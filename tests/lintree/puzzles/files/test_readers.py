import itertools
import json
import re
import shutil
from functools import partial

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import datagen
from datagen.lintree.puzzles.files.levels import read_levels
from datagen.lintree.puzzles.files.pddl import PddlFiles
from datagen.lintree.puzzles.files.scenarios import read_scenarios
from tests.lintree.traces import reference
from tests.lintree.traces.examples import column, made

LEVEL = "  ####\n###  #\n#@$ .#\n# *  #\n######\n"
LEVEL_PROMPT = (
    "Domain: sokoban\nSize: 5x6\nWalls: (0,2) (0,3) (0,4) (0,5) (1,0) (1,1) (1,2) (1,5) (2,0) (2,5) (3,0) (3,5) "
    "(4,0) (4,1) (4,2) (4,3) (4,4) (4,5)\nStart: P=(2,1) B={(2,2),(3,2)}\nGoal: B={(2,4),(3,2)}\n"
)
PDDL = """(define (problem three) (:domain blocks) (:objects a b c)
  (:init (handempty) (ontable a) (on b a) (clear b) (ontable c) (clear c))
  (:goal (and (on a c) (ontable b))))
"""
PDDL_PROMPT = "Domain: blocks\nStart: S{ 0:A<B ; 1:C }\nGoal: ON{ A:C ; B:TABLE }\n"
MAP = "type octile\nheight 2\nwidth 3\nmap\n.@.\nG..\n"
SCENARIOS = "version 1\n0\tmaps/room.map\t3\t2\t0\t0\t2\t0\t2.83\n"
MAP_PROMPT = "Domain: navigation\nSize: 2x3\nWalls: (0,1)\nStart: A=(0,0)\nGoal: A=(0,2)\n"

reusing_tmp_path = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def traces(tmp_path):
    numbers = itertools.count()

    def run(name, text, **options):
        (tmp_path / name).write_bytes(text.encode())
        return datagen.make_traces(sources=tmp_path / name, out=tmp_path / f"out{next(numbers)}", **options)

    return run


def rejects(dataset):
    return [(row["source"], row["reason"]) for row in dataset.rows("rejected")]


@pytest.mark.parametrize(
    "text",
    [
        LEVEL,
        "\ufeff" + LEVEL.replace("\n", "  \r\n"),
        f"My levels\n#########\n\n; 1\n# Level 1 #\n{LEVEL}Title: One\nAuthor: Nobody\nSolution\n2R\nrrUL\n",
        f"Comment:\n#####\n#@$.#\n#####\nComment-End:\n{LEVEL}",
        LEVEL.replace(" ", "-"),
        LEVEL.replace(" ", "_").replace("@", "p").replace("$", "b").replace("*", "B"),
        re.sub("(?m)^", "    ", LEVEL).rstrip(),
        LEVEL.replace("\n", "\n\n"),
        LEVEL.replace(".#\n", ".# ; push right\n"),
        "2-4#|3#2-#|#@$-.#|#-*2-#|3(2#)",
    ],
)
def test_a_level_as_people_save_it_is_the_same_level(traces, text):
    dataset = traces("levels.sok", text)
    assert (column(dataset, "prompt"), dataset.counts.read) == ([LEVEL_PROMPT], 1)


def test_each_bad_level_is_rejected_with_its_place_and_the_rest_are_read(traces):
    levels = [
        LEVEL.replace("@", " "),
        LEVEL.replace(".", " "),
        LEVEL.replace("$ ", "$x"),
        LEVEL.replace("\n######", ""),
        "#####\n#@ *#\n#####\n",
        "#####\n#$@.#\n#####\n",
        LEVEL,
        LEVEL,
        "200#|#@$.195-#|200#\n",
        "999999999(99999#)|#@$.#\n",
        "9#|#@$5-#|#6-.#|9#\n".replace("#6-.#|", "#7-#|#6-.#|"),
    ]
    dataset = traces(
        "levels.txt", "".join(f"; {number}\n{level}" for number, level in enumerate(levels)), max_expansions=30
    )
    assert column(dataset, "source") == ["levels.txt:33"]
    assert rejects(dataset) == [
        *((f"levels.txt:{line}", "malformed") for line in (2, 8, 14, 20)),
        ("levels.txt:25", "already_solved"),
        ("levels.txt:29", "unsolvable"),
        ("levels.txt:39", "duplicate"),
        ("levels.txt:45", "too_large"),
        ("levels.txt:47", "too_large"),
        ("levels.txt:49", "over_budget"),
    ]
    assert column(dataset, "detail", "rejected")[2] == "line 16 has 'x', which is no Sokoban cell"


@reusing_tmp_path
@given(st.integers(0, 199), st.sampled_from(" -_"), st.booleans())
def test_a_generated_room_written_as_a_level_reads_back(tmp_path, index, floor, runs):
    prompt = column(made("sokoban"), "prompt")[index]
    room = reference.puzzle_of(prompt)

    def mark(cell):
        marks = "@+" if cell == room.start[0] else "$*" if cell in room.start else floor + "."
        return "#" if cell in room.walls else marks[cell in room.goal]

    text = "\n".join("".join(mark((row, place)) for place in range(10)) for row in range(10))
    (tmp_path / "room").write_text(re.sub(r"(.)\1+", lambda run: f"{len(run[0])}{run[1]}", text) if runs else text)
    assert [entry.problem.prompt for entry in read_levels(tmp_path / "room")] == [prompt]


@reusing_tmp_path
@given(st.data())
def test_any_damage_to_a_file_gives_sound_problems_or_reasons(tmp_path, data):
    (tmp_path / "room.map").write_text(MAP)
    for read, text in (
        (read_levels, LEVEL),
        (partial(PddlFiles().read, puzzle="blocks"), PDDL),
        (read_scenarios, SCENARIOS),
    ):
        at, cut = data.draw(st.integers(0, len(text))), data.draw(st.integers(0, 6))
        junk = data.draw(st.text("()#@$.*|-;:\n\t 019abz", max_size=6))
        (tmp_path / "file").write_text(text[:at] + junk + text[at + cut :])
        for entry in read(tmp_path / "file", **({"known_maps": [tmp_path / "room.map"]} if text is SCENARIOS else {})):
            problem = entry.problem
            assert (
                datagen.Problem.parse(problem.prompt) == problem
                if isinstance(problem, datagen.Problem)
                else problem.detail
            )


def test_the_largest_stated_level_and_tower_are_searched(traces):
    rows = [
        "#" * 127,
        "#@$." + " " * 122 + "#",
        "#" + "* " * 59 + " " * 7 + "#",
        *["#" + " " * 125 + "#"] * 123,
        "#" * 127,
    ]
    tower = " ".join(f"(on b{number} b{number - 1})" for number in range(2, 101))
    objects = " ".join(f"b{number}" for number in range(1, 101))
    pddl = f"(define (problem p) (:objects {objects}) (:init (ontable b1) {tower}) (:goal (ontable b2)))"
    for dataset, plan in ((traces("big.xsb", "\n".join(rows)), 1), (traces("big.pddl", pddl), 99)):
        assert [*map(len, column(dataset, "plan"))] == [plan]
        assert datagen.validate(dataset).ok


@pytest.mark.parametrize(
    "text",
    [
        PDDL,
        "\ufeffThree blocks\r\n" + PDDL.upper().replace("\n", " ; a (comment\r\n\r\n"),
        PDDL.replace("a b c)", "c b - block a - block)")
        .replace("ontable", "on-table")
        .replace("handempty", "arm-empty"),
        re.sub(r"\b([abc])\b", lambda name: {"a": "b2", "b": "b9", "c": "b10"}[name[1]], PDDL),
        PDDL.replace("(ontable b)", "(and (on b table))"),
        "(define (domain blocks) (:predicates (on ?x ?y)))\n" + PDDL,
    ],
)
def test_a_pddl_problem_as_people_save_it_is_the_same_problem(traces, text):
    assert column(traces("problem.pddl", text), "prompt") == [PDDL_PROMPT]


def test_a_folder_of_pddl_is_read_in_order_past_its_domain_and_its_bad_problems(tmp_path):
    files = {
        "domain.pddl": "(define (domain blocks))",
        "p1.pddl": PDDL.replace("(on b a)", "(holding b)"),
        "p2.pddl": PDDL.replace("(ontable b)", "(on c a)"),
        "p3.pddl": PDDL[:-3],
        "p4.pddl": PDDL.replace("(on a c)", "(on a z)"),
        "p5.pddl": PDDL.replace("(ontable b)", "(clear b)"),
        "p6.pddl": PDDL.replace("(ontable a)", ""),
        "p10.PDDL": PDDL,
    }
    (tmp_path / "in").mkdir()
    for name, text in files.items():
        (tmp_path / "in" / name).write_text(text)
    dataset = datagen.make_traces(sources=tmp_path / "in", split="test", out=tmp_path / "out")
    assert column(dataset, "source", split="test") == ["p10.PDDL:1"]
    reasons = ["unsupported", "unsolvable", "malformed", "malformed", "unsupported", "malformed"]
    assert rejects(dataset) == [(f"p{number}.pddl:1", reason) for number, reason in enumerate(reasons, 1)]


@pytest.mark.parametrize(
    ("map_path", "given"),
    [
        ("s/room.map", ["s/a.scen"]),
        ("s/ROOM.MAP", ["s"]),
        ("maps/room.map", ["s/a.scen"]),
        ("s/room.map", ["s/room.map"]),
        ("x/y/copy.map", ["x/y/copy.map", "s/a.scen"]),
    ],
)
def test_a_scenario_finds_its_map_wherever_the_pair_was_copied(tmp_path, map_path, given):
    for path, text in ((map_path, MAP), ("s/a.scen", SCENARIOS + "0 room.map 3 2 1 0 2 0 1\n")):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    dataset = datagen.make_traces(sources=[tmp_path / path for path in given], out=tmp_path / "out")
    assert (column(dataset, "prompt"), rejects(dataset)) == ([MAP_PROMPT], [("a.scen:3", "malformed")])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.scen", SCENARIOS, "needs the map room.map"),
        ("a.txt", "Dear diary", "holds no problem"),
        ("a.txt", "#@$#", "nothing was kept"),
    ],
)
def test_a_file_that_gives_nothing_is_an_error(cli, tmp_path, name, text, message):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / name).write_text(text)
    run = cli("traces", "--from", tmp_path / "in" / name)
    assert (run.code, message in run.err) == (1, True)


@pytest.mark.parametrize(
    ("folder", "problems"), [("boxoban", 2000), ("microban", 290), ("planbench", 501), ("movingai", 461)]
)
def test_every_real_puzzle_file_is_read_whole(real_data, tmp_path, folder, problems):
    dataset = datagen.make_traces(sources=real_data / folder, out=tmp_path)
    assert dataset.counts.read == problems
    assert set(dataset.counts.dropped) <= {"over_budget"}
    assert datagen.validate(dataset).ok


def test_boxoban_cut_to_two_boxes_is_the_papers_recipe(real_data, tmp_path):
    shutil.copy(real_data / "boxoban/unfiltered-test-000.txt", tmp_path / "levels.txt")
    one, other = (
        datagen.make_traces("sokoban", sources=tmp_path / "levels.txt", boxes=2, seed=seed, out=tmp_path / str(seed))
        for seed in (0, 1)
    )
    expansions = column(one, "expansions")
    assert (len(expansions), sum(expansions) / len(expansions)) == pytest.approx((708, 74), rel=0.1)
    assert len(set(column(one, "id")) & set(column(other, "id"))) < 60
    assert (one.manifest.recipe.license, "Boxoban" in one.manifest.recipe.credits[0]) == ("apache-2.0", True)


def test_moving_ai_plans_lie_between_the_published_length_and_its_four_way_bound(real_data, tmp_path):
    lines = next((real_data / "movingai").glob("*.scen")).read_text().splitlines()
    for row in datagen.make_traces(
        sources=real_data / "movingai", search="astar", max_expansions=2000, out=tmp_path
    ).rows():
        published = float(lines[int(row["source"].rpartition(":")[2]) - 1].split()[-1])
        assert published - 1e-6 <= len(row["plan"]) <= 1.415 * published


@pytest.mark.parametrize(
    "text",
    [
        "5#|#@$.#|5#\n6#|#@-$.#|6#\n7#|#@2-$.#|7#\n",
        "5#|#@$.#|5#\nComment:\n\n6#|#@-$.#|6#\n\n7#|#@2-$.#|7#\nComment:\n###\n#@#\nComment-End:\n",
    ],
)
def test_no_level_is_lost_to_its_neighbours(traces, text):
    dataset = traces("levels.sok", text)
    assert (column(dataset, "plan"), dataset.counts.read) == ([["R"] * steps for steps in (1, 2, 3)], 3)


def test_a_folder_of_two_puzzles_says_what_it_left_out(cli, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.xsb").write_text(LEVEL)
    (tmp_path / "in/b.pddl").write_text(PDDL)
    assert "not b.pddl" in cli("traces", "--from", "in").err


def test_a_table_of_chat_prompts_gives_its_problems(traces):
    row = json.dumps({"prompt": [{"role": "user", "content": f"Solve it.\n{MAP_PROMPT}"}]})
    assert column(traces("chat.jsonl", row), "prompt") == [MAP_PROMPT]
