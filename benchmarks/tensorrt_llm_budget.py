"""The thinking budget's host time, with what the executor spends to give it the tokens."""

import tensorrt_llm_tests  # noqa: F401  (makes the tree importable)

# isort: split
import copy
import functools
import inspect
import itertools
import textwrap
import time
from collections.abc import Iterator
from types import SimpleNamespace

import torch
from sampling_step_test_utils import Batch, Executor, Request
from tensorrt_llm.tokenizer.tokenizer import TransformersTokenizer
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from tensorrt_llm_tests.support.budget_text import budget_tokenizer, served_budget

from .case import Case

UNSPENT = 1_000_000
PATCHES = ("budget-exact", "budget-no-copy")


def encode(text: str) -> list[int]:
    return list(budget_tokenizer("gpt2").encode(text, add_special_tokens=False, verbose=False))


@functools.cache
def sample() -> list[int]:
    """Real prose and code, in which some tokens could be part of a tag."""
    return encode(inspect.getsource(textwrap))


def filler() -> Iterator[int]:
    return itertools.cycle(sample())


def reasoning_request(tokens: int, budget: int | None = UNSPENT, beams: int = 1) -> Request:
    """A request in a block, with half of its `tokens` in the prompt."""
    prompt = [*itertools.islice(filler(), tokens // 2 - 3), *encode("<think>")]
    request = Request(prompt, served_budget(budget_tokenizer("gpt2"), budget), beams)
    for slot in request.slots:
        slot.extend(itertools.islice(filler(), tokens - len(prompt)))
    return request


def host_executor(tokenizer: TransformersTokenizer) -> Executor:
    """It picks no token, since that is the device's work."""
    executor = Executor(tokenizer)
    executor.sampler.sample_async = lambda *args: SimpleNamespace(tokens=None)
    return executor


def per_step(tokens: int, *, requests: int = 16, beams: int = 1) -> float:
    executor = host_executor(budget_tokenizer("gpt2"))
    admitted = executor.admit(*(reasoning_request(tokens, beams=beams) for _ in range(requests)))
    batch, logits, times = Batch([], admitted), torch.zeros(requests * beams, 8), []
    for token in itertools.islice(filler(), 64):
        start = time.process_time()
        executor.forward(batch, logits)
        middle = time.process_time()
        for request, beam in itertools.product(admitted, range(beams)):
            request.add_new_token(token, beam)
        resumed = time.process_time()
        executor.sample(batch, logits)
        times.append(middle - start + time.process_time() - resumed)
        if len(times) > 2 and sum(times[1:]) > 0.3:
            break
    # The first step reads the context, which is the work of all the steps before it.
    return sum(times[1:]) / (len(times) - 1) / requests


def first_step(tokenizer: TransformersTokenizer, prompt: list[int]) -> float:
    """Set-up in the server, the trip to a worker, and the step that samples the first token."""
    executor, request = host_executor(tokenizer), Request(prompt, None)
    logits = torch.zeros(1, 8)
    start = time.process_time()
    request.py_logits_post_processors = [served_budget(tokenizer, UNSPENT)]
    batch = Batch(executor.admit(request))
    executor.forward(batch, logits)
    executor.sample(batch, logits)
    return time.process_time() - start


@functools.cache
def large_vocabulary() -> PreTrainedTokenizerFast:
    words = map("".join, itertools.product("abcdefghijklmnopqrstuvwxyz", repeat=4))
    pieces = [*pre_tokenizers.ByteLevel.alphabet(), *itertools.islice(words, 250_000)]
    backend = Tokenizer(models.BPE({piece: i for i, piece in enumerate(pieces)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend)
    tokenizer.add_tokens(["<think>", "</think>"])
    tokenizer.add_tokens([f"<|reserved_{i}|>" for i in range(1000)], special_tokens=True)
    return tokenizer


def first_request() -> float:
    # A copy, so that nothing is cached for it.
    tokenizer = TransformersTokenizer(copy.copy(large_vocabulary()))
    return first_step(tokenizer, [*range(1000, 2024), *tokenizer.encode("<think>")])


def prefilled_reasoning() -> float:
    prompt = [*encode("<think>"), *itertools.islice(filler(), 32768)]
    return first_step(budget_tokenizer("gpt2"), prompt)


def prompt_with_no_tag() -> float:
    return first_step(budget_tokenizer("gpt2"), [*itertools.islice(filler(), 32768)])


CASES = [
    *(
        Case(
            f"{name} of context",
            functools.partial(per_step, tokens),
            patches=PATCHES,
            curve="TensorRT-LLM: thinking budget",
            tokens=tokens,
        )
        for name, tokens in {"128": 128, "8k": 8192, "128k": 131072}.items()
    ),
    Case("4 beams at 8k", lambda: per_step(8192, requests=4, beams=4), "step"),
    Case("first step, 32k prompt with no tag or turn", prompt_with_no_tag, "request", PATCHES[:1]),
    Case("first step, 32k of prefilled reasoning", prefilled_reasoning, "request", PATCHES[:1]),
    Case("first request, 250k vocabulary", first_request, "request", PATCHES[:1]),
]
