"""What the thinking budget costs in throughput, in a model of the overlap loop on a GPU.

The forward pass is a CUDA graph of about 8B parameters' worth of matrix products. The steps around
it are the executor's own, in its order. Times are wall-clock, since the host races the device.
"""

import functools
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch

from .case import Case
from .tensorrt_llm_budget import (
    PATCHES,
    UNSPENT,
    Batch,
    Executor,
    budget_tokenizer,
    reasoning_request,
)

WARM_UP_STEPS, LEAST_STEPS, SECONDS = 2, 4, 1.0


@dataclass(frozen=True)
class Model:
    device: str = "cuda"
    batch: int = 256
    layers: int = 110
    hidden: int = 4096
    vocabulary: int = 151936


@functools.cache
def forward_pass(model: Model) -> Callable[[], torch.Tensor]:
    """A function that queues one step on the device, and returns its logits."""

    def weights(*shape: int) -> torch.Tensor:
        return torch.randn(shape, device=model.device, dtype=torch.bfloat16) / 64

    layers = [weights(model.hidden, model.hidden * 4) for _ in range(model.layers)]
    head, inputs = weights(model.hidden, model.vocabulary), weights(model.batch, model.hidden)

    def forward() -> torch.Tensor:
        hidden = inputs
        for layer in layers:
            hidden = (hidden @ layer)[:, : model.hidden]
        return (inputs @ head).float()

    if model.device == "cpu":
        return forward
    forward()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        logits = forward()

    def replay(_weights: object = forward) -> torch.Tensor:
        """The default argument keeps the weights alive, which the graph does not."""
        graph.replay()
        return logits

    return replay


def seconds_a_token(model: Model, tokens: int, budget: int | None) -> float:
    device, forward = torch.get_device_module(model.device), forward_pass(model)
    executor = Executor(budget_tokenizer("gpt2"))
    requests = executor.admit(*(reasoning_request(tokens, budget) for _ in range(model.batch)))
    batch = Batch([], requests)
    host = torch.empty(model.batch, dtype=torch.long, pin_memory=model.device == "cuda")
    copied = device.Event()

    def step(is_first: bool = False) -> None:
        logits = forward()
        executor.forward(batch, logits)
        if not is_first:
            copied.synchronize()
            for request, token in zip(requests, host.tolist(), strict=True):
                request.add_new_token(token, 0)
        host.copy_(executor.sample(batch, logits), non_blocking=True)
        copied.record()

    for number in range(WARM_UP_STEPS):
        step(is_first=not number)
    device.synchronize()
    steps, start = 0, time.perf_counter()
    while steps < LEAST_STEPS or time.perf_counter() - start < SECONDS:
        step()
        steps += 1
    device.synchronize()
    return (time.perf_counter() - start) / steps / model.batch


CASES = [
    Case("256 requests at 8k, no budget", lambda: seconds_a_token(Model(), 8192, None)),
    *(
        Case(
            f"256 budgeted requests at {name}",
            functools.partial(seconds_a_token, Model(), tokens, UNSPENT),
            patches=PATCHES,
        )
        for name, tokens in {"1k": 1024, "8k": 8192, "32k": 32768}.items()
    ),
]
