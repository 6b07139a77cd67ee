"""The thinking budget on CUDA logits: the same tokens as on the CPU, and no wait for the device."""

import contextlib

import pytest
import torch
from sampling_step_test_utils import Executor, Request

from ..support.budget_text import budget_tokenizer, served_budget

NAME = "byte-level"
BUDGET = 6
ALMOST = " so" * (BUDGET - 1)
# What the model wants to write, and the reasoning that it gets.
SCRIPTS = {
    "never closes": ("", ALMOST + " so"),
    "splits a character": (ALMOST + "é", ALMOST + "é"),
    "drops its tag": (ALMOST + "</div", ALMOST + "</div"),
    "meets a grammar": ("", ALMOST + " so so"),
    "meets a grammar beside a processor": ("", ALMOST + " so so"),
    "meets a grammar under bans": ("", ALMOST + " so so"),
}


@contextlib.contextmanager
def no_synchronisation():
    previous = torch.cuda.get_sync_debug_mode()
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(previous)


class CudaExecutor(Executor):
    """Takes logits on the CPU, and runs the processors and the sampling step on a GPU copy."""

    def __init__(self, tokenizer, stream, dtype):
        super().__init__(tokenizer)
        self.stream, self.dtype = stream, dtype

    def forward(self, batch, logits):
        """Left to `sample`. The grammar's mask, which comes between the two, is kept apart."""
        self.unmasked = logits.clone()

    def sample(self, batch, logits):
        with torch.inference_mode():
            source, mask = self.unmasked.to("cuda", self.dtype), logits.isneginf().to("cuda")
            on_gpu = torch.zeros_like(source)
        torch.cuda.synchronize()
        with torch.cuda.stream(self.stream), torch.inference_mode():
            # The logits arrive late, and would overwrite work done on any other stream.
            torch.cuda._sleep(10_000_000)
            on_gpu.copy_(source)
            with no_synchronisation():
                super().forward(batch, on_gpu)
                on_gpu.masked_fill_(mask, float("-inf"))
                tokens = super().sample(batch, on_gpu)
        torch.cuda.synchronize()
        return tokens.cpu()


def keep_the_best(req_id, logits, token_ids, stream_ptr, client_id):
    logits.masked_fill_(logits < logits.max(), float("-inf"))


def decode(executor, script):
    tokenizer = executor.tokenizer
    (filler,), opener = tokenizer.encode(" so"), tokenizer.encode("</think>")[0]
    wanted = tokenizer.encode(SCRIPTS[script][0])

    def model(output):
        return [*wanted[len(output) :][: output == wanted[: len(output)]], filler]

    def mask(output, logits):
        if script.startswith("meets a grammar") and len(output) == BUDGET:
            logits[0, opener] = float("-inf")

    other = keep_the_best if "processor" in script else None
    request = Request(tokenizer.encode("<think>"), served_budget(tokenizer, BUDGET, other=other))
    request.py_no_repeat_ngram_size = 9 if "bans" in script else None
    size = len(tokenizer.tokenizer)
    return tokenizer.decode(executor.generate(request, model, BUDGET + 6, size=size, mask=mask))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("side", [True, False], ids=["side-stream", "current-stream"])
@pytest.mark.parametrize("script", SCRIPTS)
def test_budget_is_enforced_without_synchronising(script, side, dtype):
    assert torch.cuda.is_available(), "this test needs a GPU"
    tokenizer = budget_tokenizer(NAME)
    stream = torch.cuda.Stream() if side else torch.cuda.current_stream()
    reply = decode(CudaExecutor(tokenizer, stream, dtype), script)
    assert reply == decode(Executor(tokenizer), script)
    assert reply.startswith(SCRIPTS[script][1] + "</think>")
