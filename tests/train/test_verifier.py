import random
from pathlib import Path

import pytest

import datagen
from datagen.lintree.search.learned_verifier import VerifierText, encode, load_verifier
from datagen.llm.local_model import open_model
from datagen.train.heuristic_training import frontier_pairs
from datagen.train.verifier_examples import ExampleMaker, with_mistake
from tests.evaluation.test_traces import problem_in, rows_of, solves
from tests.retrac.distill.server import ChatServer, say

PROCESS = ExampleMaker(is_process=True, format="explicit", adds_mistakes=False, seed=0)


@pytest.fixture(scope="module")
def searched(traces):
    """Many searches of two problems, which between them pass through nearly every state."""
    varied = {"samples": 16, "search": "breadth-first", "search_temperature": 1.0}
    return datagen.make_traces(
        "navigation", size=4, train=2, rl=0, test=0, workers=1, out=traces.parent / "two", **varied
    ).path


@pytest.fixture(scope="module")
def verifier(searched):
    return datagen.train_model(searched, method="verifier", model="tiny", max_steps=60, out=searched.parent / "v").path


def sometimes_stops_early():
    """A model that leaves out the last action of its plan in every other reply on a problem."""
    asked = []

    def reply(request):
        asked.append(prompt := problem_in(request))
        return say(datagen.solve(prompt).explicit[:-2]) if asked.count(prompt) % 2 else solves(request)

    return reply


@pytest.mark.parametrize("format", ["explicit", "implicit"])
def test_the_labels_of_the_steps_are_those_of_the_steps_config(traces, format):
    made = PROCESS.examples(rows_of(traces, format, "train"))
    for (example, *_), row in zip(made, rows_of(traces, "steps", "train"), strict=True):
        assert [label for label in example.closer if label is not None] == row["labels"]
        assert all(example.sound)


@pytest.mark.parametrize("domain", ["navigation", "blocks", "sokoban", "countdown"])
def test_a_lines_label_says_whether_the_trace_up_to_it_has_a_fault(domain):
    draws, rows = random.Random(0), list(datagen.stream_traces(domain, limit=20, max_expansions=20))
    rows = [row | {"completion": with_mistake(row["completion"], draws)} for row in rows]
    rows += [row | {"completion": "\n\n".join(row["completion"].split("\n")[:3])} for row in rows[:3]]
    for (example, *_), row in zip(PROCESS.examples(rows), rows, strict=True):
        prefixes = [example.text.text[len(row["prompt"]) : end + 1] for end in example.text.ends]
        faults = [verdict.fault for verdict in datagen.verify_many([row["prompt"]] * len(prefixes), prefixes)]
        sound = [fault is None or fault.code in ("missing_goal", "missing_plan") for fault in faults] + [not faults[-1]]
        known = sound.index(False) + 1 if False in sound else len(sound)
        assert example.sound == sound[:known] + [None] * (len(sound) - known)
    assert sum(not datagen.verify(row["prompt"], row["completion"]).ok for row in rows[:20]) >= 15


@pytest.mark.parametrize("format", ["explicit", "implicit"])
def test_the_steps_from_the_start_are_written_as_a_sound_trace_begins(format):
    prompt = "Domain: blocks\nStart: S{ 0:A<B ; 1:C }\nGoal: S{ 0:C<B<A }\n"
    steps = [step for step in frontier_pairs([prompt]) if step.depth == 1]
    verdict = datagen.verify(prompt, VerifierText.of_siblings(steps, format).text.removeprefix(prompt))
    assert (verdict.format, verdict.parents, verdict.fault.code) == (format, (0, 0, 0), "missing_goal")


def test_with_a_real_tokenizer_each_output_is_read_where_its_line_ends(smollm):
    tokenizer, text = open_model(smollm).tokenizer, VerifierText.of_trace("Goal\n", "één A=(1,2)\n\n two \r\nPLAN U")
    [tokens], [positions] = encode(tokenizer, [text])
    read = [tokenizer.decode(tokens[: position + 1]) for position in positions]
    assert [each.split()[-1] for each in read] == ["A=(1,2)", "two", "U", f"U{tokenizer.eos_token}"]


def test_a_process_verifier_learns_its_labels_and_guides_a_search(cli, traces, searched, verifier):
    searches = ("--search", "best-first", "--search", "depth-first")
    [calibration] = cli("compare", searched, "--scorer", f"head:{verifier}", *searches, "--json").json["calibration"]
    assert calibration["overall"]["auroc"] > 0.9
    assert list(calibration["by"]["strategy"]) == ["best-first", "depth-first"]
    assert cli("eval", traces, "--model", verifier, "--json").json["solve_rate"] == 1


def test_a_traces_score_does_not_depend_on_the_others_in_its_batch(traces, verifier):
    rows, loaded = rows_of(traces, split="test"), load_verifier(Path(verifier))
    prompts, texts = [row["prompt"] for row in rows], ["", "\x00 ☃", *(row["completion"] for row in rows[2:])]
    alone = [loaded.judge([prompt], [text])[0] for prompt, text in zip(prompts, texts, strict=True)]
    assert loaded.judge(prompts, texts) == pytest.approx(alone, abs=1e-3)


@pytest.mark.parametrize("supervision", ["process", "outcome"])
def test_a_verifier_learns_from_saved_outputs_and_reranks_without_new_samples(cli, traces, supervision):
    with ChatServer(sometimes_stops_early()) as server:
        sampling = (
            "eval",
            traces,
            "--split",
            "train",
            "--limit",
            4,
            "--runs",
            2,
            "--model",
            "m",
            "--base-url",
            server.url,
        )
        assert cli(*sampling, "--out", "tries").code == 0
        flags = ("--method", "verifier", "--supervision", supervision, "--model", "tiny", "--max-steps", 60)
        assert cli("train", "tries", *flags, "--out", "v").code == 0
        report = cli(*sampling, "--out", "tries", "--verifier", "v", "--json").json
        text = cli(*sampling, "--out", "tries", "--verifier", "v").out
    assert len(server.requests) == 8
    assert report["reranking"]["best_of"] == {"1": 0.5, "2": 1}
    quality = report["reranking"]["calibration"]["overall"]
    assert (quality["steps"], quality["top1"]) == (8, 1)
    assert "best of 2   100.0%" in text
    if supervision == "outcome":
        assert "judges only whole traces" in cli("compare", traces, "--scorer", "head:v").err


def test_the_dry_run_shows_each_lines_labels(traces):
    preview = datagen.train_model(traces, method="verifier", model="tiny", dry_run=True)
    assert all(f"⟦{labels}⟧" in preview.example for labels in ("sound, closer", "not sound", "closer"))


def test_a_verifier_is_not_taken_for_another_kind_of_model(cli, traces, verifier, student):
    assert "holds no trained verifier" in cli("eval", traces, "--verifier", student).err
    assert "reads explicit traces" in cli("eval", traces, "--verifier", verifier, "--config", "implicit").err
    assert "writes no text" in cli("train", traces, "--model", verifier).err
    assert "writes no text" in cli("traces", "--from", traces, "--model", verifier).err
    assert "does nothing for --method sft" in cli("train", traces, "--supervision", "outcome").err


def test_outputs_with_no_mistake_are_refused(cli, traces):
    assert cli("eval", traces, "--split", "train", "--out", "perfect").code == 0
    assert "are all right" in cli("train", "perfect", "--method", "verifier", "--model", "tiny").err
