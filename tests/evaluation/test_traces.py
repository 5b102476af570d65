import shutil
from pathlib import Path

import pytest
from transformers import AutoModelForCausalLM, AutoTokenizer

import datagen
from tests.flags import overridden
from tests.retrac.distill.server import ChatServer, refuse, say
from tests.train.made import weights


def rows_of(folder, config=None, split=None):
    return list(datagen.open_dataset(folder).rows(config, split))


def problem_in(request):
    return request.text[request.text.rindex("Domain: ") :]


def solves(request):
    return say(datagen.solve(problem_in(request)).explicit)


def test_valid_and_correct_and_the_two_failures_are_reported_apart(cli, traces):
    rows = rows_of(traces, split="test")
    texts = [row["completion"] for row in rows]
    texts[0] = texts[0].rpartition(" ")[0]
    texts[1] = texts[1].replace("sid=1 ", "sid=7 ", 1)
    texts[2] = "I cannot \x1b[31m"
    answers = {row["prompt"]: text for row, text in zip(rows, texts, strict=True)}
    with ChatServer(lambda request: say(answers[problem_in(request)])) as server:
        report = cli("eval", traces, "--model", "m", "--base-url", server.url, "--json").json
    assert (report["solve_rate"], report["valid_rate"], report["correct_rate"]) == (3 / 6, 4 / 6, 4 / 6)
    assert (report["search_failures"], report["extraction_failures"]) == (2, 1)
    assert report["solve_rate_se"] == pytest.approx((0.3 / 6) ** 0.5)
    assert report["expansions"] == pytest.approx(sum(row["expansions"] for row in rows[3:]) / 3)
    assert report["diversity"] > 0

    saved = rows_of(report["outputs"])
    assert [(row["id"], row["completion"]) for row in saved] == [(r["id"], t) for r, t in zip(rows, texts, strict=True)]
    assert [row["error"] for row in saved] == ["plan_misses_goal", "skipped_sid", "missing_root", None, None, None]
    shown = cli("show", report["outputs"], "--id", rows[1]["id"])
    assert shown.code == 0
    assert "skipped_sid" in shown.out
    assert server.url not in Path(report["outputs"], "manifest.json").read_text()


@pytest.mark.parametrize("config", ["explicit", "implicit"])
def test_an_untrained_model_gets_the_rules_and_an_example_from_another_split(cli, traces, config):
    with ChatServer(solves) as server:
        cli("eval", traces, "--model", "m", "--config", config, "--base-url", server.url, "--limit", 1)
    [request], asked = server.requests, rows_of(traces, split="test")[0]["prompt"]
    assert request.text.startswith(datagen.Problem.parse(asked).puzzle.about)
    assert request.text.endswith(asked)
    assert request["temperature"] == 0
    assert ("sid=" in request.text) == (config == "explicit")
    shown = [
        split
        for split in ("train", "rl", "test")
        for row in rows_of(traces, config, split)
        if row["completion"] in request.text
    ]
    assert shown in (["train"], ["rl"])


def test_a_trained_model_gets_the_bare_prompt(cli, traces, student):
    for model, flags in ((student, []), ("m", ["--no-brief"])):
        with ChatServer(solves) as server:
            cli("eval", traces, "--model", model, "--base-url", server.url, "--limit", 1, *flags)
        assert server.requests[0].messages == [{"role": "user", "content": rows_of(traces, split="test")[0]["prompt"]}]


def test_a_trace_that_the_server_files_under_reasoning_still_counts(cli, traces):
    with ChatServer(lambda request: say(None, reasoning=datagen.solve(problem_in(request)).explicit)) as server:
        assert cli("eval", traces, "--model", "m", "--base-url", server.url, "--json").json["solve_rate"] == 1


