"""The thinking budget, timed through the processor's `__call__` as the server sets it up."""

import tensorrt_llm_tests  # noqa: F401  (makes the tree importable)

# isort: split
import functools
import inspect
import itertools
import pickle
import textwrap
import time
from collections.abc import Callable

import torch

from tensorrt_llm_tests.support.budget_text import budget_tokenizer, served_budget

from .case import Case

UNSPENT = 1_000_000
LOGITS = torch.zeros(1, 1, 50257)


def encode(text: str) -> list[int]:
    return list(budget_tokenizer("gpt2").encode(text, add_special_tokens=False, verbose=False))


@functools.cache
def sample() -> list[int]:
    """Real prose and code, in which some tokens could be part of a tag."""
    return encode(inspect.getsource(textwrap))


def context(tokens: int, ending: str = "\n<think>\n") -> list[int]:
    tail = encode(ending)
    return [*itertools.islice(itertools.cycle(sample()), tokens - len(tail)), *tail]


def seconds_each(run: Callable[[], object], most: int) -> float:
    """The mean time of `run` over `most` calls, or fewer if they take over 0.2 s."""
    calls, batch, start = 0, 1, time.perf_counter()
    while calls < most and time.perf_counter() - start < 0.2:
        for _ in range(min(batch, most - calls)):
            run()
        calls, batch = min(calls + batch, most), batch * 2
    return (time.perf_counter() - start) / calls


def per_step(tokens: int, *, requests: int = 1, beams: int = 1, answering: bool = False) -> float:
    """One step of every request. Each has a processor of its own, as in a worker."""
    packed = pickle.dumps(served_budget(budget_tokenizer("gpt2"), UNSPENT))
    processors = [pickle.loads(packed) for _ in range(requests)]
    logits = LOGITS.expand(beams, 1, -1)
    # The prompt is half of the context, and the reply so far is the rest.
    prompt = context(tokens // 2)
    reply = context(tokens - len(prompt), "\n</think>\n" if answering else "")
    views = [[prompt + reply for _ in range(beams)] for _ in processors]
    for req_id, processor in enumerate(processors):
        processor(req_id, LOGITS, [prompt], None, None)
        processor(req_id, logits, views[req_id], None, None)
    new_tokens = itertools.cycle(sample())
    batch = list(zip(range(requests), processors, views, strict=True))

    def step() -> None:
        token = next(new_tokens)
        for req_id, processor, view in batch:
            for ids in view:
                ids.append(token)
            processor(req_id, logits, view, None, None)

    return seconds_each(step, most=min(tokens // 8, 1024))


def first_call(tokens: int, ending: str) -> float:
    processor = served_budget(budget_tokenizer("gpt2"), UNSPENT)
    view, req_ids = [context(tokens, ending)], itertools.count()
    return seconds_each(lambda: processor(next(req_ids), LOGITS, view, None, None), most=200)


def first_call_from_ids(tokens: int, *, opens_early: bool) -> float:
    """Without a parser, the whole prompt is searched for an open block."""
    served = served_budget(budget_tokenizer("gpt2"), UNSPENT)
    ids = served.reasoning_start_token_ids, served.reasoning_end_token_ids
    processor = type(served)(UNSPENT, *ids)
    prompt = encode("<think>") + context(tokens, "") if opens_early else context(tokens)
    view, req_ids = [prompt], itertools.count()
    return seconds_each(lambda: processor(next(req_ids), LOGITS, view, None, None), most=50)


def whole_request(budget: int) -> float:
    """Set-up, the trip to a worker, and each overlapped step until the block is closed."""
    tokenizer, prompt, end = budget_tokenizer("gpt2"), context(128), encode("</think>")
    ids = prompt + sample()[:budget] + end
    views = [[ids[:length]] for length in (len(prompt), *range(len(prompt), len(ids) + 1))]
    logits = LOGITS.clone()
    torch.set_num_threads(1)  # Waking a thread pool would cost more than the rest together.
    served_budget(tokenizer, budget)

    def request() -> None:
        processor = pickle.loads(pickle.dumps(served_budget(tokenizer, budget)))
        for view in views:
            processor(0, logits, view, None, None)

    return seconds_each(request, most=50)


def after_budget_zero() -> float:
    """The one case that touches the logits at every step: overlapped, with one-token tags."""
    tokenizer = budget_tokenizer("gpt2+tags")
    processor, logits = served_budget(tokenizer, 0), torch.zeros(1, 1, len(tokenizer.tokenizer))
    view = [context(128, "") + tokenizer.encode("<think></think>")]
    for _ in range(2):
        processor(0, logits, view, None, None)
    new_tokens = iter(sample())

    def step() -> None:
        view[0].append(next(new_tokens))
        processor(0, logits, view, None, None)

    return seconds_each(step, most=256)


def set_up() -> float:
    tokenizer = budget_tokenizer("gpt2")
    served_budget(tokenizer, 64)
    return seconds_each(lambda: pickle.loads(pickle.dumps(served_budget(tokenizer, 64))), most=200)


SIZES = {"128": 128, "1k": 1024, "8k": 8192, "32k": 32768, "128k": 131072}
TARGETS = {"1k": 50.0, "32k": 2000.0, "128k": 2000.0}
CASES = [
    *(
        Case(
            f"{name} of context",
            functools.partial(per_step, tokens),
            at_least=TARGETS.get(name),
            curve="TensorRT-LLM: thinking budget",
            tokens=tokens,
        )
        for name, tokens in SIZES.items()
    ),
    Case("answering at 8k", lambda: per_step(8192, answering=True)),
    Case("4 beams at 8k", lambda: per_step(8192, beams=4), unit="step"),
    Case(
        "256 requests at 1k",
        lambda: per_step(1024, requests=256),
        unit="step",
        at_least=50.0,
    ),
    Case(
        "first call on 32k that opens a block",
        lambda: first_call(32768, "\n<think>\n"),
        unit="call",
        at_least=5.0,
    ),
    Case(
        "first call on 32k with no tag",
        lambda: first_call(32768, ""),
        unit="call",
        at_least=5.0,
    ),
    Case(
        "built from ids, first call 32k into a block",
        lambda: first_call_from_ids(32768, opens_early=True),
        unit="call",
        at_least=5.0,
    ),
    Case(
        "built from ids, first call on 32k that opens a block",
        lambda: first_call_from_ids(32768, opens_early=False),
        unit="call",
        at_least=5.0,
    ),
    Case("budget 0, a short answer", after_budget_zero),
    Case("set-up and pickling", set_up, unit="request"),
    Case("budget 32, all of a short request", lambda: whole_request(32), unit="request"),
]
