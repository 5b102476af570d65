"""Plans alone, thinned traces, the instruct form and preference pairs."""

import json
from collections import Counter, defaultdict
from pathlib import Path

import pytest

import datagen
from tests.cards.made import read_jsonl, write_jsonl
from tests.lintree.traces import reference
from tests.lintree.traces.examples import DOMAINS, EXPLICIT, PROMPT, column, made


def sampled():
    options = {"samples": 3, "search_temperature": 1.0, "keep_failed": True, "max_expansions": 16}
    return made("navigation", 60, test=10, size=6, **options)


def converted(source, out, **options):
    return datagen.open_dataset(datagen.convert(source, out, **options).path)


def steps_of(row):
    """Each step as the state that it leaves, its action and the state that it gives."""
    nodes = datagen.parse_trace(row["completion"], row["parents"]).nodes
    return [(nodes[node.parent].state, node.action, node.state) for node in nodes[1:]]


def test_the_plan_export_holds_the_last_line_alone(cli):
    plans = converted(sampled(), "plans", to="plan")
    assert column(plans, "completion") == [text.rpartition("\n")[2] for text in column(sampled(), "completion")]
    assert {"NO_PLAN"} < set(column(plans, "completion"))
    assert datagen.validate(plans).valid == sampled().counts.kept
    assert "right plan" in cli("show", "plans", "--row", column(plans, "solved").index(True)).out


@pytest.mark.parametrize(
    ("completion", "code"),
    [
        ("PLAN U L L U L L", None),
        ("PLAN U U L L L L", "illegal_plan"),
        ("PLAN U L L U L", "plan_misses_goal"),
        ("NO_PLAN", "wrong_column"),
        ("junk\nPLAN U L L U L L", "wrong_column"),
        (EXPLICIT, "wrong_column"),
    ],
)
def test_a_plan_alone_is_still_replayed(tmp_path, completion, code):
    write_jsonl(tmp_path / "plan.jsonl", [{"prompt": PROMPT, "completion": completion, "drop_level": 4}])
    assert [error.code for error in datagen.validate(tmp_path / "plan.jsonl").errors] == [code] * bool(code)


@pytest.mark.parametrize("domain", DOMAINS)
def test_each_drop_level_leaves_a_sound_part_of_the_search(tmp_path, domain):
    source = made(domain, 2000)
    thinned = converted(source, tmp_path / "thinned", drop=0.8)
    assert all(330 < rows < 470 for rows in Counter(column(thinned, "drop_level")).values())
    assert datagen.validate(thinned).valid == 4000
    detours = Counter()
    for before, row, twin in zip(source.rows(), thinned.rows(), thinned.rows("implicit"), strict=True):
        level, text = row["drop_level"], row["completion"]
        assert twin == row | {"completion": reference.implicit(text)} and row["plan"] == before["plan"]
        assert text == before["completion"] if level == 0 else "BLOCKED" not in text
        assert text == " ".join(["PLAN", *row["plan"]]) if level == 4 else reference.is_sound(row["prompt"], text)
        remaining = iter(steps_of(before))
        assert all(step in remaining for step in steps_of(row))
        detours[level, "before"] += before["expansions"] - len(row["plan"])
        detours[level, "after"] += max(0, row["expansions"] - len(row["plan"]))
    assert detours[1, "after"] == detours[1, "before"] and detours[3, "after"] == 0
    assert 0 < detours[2, "after"] < 0.75 * detours[2, "before"]


def test_the_draws_follow_the_seed_and_not_the_file_and_spare_failed_searches(tmp_path):
    one, other = (converted(sampled(), tmp_path / str(seed), drop="0,0,0.5,0.5", seed=seed) for seed in (0, 1))
    datagen.convert(sampled(), tmp_path / "rows.jsonl")
    datagen.convert(tmp_path / "rows.jsonl", tmp_path / "thinned.jsonl", drop="0,0,0.5,0.5")
    from_file = [row["completion"] for row in read_jsonl(tmp_path / "thinned.jsonl")]
    assert from_file == column(one, "completion") != column(other, "completion")
    assert {(row["solved"], row["drop_level"]) for row in one.rows()} == {(False, 0), (True, 3), (True, 4)}
    assert datagen.validate(tmp_path / "thinned.jsonl").ok


@pytest.mark.parametrize("config", ["explicit", "implicit"])
def test_the_instruct_form_states_the_rules_and_earns_the_same_reward(tmp_path, config):
    chats = converted(sampled(), tmp_path / "chats", to="messages", instruct=True)
    for row, chat in zip(sampled().rows(config), chats.rows(config), strict=True):
        (user, reply), (search, _, last) = chat["messages"], row["completion"].rpartition("\n")
        assert user["content"].startswith("An agent A") and user["content"].endswith(row["prompt"])
        assert ("sid=" in user["content"]) == (config == "explicit") and "NO_PLAN" in user["content"]
        assert reply == {"role": "assistant", "content": f"<think>\n{search}\n</think>\n\n{last}"}
        assert datagen.reward([[user]], [[reply]]) == datagen.reward([row["prompt"]], [row["completion"]])
    assert datagen.validate(chats).ok


