"""How this process was launched: alone, or as one of several that `accelerate launch` started."""

import os
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import DeepSpeedPlugin

from datagen.llm.local_model import best_device
from datagen_formats.errors import UsageError

FSDP_CONFIG = Path(__file__).with_name("fsdp.yaml")
FSDP_COMMAND = f"accelerate launch --config_file {FSDP_CONFIG} --num_processes N --no_python datagen train ..."


def processes() -> Any:
    """Return accelerate's view of this process and the others."""
    # The others wait while the first one tokenizes, which on a large set of samples outlasts the usual timeout.
    return PartialState(cpu=best_device().type == "cpu", timeout=timedelta(hours=12))


def uses_fsdp() -> bool:
    return os.environ.get("ACCELERATE_USE_FSDP", "").lower() == "true"


def check_launch(can_shard: bool) -> None:
    """Refuse, before any work is done, a launch that would not end in a whole model or would not do what it says."""
    if torch.cuda.device_count() > 1 and processes().num_processes == 1:
        raise UsageError(
            "several GPUs are visible; run `accelerate launch --no_python datagen train ...` to use them all, "
            "or choose one with CUDA_VISIBLE_DEVICES"
        )
    if os.environ.get("ACCELERATE_USE_DEEPSPEED", "").lower() == "true" and DeepSpeedPlugin().zero_stage == 3:
        raise UsageError(f"ZeRO-3 may leave no whole model; shard with FSDP instead: {FSDP_COMMAND}")
    if uses_fsdp() and not can_shard:
        raise UsageError("FSDP is for sft and grpo on a pretrained model; launch this run without it")
    if uses_fsdp() and processes().distributed_type in ("NO", "MULTI_CPU"):
        raise UsageError("accelerate shards a model only among several GPUs; launch this run without FSDP")
