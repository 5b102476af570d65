"""The STRIPS reader takes PDDL as people save it, finds each problem's domain, and says what it cannot use."""

import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import datagen
from datagen.lintree.puzzles.files.pddl import PddlFiles
from tests.lintree.puzzles.files.test_readers import PDDL
from tests.lintree.puzzles.strips.reference import DOMAINS
from tests.lintree.puzzles.strips.test_strips import FERRY
from tests.lintree.traces.examples import column

DOMAIN, PROBLEM = ((DOMAINS / "ferry" / name).read_text() for name in ("domain.pddl", "problem.pddl"))
BLOCKS = """(define (domain blocks) (:predicates (on ?x ?y) (ontable ?x) (clear ?x) (handempty))
  (:action unstack :parameters (?x ?y) :precondition (and (on ?x ?y) (clear ?x))
    :effect (and (ontable ?x) (clear ?y) (not (on ?x ?y))))
  (:action stack :parameters (?x ?y) :precondition (and (ontable ?x) (clear ?x) (clear ?y) (not (= ?x ?y)))
    :effect (and (on ?x ?y) (not (ontable ?x)) (not (clear ?y)))))
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def read(folder, domain=DOMAIN, problem=PROBLEM):
    write(folder, {"domain.pddl": domain, "p.pddl": problem})
    return [entry.problem for entry in PddlFiles().read(folder / "p.pddl", "strips")]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeffA title\r\n" + text.upper().replace("\n", " ; a (comment\r\n\r\n") + "The end :)",
        lambda text: text.replace(" - ", " -").replace(" ?", "?").replace("(", "( ").replace("\n", "\r"),
        lambda text: re.sub(r"\(:requirements.*", "(:requirements :adl)", text),
        lambda text: text.replace("c1 c2 - car", "c2 - car c1 - car").replace("(:init", "(:init (not (aboard c1))"),
        lambda text: text.replace("(and (ferry-at ?p)", "(and (and (ferry-at ?p) ())"),
        lambda text: text.replace("(:domain ferry)", "(:domain ferries)"),
    ],
)
def test_files_as_people_save_them_give_the_same_problem(tmp_path, saved):
    assert [problem.prompt for problem in read(tmp_path, saved(DOMAIN), saved(PROBLEM))] == [FERRY]


def test_a_parameter_may_have_either_of_two_types(tmp_path):
    [problem] = read(tmp_path, DOMAIN.replace("(?v - vehicle ?p - place)", "(?v - (either car truck) ?p - place)"))
    assert "car|truck={c1 c2 t1}" in problem.prompt
    assert datagen.solve(problem.prompt).explicit == datagen.solve(FERRY).explicit


@pytest.mark.parametrize(
    ("old", "new", "reason", "detail"),
    [
        ("(not (shallow ?to))", "(or (empty) (shallow ?to))", "unsupported", "disjunctive conditions, in (or ...)"),
        ("(not (shallow ?to))", "(forall (?v) (aboard ?v))", "unsupported", "quantifiers"),
        ("(not (shallow ?to))", "(not (and (empty) (shallow ?to)))", "unsupported", "negated compound"),
        ("(not (empty))", "(when (empty) (aboard ?v))", "unsupported", "conditional effects"),
        ("(not (empty))", "(increase (total-cost) 1)", "unsupported", "action costs"),
        ("(:action sail", "(:derived (empty) (and)) (:action sail", "unsupported", "derived predicates"),
        ("(:action sail", "(:durative-action sail", "unsupported", "durative actions"),
        ("(:init", "(:init (= (fuel) 3)", "unsupported", "numeric fluents"),
        ("(:goal", "(:metric minimize (total-cost)) (:goal", "unsupported", "action costs"),
        ("(shallow reef)", "(shalow reef)", "malformed", "(shalow reef) uses a predicate"),
        ("(shallow reef)", "(shallow reef east)", "malformed", "should have 1 names"),
        ("(shallow reef)", "(shallow north)", "malformed", "north is not among"),
        ("t1 - truck", "t1 - lorry", "malformed", "the type lorry"),
        ("(aboard ?c))\n", "(aboard ?x))\n", "malformed", "land-car uses ?x"),
        ("(:action board", ") (:action board", "malformed", "domain.pddl: one parenthesis too many"),
        (":precondition", ":precondtion", "malformed", ":precondtion"),
        ("land-truck", "land-car", "malformed", "two actions have the same name"),
        ("reef", "re{ef", "malformed", "is no name"),
        ("(parked t1 harbour)", "(shallow east)", "unsolvable", "shallow(east), which no action"),
    ],
)
def test_what_cannot_be_used_is_named(tmp_path, old, new, reason, detail):
    [unusable] = read(tmp_path, DOMAIN.replace(old, new), PROBLEM.replace(old, new))
    assert unusable.reason == reason
    assert detail in unusable.detail


@pytest.mark.parametrize(
    ("parameters", "effect", "objects", "detail"),
    [(12, "(p ?x0 ?x1)", 500, "more than 100,000 ways"), (3, "(p ?x0 ?x0)", 22, "10,648 ground actions"),
     (2, "(p ?x0 ?x1)", 32, "1,024 atoms"), (2, "(p ?x0 ?x1)", 31, None)],
)  # fmt: skip
def test_a_problem_that_grounds_past_a_limit_is_refused(tmp_path, parameters, effect, objects, detail):
    variables, names = (" ".join(f"{x}{n}" for n in range(count)) for x, count in (("?x", parameters), ("o", objects)))
    domain = f"(define (domain d) (:predicates (p ?a ?b)) (:action a :parameters ({variables}) :effect {effect}))"
    [found] = read(tmp_path, domain, f"(define (problem p) (:domain d) (:objects {names}) (:init) (:goal (p o9 o9)))")
    if detail:
        assert (found.reason, detail in found.detail) == ("too_large", True)
    else:
        assert datagen.solve(found.prompt).plans == (("a(o9,o9)",),)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(st.data())
def test_any_damage_gives_sound_problems_or_reasons(tmp_path, data):
    text = DOMAIN + PROBLEM
    at, cut = data.draw(st.integers(0, len(text))), data.draw(st.integers(0, 9))
    for found in read(tmp_path, "", text[:at] + data.draw(st.text("()?-=:;! \nac1", max_size=4)) + text[at + cut :]):
        assert datagen.Problem.parse(found.prompt) == found if isinstance(found, datagen.Problem) else found.detail


OTHER_DOMAIN = DOMAIN.replace("sail", "row")


@pytest.mark.parametrize(
    ("files", "sources"),
    [
        ({"in/p.pddl": DOMAIN + PROBLEM}, ["in/p.pddl"]),
        ({"in/p.pddl": PROBLEM, "in/DOMAIN.PDDL": DOMAIN}, ["in/p.pddl"]),
        ({"in/all/p.pddl": PROBLEM, "in/d.pddl": DOMAIN}, ["in/all"]),
        ({"in/p.pddl": PROBLEM, "far/d.pddl": DOMAIN}, ["far/d.pddl", "in"]),
        ({"in/p.pddl": PROBLEM, "far/d.pddl": DOMAIN}, ["in", "far/d.pddl"]),
        ({"in/p1.pddl": PROBLEM, "in/p1-domain.pddl": DOMAIN, "in/p10-domain.pddl": OTHER_DOMAIN}, ["in"]),
    ],
)
def test_a_problem_finds_its_domain(tmp_path, files, sources):
    write(tmp_path, files)
    dataset = datagen.make_traces(sources=[tmp_path / source for source in sources], out=tmp_path / "out")
    assert column(dataset, "prompt") == [FERRY]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"in/p.pddl": PROBLEM}, "p.pddl:1 cannot be used: its domain ferry was not found"),
        ({"in/p.pddl": PROBLEM, "in/a.pddl": DOMAIN, "in/b.pddl": OTHER_DOMAIN}, "both a.pddl and b.pddl define"),
        ({"in/d.pddl": DOMAIN}, "holds no problem"),
    ],
)
def test_a_missing_or_doubtful_domain_is_named(cli, tmp_path, files, message):
    write(tmp_path, files)
    run = cli("traces", "--from", "in")
    assert (run.code, message in run.err) == (1, True)


def test_blocks_world_keeps_its_own_format_unless_strips_is_asked_for(cli, tmp_path):
    write(tmp_path, {"in/domain.pddl": BLOCKS, "in/p.pddl": PDDL})
    for domain, flags in (("blocks", ()), ("strips", ("--domain", "strips"))):
        assert cli("traces", "--from", "in", *flags, "--out", domain).code == 0
        assert column(datagen.open_dataset(domain), "domain") == [domain]
    assert "add --domain strips" in cli("traces", "--from", "in", "--train", 5).err
