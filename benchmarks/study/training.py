"""Runs one piece: makes its rows, trains a model until the piece's compute is spent, and scores it.

Compute is counted in the usual way: 6 operations for each weight and trained token, and 2 for each sampled token. The
weights are all but the input embeddings, and prompts count as tokens.
"""

import re
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from transformers import AutoModelForCausalLM
from transformers.utils import logging

import datagen
from benchmarks.study.plan import SFT_SHARE, Piece
from benchmarks.study.results import PieceResult, Scores
from datagen.llm.local_model import tokens_of
from datagen.llm.model_metadata import METADATA_KEY
from datagen.llm.tiny_model import TRACE_TOKEN, tiny_config, trace_tokenizer

SHARED_SID_TOKEN = rf"\n?EXPAND(?= sid=)|{TRACE_TOKEN}"
"""Makes `EXPAND` a token of its own, so that ` sid=1` is the same token where it is made and where it is cited."""

_TRAINING, _SAMPLING = 6, 2
_BATCH, _GRPO_BATCH, _SAMPLES = 32, 8, 8
_BOOTSTRAP_RATE = 1e-3
_SAMPLED_ROWS = 5000
_TEST_SEED, _MIXED_SEED = 100, 200
_SIDS = re.compile(r"EXPAND sid=(\d+) ACT .* -> sid=(\d+) ")


@dataclass(frozen=True)
class _NewModel:
    path: Path
    weights: int
    tokens_per_row: float

    def rows_for(self, teraflops: float, operations: int, batch: int) -> int:
        """The rows that this compute pays for at so many operations a weight and token, in whole batches."""
        return batch * max(1, round(teraflops * 1e12 / (operations * self.weights * self.tokens_per_row * batch)))


def run_piece(piece: Piece, work: Path) -> PieceResult:
    """Run the piece in its own folder under `work`. Each of its commands goes on from where an earlier run stopped."""
    folder, started, recipe = work / piece.name, time.process_time(), piece.training.recipe
    was_begun = folder.exists()
    new = _new_model(piece, folder)
    first_stage = piece.teraflops * (1 if recipe in ("sft", "plan") else SFT_SHARE)
    rows = new.rows_for(first_stage, _TRAINING, _BATCH)
    model = _train(piece, _rows(piece, folder / "rows", train=rows), new.path, folder / "sft", **_sft_options(piece))
    if recipe in _SECOND_STAGES:
        model = _SECOND_STAGES[recipe](piece, folder, new, model, piece.teraflops - first_stage)

    test = _problems(piece, folder / "test", _TEST_SEED, test=piece.scale.test)
    report = datagen.evaluate(test, model=model, config=piece.training.format, out=folder / "outputs")
    backtracks = {name: Scores.of(group) for name, group in report.by["backtracks"].items()}
    seconds = None if was_begun else round(time.process_time() - started)
    return PieceResult(
        piece, new.weights, rows, seconds, Scores.of(report), backtracks, backtrack_faults(report.outputs)
    )


def backtrack_faults(outputs: str | Path) -> int:
    """Count the explicit traces whose first fault is on a line that goes back to an earlier node."""
    rows = (row for row in datagen.open_dataset(outputs).rows() if row["error_line"])
    lines = (line for row in rows for line in row["completion"].split("\n")[row["error_line"] - 1 :][:1])
    return sum(int(sids[1]) < int(sids[2]) - 1 for line in lines if (sids := _SIDS.match(line)))


def _problems(piece: Piece, out: Path, seed: int, **options: Any) -> Path:
    wanted = {"train": 0, "rl": 0, "test": 0} | options
    return datagen.make_traces(piece.scale.domain, size=piece.scale.size, seed=seed, out=out, workers=1, **wanted).path


def _rows(piece: Piece, out: Path, **counts: int) -> Path:
    """Make the rows that the piece trains on."""
    if piece.training.is_mixed:
        halves = {split: count // 2 for split, count in counts.items()}
        hard = _problems(piece, out / "hard", piece.seed, min_backtracks=piece.training.min_backtracks, **halves)
        # With the same seed, the ordinary half would begin with many of the same problems.
        ordinary = _problems(piece, out / "ordinary", piece.seed + _MIXED_SEED, **halves)
        return datagen.mix([hard, ordinary], out=out / "mixed").path
    traces = _problems(piece, out, piece.seed, min_backtracks=piece.training.min_backtracks, **counts)
    if piece.training.recipe != "plan":
        return traces
    datagen.convert(traces, plans := out.with_name(f"{out.name}-plans"), to="plan")
    return plans


def _config(piece: Piece) -> str:
    return "plan" if piece.training.recipe == "plan" else piece.training.format


def _new_model(piece: Piece, folder: Path) -> _NewModel:
    """Save an untrained model of the piece's shape, with a tokenizer that is made from a sample of its rows."""
    training, count = piece.training, min(_SAMPLED_ROWS, 10 * piece.scale.test)
    sample = datagen.open_dataset(_rows(piece, folder / "sample", train=count))
    texts = [row[name] for row in sample.rows(_config(piece)) for name in ("prompt", "completion")]
    tokenizer = trace_tokenizer(texts, SHARED_SID_TOKEN if training.sid_tokens == "shared" else TRACE_TOKEN)
    config = tiny_config(tokenizer, training.layers, training.width)
    setattr(config, METADATA_KEY, {"tiny": True})
    torch.manual_seed(piece.seed)
    network = AutoModelForCausalLM.from_config(config)
    logging.disable_progress_bar()
    network.save_pretrained(folder / "new")
    tokenizer.save_pretrained(folder / "new")
    tokens_per_row = 2 * fmean(map(len, tokens_of(tokenizer, texts))) + 1
    return _NewModel(folder / "new", network.num_parameters(exclude_embeddings=True), tokens_per_row)


def _sft_options(piece: Piece) -> dict[str, int]:
    """Each row is seen once. At the paper's sizes a few rows are very long, so the memory for a batch is bounded."""
    return {"epochs": 1} | ({} if piece.scale.size else {"micro_batch_size": 8, "max_length": 4096})


def _train(piece: Piece, rows: Path, model: Path, out: Path, **options: Any) -> Path:
    return Path(datagen.train_model(rows, config=_config(piece), model=model, seed=piece.seed, out=out, **options).path)


def _grpo(piece: Piece, folder: Path, new: _NewModel, model: Path, teraflops: float) -> Path:
    problems = new.rows_for(teraflops, _SAMPLES * (_SAMPLING + _TRAINING), _GRPO_BATCH)
    rows = _rows(piece, folder / "rl", rl=problems)
    return _train(piece, rows, model, folder / "grpo", method="grpo", rollouts=_SAMPLES, batch_size=_GRPO_BATCH)


def _bootstrap(piece: Piece, folder: Path, new: _NewModel, model: Path, teraflops: float) -> Path:
    """Sample the model on new problems, and train it on its shortest sound trace of each."""
    problems = new.rows_for(teraflops, _SAMPLES * _SAMPLING + _TRAINING, _BATCH)
    rows = _rows(piece, folder / "rl", rl=problems)
    own = datagen.bootstrap_traces(rows, model=model, samples=_SAMPLES, split="rl", seed=piece.seed, out=folder / "own")
    if not own.counts.kept:
        return model
    return _train(
        piece, own.path, model, folder / "again", split="rl", learning_rate=_BOOTSTRAP_RATE, **_sft_options(piece)
    )


_SECOND_STAGES = {"grpo": _grpo, "bootstrap": _bootstrap}
