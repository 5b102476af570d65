"""The pieces of the study. Each one trains a new tiny model with a fixed amount of compute, and scores it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

Recipe = Literal["sft", "grpo", "bootstrap", "plan"]

SEEDS = (0, 1)
SFT_SHARE = 0.75
"""The share of the compute that goes to SFT in a recipe of two stages."""

# CPU seconds for each TFLOP, measured on one thread of an AMD EPYC (Zen 5). They only serve to estimate times.
_SFT_SECONDS = {"navigation": 17, "blocks": 32}
_SMALL_SFT_SECONDS, _DEEP_SFT_SECONDS = 23, 31
_SECOND_STAGE_SECONDS = {"grpo": 220, "bootstrap": 150}


@dataclass(frozen=True, kw_only=True)
class Training:
    """How a model is trained. The defaults are those of `datagen train --model tiny`."""

    format: str = "explicit"
    recipe: Recipe = "sft"
    min_backtracks: int = 0
    """The fewest backtracks in a trace that is trained on. The test problems are not chosen by it."""
    is_mixed: bool = False
    """Whether `min_backtracks` holds for only half of the rows, and the others are ordinary ones."""
    layers: int = 3
    width: int = 96
    sid_tokens: Literal["shared", "separate"] = "separate"
    """Whether a sid is the same token where its node is made and where it is cited."""
    share_of_compute: float = 1


@dataclass(frozen=True, kw_only=True)
class Scale:
    """The puzzle, the compute that each model gets, and the number of test problems."""

    domain: str = "navigation"
    size: int | None = None
    """The side of the grid. None stands for the paper's sizes."""
    teraflops: float
    test: int = 2000

    @property
    def name(self) -> str:
        return f"{self.domain}{self.size or ''}"

    @property
    def title(self) -> str:
        return "4 to 10 blocks" if self.domain == "blocks" else f"{self.size or 10}x{self.size or 10} Navigation"


@dataclass(frozen=True)
class Piece:
    scale: Scale
    arm: str
    training: Training
    seed: int

    @property
    def name(self) -> str:
        return f"{self.scale.name}-{self.arm}-{self.seed}"

    @property
    def teraflops(self) -> float:
        return self.scale.teraflops * self.training.share_of_compute

    @property
    def expected_minutes(self) -> float:
        seconds = _DEEP_SFT_SECONDS if self.training.layers > Training.layers else _SMALL_SFT_SECONDS
        seconds = _SFT_SECONDS.get(self.scale.name, seconds)
        second_stage = _SECOND_STAGE_SECONDS.get(self.training.recipe, seconds)
        return self.teraflops * (SFT_SHARE * seconds + (1 - SFT_SHARE) * second_stage) / 60


@dataclass(frozen=True)
class Plan:
    formats: tuple[Scale, ...]
    """The scales of experiment 1."""
    recipes: Scale
    """The scale of experiment 2. If experiment 1 has it too, the two share their equal pieces."""
    paper: tuple[Scale, ...]
    """The scales of experiment 3."""
    paper_layers: int
    paper_width: int
    seeds: tuple[int, ...] = SEEDS


_IMPLICIT, _SHARED_SIDS = Training(format="implicit"), Training(sid_tokens="shared")
# Each arm has a name and a label. An implicit row has about three quarters of an explicit one's tokens, so with two
# thirds of the compute it sees fewer rows. Six layers of width 64 have about as many weights as three of width 96.
FORMAT_ARMS = {
    "implicit": ("Implicit", _IMPLICIT),
    "explicit": ("Explicit", Training()),
    "implicit-fewer-rows": ("Implicit, 2/3 of the compute", replace(_IMPLICIT, share_of_compute=0.67)),
    "shared-sids": ("Shared sids", _SHARED_SIDS),
    "implicit-deep": ("Implicit, 6 layers", replace(_IMPLICIT, layers=6, width=64)),
    "shared-sids-deep": ("Shared sids, 6 layers", replace(_SHARED_SIDS, layers=6, width=64)),
    "implicit-hard": ("Implicit, harder rows", replace(_IMPLICIT, min_backtracks=2)),
    "shared-sids-hard": ("Shared sids, harder rows", replace(_SHARED_SIDS, min_backtracks=2)),
}
RECIPE_ARMS = {
    "explicit": ("SFT", Training()),
    "grpo": ("SFT, then GRPO (the paper's)", Training(recipe="grpo")),
    "mixed": ("SFT, half on harder rows", Training(min_backtracks=4, is_mixed=True)),
    "plan": ("SFT on plans alone", Training(recipe="plan")),
    "bootstrap": ("SFT, then bootstrapping", Training(recipe="bootstrap")),
}

_MEDIUM = Scale(size=8, teraflops=30)
FULL = Plan(
    formats=(Scale(size=6, teraflops=5), _MEDIUM),
    recipes=_MEDIUM,
    paper=(Scale(teraflops=400, test=1000), Scale(domain="blocks", teraflops=220, test=1000)),
    paper_layers=4,
    paper_width=128,
)
_TOY = Scale(size=4, teraflops=0.004, test=8)
TOY = Plan(
    (_TOY,), _TOY, (Scale(domain="blocks", teraflops=0.001, test=4),), paper_layers=1, paper_width=32, seeds=(0,)
)
"""A size that shows in a minute that every piece runs. Its models learn next to nothing."""


def format_pieces(plan: Plan) -> Iterator[Piece]:
    for scale in plan.formats:
        yield from (Piece(scale, arm, how, seed) for seed in plan.seeds for arm, (_, how) in FORMAT_ARMS.items())


def recipe_pieces(plan: Plan) -> Iterator[Piece]:
    return (Piece(plan.recipes, arm, how, seed) for seed in plan.seeds for arm, (_, how) in RECIPE_ARMS.items())


def paper_pieces(plan: Plan, best_arm: str) -> Iterator[Piece]:
    """Yield the pieces of experiment 3, which takes the arm that won experiment 2."""
    training = replace(RECIPE_ARMS[best_arm][1], layers=plan.paper_layers, width=plan.paper_width)
    for scale in plan.paper:
        piece = Piece(scale, best_arm, training, plan.seeds[0])
        # Here the limit is on time. Sampling is slow, so a recipe that samples gets less compute than SFT would.
        sft_minutes = replace(piece, training=replace(training, recipe="sft")).expected_minutes
        share = round(sft_minutes / piece.expected_minutes, 2)
        yield replace(piece, training=replace(training, share_of_compute=share))
