import random

import pytest

import datagen
from datagen.lintree.search.settings import STRATEGIES
from tests.lintree.traces.examples import DOMAINS, EXPLICIT, IMPLICIT, PROMPT, column, made

SEARCH, _, PLAN = EXPLICIT.rpartition("\n")
BLOCKED = "BLOCKED ACT L -> (5,5) WALL\n"
STEP_BYTES = len("EXPAND sid=0 ACT U -> sid=1 A=(6,6)\n")
FILLER = "x" * 10 * STEP_BYTES


def worth(expansions):
    return pytest.approx(1 - 0.5 * (1 - 0.99**expansions), abs=1e-12)


def earned(completion, prompt=PROMPT, **options):
    return datagen.reward([prompt], [completion], **options)[0]


def says(content=EXPLICIT, **fields):
    return {"role": "assistant", "content": content, **fields}


@pytest.mark.parametrize("domain", DOMAINS)
@pytest.mark.parametrize("search", STRATEGIES)
def test_our_own_traces_earn_the_papers_reward_and_their_plans_are_paths(domain, search):
    small = {"blocks": "3-5"} if domain == "blocks" else {"size": 7}
    dataset = made(domain, 300, search=search, **small, **({"policy_weight": 0.5} if search == "beam" else {}))
    for config in ("explicit", "implicit"):
        prompts, completions = (column(dataset, name, config) for name in ("prompt", "completion"))
        assert datagen.reward(prompts, completions) == [*map(worth, column(dataset, "expansions"))]
        assert datagen.measure(prompts, completions, None).path_rate == 1


def test_a_search_hidden_in_the_reasoning_earns_less_than_the_same_search_in_the_open():
    row = max(made("sokoban").rows(), key=lambda row: row["expansions"] - len(row["plan"]))
    nodes, path = datagen.parse_trace(row["completion"]).nodes, []
    node = nodes[-1]
    while node.parent is not None:
        path.insert(0, f"EXPAND ACT {node.action} -> {node.state}\n")
        node = nodes[node.parent]
    only_the_path = f"EXPAND {node.state}\n{''.join(path)}GOAL_REACHED\nPLAN {' '.join(row['plan'])}"
    hidden = f"<think>{row['completion'].lower()}</think>\n{only_the_path}"
    assert datagen.verify(row["prompt"], hidden).ok
    assert earned(hidden, row["prompt"]) < earned(row["completion"], row["prompt"])
    assert earned(hidden, row["prompt"], free_reasoning=True) == worth(len(path))


@pytest.mark.parametrize(
    "padded", [EXPLICIT.replace(BLOCKED, BLOCKED * 5000), EXPLICIT + " U D" * 5000], ids=["blocked", "plan"]
)
def test_padding_counts_against_the_budget_as_expansions_do(padded):
    assert earned(padded) == 0
    assert earned(padded, max_expansions=None) < 0.51
    assert earned(padded, free_reasoning=True) == worth(7)


@pytest.mark.parametrize(
    ("completion", "surplus"),
    [
        (f"<think>{FILLER}</think>{EXPLICIT}", len(FILLER)),
        (f"{FILLER}</think>\n{EXPLICIT}", len(FILLER)),
        (f"<think>I will EXPAND the root.</think>\n{EXPLICIT}", 23),
        (f"<think>\nEXPAND the root first.\n</think>\n{EXPLICIT}", 22),
        (f"<think>a</think><think>b</think>{EXPLICIT}", 17),
        (f"<think>{'é' * 9}</think>{EXPLICIT}", 18),
        (f"```{FILLER}\n{EXPLICIT}\n```", len(FILLER)),
        (EXPLICIT + "\n" * 101, 100),
        (EXPLICIT + "\r" * 100, 100),
        (EXPLICIT.replace("\n", " \t\n"), 24),
        (EXPLICIT.replace("GOAL", "<think>" * 11 + "GOAL"), 70),
        (EXPLICIT.replace("sid=3", "sid=000000003"), 16),
        (EXPLICIT.replace("PLAN U", "PLAN   U  \t"), 5),
        (EXPLICIT.replace(BLOCKED, BLOCKED * 3), 2 * len(BLOCKED)),
        (EXPLICIT.replace("PLAN", "PLAN D U D U"), 8),
        ([says(reasoning_content=FILLER)], len(FILLER)),
        ([says(reasoning_content=FILLER, reasoning=FILLER)], len(FILLER)),
        ([says(reasoning_content="a", reasoning=FILLER)], len(FILLER) + 1),
        ([says(thinking=FILLER)], len(FILLER)),
        ([says(text=FILLER)], len(FILLER)),
        ([says(tool_calls=[{"f": {FILLER: 1}}])], len(FILLER) + 3),
        ([says([{"type": "thinking", "thinking": FILLER}, {"type": "text", "text": EXPLICIT}])], len(FILLER)),
        ([says("", reasoning=FILLER), says()], len(FILLER)),
        ([says(FILLER), says(reasoning="a")], len(FILLER) + 1),
    ],
    ids=lambda value: value if isinstance(value, int) else "text",
)
def test_whatever_else_is_written_costs_as_the_expansions_that_are_as_long(completion, surplus):
    assert earned(completion) == worth(7 + surplus / STEP_BYTES)
    assert earned(completion, free_reasoning=True) == worth(7)


