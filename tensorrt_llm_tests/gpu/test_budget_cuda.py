"""The thinking budget on CUDA logits: the same tokens as on the CPU, and no wait for the device."""

import contextlib

import pytest
import torch

from ..support.budget_text import budget_tokenizer, served_budget

NAME = "byte-level"
BUDGET = 6
# What the model wants at each step. Between them they meet every kind of steering.
SCRIPTS = {
    "never closes": [" so"] * BUDGET,
    "splits a character": [" so"] * (BUDGET - 1) + ["é"],
    "drops its tag": [" so"] * (BUDGET - 1) + ["</", "div"],
}


@contextlib.contextmanager
def no_synchronisation():
    previous = torch.cuda.get_sync_debug_mode()
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(previous)


def decode(script, overlap, process):
    tokenizer = budget_tokenizer(NAME)
    processor, prompt = served_budget(tokenizer, BUDGET), tokenizer.encode("<think>")
    (filler,), wanted, output = tokenizer.encode(" so"), tokenizer.encode("".join(script)), []
    for step in range(BUDGET + 6):
        logits = torch.zeros(1, 1, len(tokenizer.tokenizer))
        logits[..., filler] = 1
        if output == wanted[:step]:
            logits[..., wanted[step : step + 1]] = 2
        view = prompt + (output[:-1] if overlap else output)
        output.append(int(process(processor, logits, [view]).argmax()))
    return output


def on_cpu(processor, logits, views):
    processor(0, logits, views, None, None)
    return logits


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("external", [True, False], ids=["external-stream", "current-stream"])
@pytest.mark.parametrize("overlap", [True, False], ids=["overlap", "no-overlap"])
@pytest.mark.parametrize("script", SCRIPTS)
def test_budget_is_enforced_without_synchronising(script, overlap, external, dtype):
    assert torch.cuda.is_available(), "this test needs a GPU"
    stream = torch.cuda.Stream() if external else torch.cuda.current_stream()

    def on_gpu(processor, logits, views):
        source = logits.to("cuda", dtype)
        logits = torch.zeros_like(source)
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            # The logits arrive late, and would overwrite work done on any other stream.
            torch.cuda._sleep(10_000_000)
            logits.copy_(source)
        with no_synchronisation():
            processor(0, logits, views, stream.cuda_stream if external else None, None)
        torch.cuda.synchronize()
        return logits.cpu()

    output = decode(SCRIPTS[script], overlap, on_gpu)
    assert output == decode(SCRIPTS[script], overlap, on_cpu)
    reasoning, tag, _ = budget_tokenizer(NAME).decode(output).partition("</think>")
    assert tag, "the budget was never reached"
    assert reasoning in (" so" * (BUDGET - 1), " so" * BUDGET)
