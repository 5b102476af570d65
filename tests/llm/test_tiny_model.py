import copy

import torch
from transformers import AutoModelForCausalLM

from datagen.llm.tiny_model import speed_up_on_cpu, tiny_config, trace_tokenizer


def test_the_faster_training_gives_nearly_the_same_gradients_and_leaves_inference_exact():
    torch.manual_seed(0)
    plain = AutoModelForCausalLM.from_config(tiny_config(trace_tokenizer(["PLAN U"])))
    speed_up_on_cpu(fast := copy.deepcopy(plain))
    tokens, gradients = torch.randint(3, 50, (3, 11)), []
    for network in (plain, fast):
        network(tokens, labels=tokens).loss.backward()
        gradients.append(torch.cat([weight.grad.flatten() for weight in network.parameters()]))
    assert (gradients[0] - gradients[1]).norm() < 0.02 * gradients[0].norm()
    assert torch.equal(plain.eval()(tokens).logits, fast.eval()(tokens).logits)
