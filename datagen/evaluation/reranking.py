"""`eval --verifier`: a learned verifier picks among a model's samples, and replay says how well it picked."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from datagen.evaluation.scores import Attempts, best_of
from datagen.lintree.search.calibration import Calibration, ScoredSteps, report_on
from datagen.llm.identity import public_name
from datagen.runtime.options import require
from datagen.runtime.terminal import progress
from datagen_formats.chunking import chunks
from datagen_formats.errors import UsageError

if TYPE_CHECKING:
    from datagen.lintree.search.learned_verifier import Verifier

_TRACES_AT_ONCE = 1024


@dataclass(frozen=True)
class Reranking:
    best_of: dict[int, float]
    """For each k up to the number of runs, the solve rate of the one trace of k that the verifier scores highest."""
    calibration: Calibration
    """The verifier's own probabilities against replay. Here its `steps` are whole traces."""


@dataclass(frozen=True)
class Reranker:
    name: str
    verifier: "Verifier"

    @classmethod
    def load(cls, folder: str | Path, format: str) -> "Reranker":
        """Load the verifier in `folder`, which must have been trained on traces in this format."""
        require("train", "a trained verifier")
        from datagen.lintree.search.learned_verifier import load_verifier

        verifier = load_verifier(Path(folder))
        if verifier.format != format:
            raise UsageError(
                f"{folder} reads {verifier.format} traces, and these are {format}; train one with --config {format}"
            )
        return cls(public_name(Path(folder).expanduser()), verifier)

    def rerank(self, attempts: Attempts) -> Reranking:
        judged: list[float] = []
        with progress("verifying", attempts.solved.size) as advance:
            for pairs in chunks(zip(*attempts.pairs, strict=True), _TRACES_AT_ONCE):
                judged += self.verifier.judge([prompt for prompt, _ in pairs], [text for _, text in pairs])
                advance(len(pairs))
        scores, (count, runs) = np.array(judged), attempts.solved.shape
        groupings = {}
        for grouping, groups in attempts.groups().items():
            names = {place: name for name, places in groups.items() for place in places}
            groupings[grouping] = np.repeat([names.get(place, "") for place in range(count)], runs)
        problems = np.repeat(np.arange(count), runs)
        traces = ScoredSteps(problems, problems, scores, attempts.solved.ravel(), groupings)
        calibration = report_on(self.name, traces, scores, np.exp(scores), unjudged=0)
        return Reranking(best_of(attempts.solved, scores.reshape(count, runs)), calibration)