def test_no_reply_is_paid_for_twice_after_a_failure_or_a_higher_limit(cli, traces):
    with ChatServer(lambda request: solves(request) if len(server.requests) != 3 else refuse(401)) as server:
        command = ("eval", traces, "--model", "m", "--base-url", server.url, "--concurrency", 1, "--json")
        assert cli(*command, "--limit", 4).code == 1
        assert cli(*command, "--limit", 4).json["rows"] == 4
        assert cli(*command).json["solve_rate"] == 1
        assert "from an earlier run" in cli(*command).err
        cli(*command, "--overwrite")
        assert len(server.requests) == 6 + 1
        cli(*command, "--fresh")
        assert len(server.requests) == 6 + 1 + 6


def test_batched_decoding_writes_what_generate_writes_for_each_prompt_alone(traces, student, tmp_path, monkeypatch):
    monkeypatch.setattr("datagen.evaluation.decoding._SPARE_TOKENS", 7)
    report = datagen.evaluate(traces, model=student, max_tokens=50, out=tmp_path / "out")
    model, tokenizer = AutoModelForCausalLM.from_pretrained(student), AutoTokenizer.from_pretrained(student)
    for row in rows_of(report.outputs):
        tokens = model.generate(**tokenizer(row["prompt"], return_tensors="pt"), max_new_tokens=50, do_sample=False)
        assert tokenizer.decode(tokens[0], skip_special_tokens=True) == row["prompt"] + row["completion"]


def test_sampling_follows_the_seed(traces, student, tmp_path):
    def sampled(name, seed):
        options = {"temperature": 2.0, "top_p": 0.9, "max_tokens": 20}
        return rows_of(datagen.evaluate(traces, model=student, seed=seed, out=tmp_path / name, **options).outputs)

    assert sampled("a", 1) == sampled("b", 1) != sampled("c", 2)


def test_a_model_is_scored_in_its_own_format_and_anew_once_it_is_trained_again(cli, traces):
    reports = []
    for seed in (0, 1):
        cli(
            "train",
            traces,
            "--config",
            "implicit",
            "--model",
            "tiny",
            "--max-steps",
            1,
            "--seed",
            seed,
            "--out",
            "m",
            "--overwrite",
        )
        reports.append(cli("eval", traces, "--model", "m", "--max-tokens", 5, "--json").json)
    assert reports[0]["format"] == "implicit"
    assert reports[0]["outputs"] != reports[1]["outputs"]


def test_the_outputs_pass_validation_as_a_dataset_and_load_in_datasets(cli, traces, load_dataset):
    report = cli("eval", traces, "--json").json
    assert report["solve_rate"] == 1
    assert cli("validate", report["outputs"]).code == 0
    assert load_dataset(report["outputs"])["test"]["completion"] == [
        r["completion"] for r in rows_of(traces, split="test")
    ]


def test_a_question_set_is_researched(cli):
    assert cli("questions", "--count", 4, "--workers", 1, "--out", "asked").code == 0
    report = cli("eval", "asked", "--split", "all", "--rounds", 2, "--runs", 1, "--workers", 1, "--json").json
    assert report["questions"] == 4
    assert report["scores"]["RT@2"]["accuracy"] > 0
    assert "--constrain does nothing on questions" in cli("eval", "asked", "--constrain").err


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["--config", "steps"], "use explicit or implicit"),
        (["--rounds", 2], "does nothing on traces"),
        (["--limit", 0], "out of range"),
        (["--runs", 0], "out of range"),
        (["--runs", 2, "--temperature", 0], "all 2 attempts would be the same"),
        (["--model", "data/nope"], "does not exist"),
        (["--constrain", "--base-url", "http://127.0.0.1:9/v1"], "--constrain needs the model in this process"),
        (["--split", "dev"], "it has train, rl, test"),
    ],
)
def test_a_wrong_call_is_one_line_with_the_fix(cli, traces, flags, advice):
    run = cli("eval", traces, *overridden(["--model", "tiny"], flags))
    assert run.code
    assert advice in run.err


def test_a_damaged_model_is_named(cli, traces, student):
    assert weights(shutil.copytree(student, "copy"))
    Path("copy/model.safetensors").write_bytes(b"torn")
    assert "copy cannot be loaded" in cli("eval", traces, "--model", "copy").err
