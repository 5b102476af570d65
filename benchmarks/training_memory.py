"""Compares the memory that `datagen train --dry-run` estimates with the peak of the tensors that a run holds.

    python -m benchmarks.training_memory

A small model really trains, through `datagen.train_model`, on the CPU in bfloat16. The default students take the same
steps on torch's fake tensors, which have shapes and no content. Neither counts what a GPU adds: its kernels' scratch
space, its allocator's gaps and the CUDA context.
"""

import json
import weakref
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from peft import get_peft_model
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from transformers import AutoModelForCausalLM, LlamaConfig, Qwen3Config
from transformers.utils import logging
from trl.trainer.utils import add_fused_lm_head

import datagen
from datagen.llm.tiny_model import chat_tokenizer
from datagen.train.lora import lora_config
from datagen.train.memory import GB, ModelShape


def qwen3(layers, width, mlp_width, heads, key_heads=8, head=128, vocabulary=151_936, tied=True):
    return Qwen3Config(
        vocab_size=vocabulary,
        num_hidden_layers=layers,
        hidden_size=width,
        intermediate_size=mlp_width,
        num_attention_heads=heads,
        num_key_value_heads=key_heads,
        head_dim=head,
        tie_word_embeddings=tied,
        max_position_embeddings=262_144,
    )


STUDENTS = {"Qwen3-0.6B": qwen3(28, 1024, 3072, 16), "Qwen3-4B": qwen3(36, 2560, 9728, 32)}
SMALL = qwen3(6, 256, 768, 8, key_heads=2, head=32, vocabulary=4096)
# The estimate's factors were not fitted to these two.
SMALL_LLAMA = LlamaConfig(
    vocab_size=1000, num_hidden_layers=4, hidden_size=384, intermediate_size=1536, num_attention_heads=6
)
STUDENTS["Qwen3-8B"] = qwen3(36, 4096, 12_288, 32, tied=False)


class PeakMemory(TorchDispatchMode):
    """Adds up the storage of every tensor that is made, for as long as it lives."""

    def __init__(self):
        super().__init__()
        self.held, self.peak, self._known = 0, 0, set()

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        result = operation(*arguments, **keywords or {})
        for tensor in tree_leaves(result):
            if isinstance(tensor, torch.Tensor) and tensor.device.type != "meta":
                self._count(tensor.untyped_storage())
        return result

    def _count(self, storage):
        if id(storage) not in self._known:
            self._known.add(id(storage))
            self.held += storage.nbytes()
            self.peak = max(self.peak, self.held)
            weakref.finalize(storage, self._release, id(storage), storage.nbytes())

    def _release(self, key, size):
        self._known.remove(key)
        self.held -= size


def real_run(folder, config, tokens, lora):
    """Return the dry run's estimate and the peak of two steps, each of two micro-batches of one long row."""
    tokenizer, model, table = chat_tokenizer(["a"]), folder / "model", folder / "rows.jsonl"
    tokenizer.save_pretrained(model)
    AutoModelForCausalLM.from_config(config).save_pretrained(model)
    table.write_text(f"{json.dumps({'prompt': 'x', 'completion': 'y' * (tokens - 2)})}\n" * 2)
    options = {"model": model, "lora": lora, "batch_size": 2, "micro_batch_size": 1, "max_steps": 2}
    estimate = datagen.train_model(table, dry_run=True, **options).memory_bytes
    with PeakMemory() as memory:
        datagen.train_model(table, out=folder / "out", trainer_args={"bf16": True}, **options)
    return estimate, memory.peak


def move_to_fake_cpu(network):
    """Give a network on the meta device fake tensors, which `Module.to` cannot do. Tied weights stay tied."""
    made = {
        id(old): torch.nn.Parameter(torch.empty(old.shape, dtype=old.dtype), old.requires_grad)
        for old in (*network.parameters(), *network.buffers())
    }
    places = [held for module in network.modules() for held in (module._parameters, module._buffers)]
    updates = [{name: made[id(old)] for name, old in held.items() if old is not None} for held in places]
    for held, update in zip(places, updates, strict=True):
        held.update(update)


def fake_run(config, sequences, tokens, lora_rank):
    """Return the estimate, and the peak of a micro-batch that comes after others, as `SFTTrainer` computes it."""
    estimate = sum(ModelShape.of(config).training_bytes(sequences * tokens, lora_rank).values())
    with torch.device("meta"):
        network = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16 if lora_rank else torch.float32)
        add_fused_lm_head(network, outputs=("log_probs", "entropy", "is_top1"))
        network = get_peft_model(network, lora_config(lora_rank)) if lora_rank else network
    with FakeTensorMode(), PeakMemory() as memory:
        move_to_fake_cpu(network)
        network.activation_checkpointing_enable()
        network.train()
        trained = [weight for weight in network.parameters() if weight.requires_grad]
        for weight in trained:
            weight.grad = torch.zeros_like(weight)
        (optimizer := torch.optim.AdamW(trained, fused=True)).step()
        ids = torch.zeros(sequences, tokens, dtype=torch.long)
        with torch.autocast("cpu", torch.bfloat16):
            # transformers cannot see that a fake mask hides nothing, so it is told that there is none.
            given = {"input_ids": ids, "labels": ids, "attention_mask": {"full_attention": None}}
            loss = -network(**given, fused_lm_head=True).log_probs.sum()
        loss.backward()
        optimizer.step()
    return estimate, memory.peak


def main():
    print("| Model | Tensors | Trained | Micro-batch | Estimate, GB | Peak, GB |\n|---|---|---|--:|--:|--:|")

    def row(name, tensors, lora, batch, estimate, peak):
        trained = "LoRA" if lora else "All"
        print(f"| {name} | {tensors} | {trained} | {batch} | {estimate / GB:.3g} | {peak / GB:.3g} |", flush=True)

    logging.disable_progress_bar()
    for name, config, tokens, lora in (
        ("Qwen3, 6 layers of width 256", SMALL, 1024, False),
        ("Qwen3, 6 layers of width 256", SMALL, 1024, True),
        ("Llama, 4 layers of width 384", SMALL_LLAMA, 768, False),
    ):
        with TemporaryDirectory() as folder:
            row(name, "Real", lora, f"1 × {tokens:,}", *real_run(Path(folder), config, tokens, lora))
    for name, sequences, tokens, rank in (
        ("Qwen3-0.6B", 2, 16_384, None),
        ("Qwen3-4B", 1, 65_536, 32),
        ("Qwen3-4B", 1, 65_536, None),
        ("Qwen3-4B", 1, 4096, None),
        ("Qwen3-8B", 1, 32_768, 32),
    ):
        row(name, "Fake", rank, f"{sequences} × {tokens:,}", *fake_run(STUDENTS[name], sequences, tokens, rank))


if __name__ == "__main__":
    main()