def test_a_thinned_chat_validates_and_a_wrong_plan_in_one_does_not(tmp_path):
    path = datagen.convert(sampled(), tmp_path / "chats.jsonl", to="messages", instruct=True, drop=1).path
    assert datagen.validate(path).ok
    row = next(row for row in read_jsonl(path) if row["drop_level"] == 4)
    assert row["messages"][1]["content"].startswith("<think>\n\n</think>\n\nPLAN ")
    row["messages"][1]["content"] = row["messages"][1]["content"][:-2]
    write_jsonl(path, [row])
    assert [error.code for error in datagen.validate(path).errors] == ["plan_misses_goal"]


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_a_pair_holds_the_traces_with_the_highest_and_the_lowest_reward(tmp_path, is_shuffled):
    source = datagen.mix(sampled(), out=tmp_path / "mix") if is_shuffled else sampled()
    pairs, rewards = converted(source, tmp_path / "pairs", to="preference"), defaultdict(dict)
    for row in source.rows("implicit", "train"):
        rewards[row["id"]][row["completion"]] = datagen.reward([row["prompt"]], [row["completion"]])[0]
    rows = list(pairs.rows("implicit", "train"))
    for row in rows:
        own = rewards[row["id"]]
        assert (own[row["chosen"]], own[row["rejected"]]) == (max(own.values()), min(own.values()))
        assert (row["rejected_expansions"] is None) == row["rejected"].endswith("NO_PLAN")
    paired = [row["id"] for row in rows]
    assert len(paired) == len(set(paired)) > 30
    assert {id for id, own in rewards.items() if len(set(own.values())) > 1} <= set(paired)
    assert datagen.validate(pairs).ok


def test_a_models_outputs_are_paired_and_a_swapped_pair_is_an_error(tmp_path):
    write_jsonl(tmp_path / "in.jsonl", [{"prompt": PROMPT, "completion": text} for text in ("No idea.", EXPLICIT, "")])
    done = datagen.convert(tmp_path / "in.jsonl", tmp_path / "pairs.jsonl", to="preference")
    (pair,) = read_jsonl(done.path)
    assert (pair["chosen"], pair["rejected"], done.skipped) == (EXPLICIT, "", {"unpaired": 1})
    write_jsonl(done.path, [pair, pair | {"chosen": "No idea.", "rejected": EXPLICIT}, pair | {"rejected": EXPLICIT}])
    errors = datagen.validate(done.path).errors
    assert [(error.row, error.code) for error in errors] == [(1, "missing_root"), (2, "wrong_preference")]


def test_pairs_in_instruct_form_are_chats(tmp_path, load_dataset):
    pairs = converted(sampled(), tmp_path / "pairs", to="preference", instruct=True)
    row = load_dataset(pairs.path)["train"][0]
    assert [row[name][0]["role"] for name in ("prompt", "chosen", "rejected")] == ["user", "assistant", "assistant"]
    assert datagen.validate(pairs).ok


@pytest.mark.parametrize("flags", ["--to plan", "--drop 0.5 --seed 3", "--to preference", "--to messages --instruct"])
def test_each_export_is_pushed_and_its_card_makes_it_again(cli, hub, load_dataset, flags):
    assert cli("convert", sampled().path, *flags.split(), "--out", "export").code == 0
    export = datagen.open_dataset("export")
    assert cli("push", "export", "owner/export").code == 0
    assert load_dataset("owner/export")["test"].to_list() == list(export.rows(split="test"))
    assert cli("show", "export", "--html", "page.html").code == 0
    Path("navigation").symlink_to(sampled().path)
    assert cli(*export.manifest.recipe.command, "--out", "again").code == 0
    assert datagen.open_dataset("again").manifest.shards == export.manifest.shards


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--drop 2", "--drop 2 is no share"),
        ("--drop 0.5,0.5", "one for each of the four levels"),
        ("--drop nan", "is no share"),
        ("--to tree --drop 0.5", "--drop does nothing with --to tree"),
        ("--to plan --seed 1", "--seed does nothing without --drop"),
        ("--instruct", "--instruct does nothing without"),
        ("--to preference", "make it with --samples"),
        ("--to plan --config steps", "this export is for traces"),
    ],
)
def test_a_wrong_export_is_one_line_that_names_the_fix(cli, flags, message):
    run = cli("convert", made("blocks", 5, labels=True).path, *flags.split(), "--out", "out.jsonl")
    assert run.code and message in run.err.splitlines()[-1]
    assert not Path("out.jsonl").exists()


def test_a_trace_that_is_not_sound_is_not_thinned(cli):
    Path("in.jsonl").write_text(json.dumps({"prompt": PROMPT, "completion": EXPLICIT[:-2]}))
    assert "plan_misses_goal" in cli("convert", "in.jsonl", "--to", "plan", "--out", "out.jsonl").err