def test_a_draft_of_the_trace_is_paid_for_and_is_never_free():
    drafted = f"<think>\n{IMPLICIT}\n</think>\n{IMPLICIT}"
    assert datagen.verify(PROMPT, drafted).expansions == 7
    assert 0 < earned(drafted) < worth(14).expected
    assert earned(drafted, free_reasoning=True) == 0
    assert datagen.measure([PROMPT], [drafted]).diversity == datagen.measure([PROMPT], [IMPLICIT]).diversity
    assert earned(f"{IMPLICIT}\n{IMPLICIT}") == 0


@pytest.mark.parametrize(
    "completion",
    [
        EXPLICIT + "\n",
        "\ufeff" + EXPLICIT.replace("\n", "\r\n"),
        f"<think>\n\n</think>\n\n{EXPLICIT}",
        f"```\n{EXPLICIT}\n```\n",
        f"{SEARCH}\n<answer>{PLAN}</answer>",
        f"{SEARCH}\n<answer>\n{PLAN}\n</answer>\n",
        f"<think>{SEARCH}</think><answer>U L L U L L</answer>",
        f"<answer>{EXPLICIT}</answer>",
        [says(PLAN, reasoning_content=SEARCH, tool_calls=None)],
    ],
    ids=lambda _: "text",
)
def test_one_plain_wrapping_costs_nothing(completion):
    assert earned(completion) == worth(7)


def test_a_plan_in_answer_tags_is_replayed_like_any_other():
    assert datagen.verify(PROMPT, f"{SEARCH}\nPLAN <answer>U L L U L L</answer>").ok
    assert datagen.verify(PROMPT, f"{SEARCH}\n<answer>U L</answer>").fault.code == "plan_misses_goal"
    assert earned(f"{SEARCH}\n<answer>U</answer><answer>U L L U L L</answer>") == 0


def test_a_fault_is_explained_by_its_own_step_and_not_by_reasoning_on_the_same_line():
    fault = datagen.verify(
        PROMPT, "ACT Q -> </think>EXPAND sid=0 A=(7,6)<think>EXPAND sid=0 ACT U -> sid=1 A=(0,0)"
    ).fault
    assert fault.expected == "A=(6,6), which U gives from A=(7,6)"


@pytest.mark.parametrize("trace", [EXPLICIT, IMPLICIT], ids=["explicit", "implicit"])
def test_measure_gives_the_share_of_plans_that_are_paths_of_their_tree(trace):
    others = [trace.replace(PLAN, plan) for plan in ("PLAN L L L L U U", f"{PLAN} U D", "PLAN D U U L L U L L")]
    assert datagen.measure([PROMPT] * 5, [trace, *others, "junk"]).path_rate == 1 / 4
    assert datagen.measure([PROMPT], ["junk"]).path_rate is None


def test_no_insertion_of_text_keeps_the_full_reward():
    draw, rows = random.Random(0), [row for domain in DOMAINS for row in made(domain).rows("implicit")]
    pieces = [" ", "\t", "\n", "\r", "\r\n", "0", "<think>", "</think>", "<answer>", "```", "```a\n", "\ufeff", " U D"]
    prompts, honest, padded = [], [], []
    for row in draw.choices(rows, k=3000):
        text = row["completion"]
        at = draw.choice([0, len(text), text.find("\n", draw.randrange(len(text))), draw.randrange(len(text))])
        prompts.append(row["prompt"])
        honest.append(text)
        padded.append(text[:at] + "".join(draw.choices(draw.sample(pieces, 2), k=20)) + text[at:])
    pairs = list(zip(datagen.reward(prompts, padded), datagen.reward(prompts, honest), strict=True))
    assert all(less < full for less, full in pairs)
    assert sum(less > 0 for less, _ in pairs) > 300
