"""`--lora`: peft trains low-rank adapters on frozen weights, and they are merged in at the end."""

from pathlib import Path

from peft import LoraConfig, PeftModel

from datagen.llm.identity import public_name
from datagen.llm.local_model import LocalModel

ADAPTER = "adapter"
"""The subfolder of a finished model that keeps the adapter alone."""


def lora_config(rank: int) -> LoraConfig:
    # With a fixed alpha, the best learning rate hardly depends on the rank.
    return LoraConfig(r=rank, lora_alpha=32, target_modules="all-linear", task_type="CAUSAL_LM")


def merge_adapter(model: LocalModel, trained: PeftModel, folder: Path) -> None:
    """Write the whole model into `folder`, beside the adapter that has been saved there.

    The weights are read again in float32, because in bfloat16 most of a small update would be rounded away.
    """
    merged = PeftModel.from_pretrained(model.load_weights(), folder / ADAPTER, torch_device="cpu")
    network = merged.merge_and_unload()
    network.config.update({name: getattr(trained.config, name) for name in ("use_cache", "eos_token_id")})
    network.generation_config = trained.generation_config
    network.save_pretrained(folder)
    model.tokenizer.save_pretrained(folder)
    for path in (folder / ADAPTER).iterdir():
        if not path.name.startswith("adapter_"):
            path.unlink()
    # peft has recorded the path that the first model has on this machine.
    config = merged.peft_config["default"]
    config.base_model_name_or_path = public_name(model.name)
    config.save_pretrained(str(folder / ADAPTER))
