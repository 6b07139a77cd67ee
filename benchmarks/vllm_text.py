"""vLLM's detokenizer, from `from_new_request` through `update` and `get_next_output_text`."""

import random
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from vllm_tests.support.detokenizing import make_request
from vllm_tests.support.engine import make_processor
from vllm_tests.support.vocabularies import CHILI, fallback, gpt2, spell, tekken

# isort: split
from vllm.sampling_params import RequestOutputKind
from vllm.v1.engine import EngineCoreOutput, FinishReason
from vllm.v1.engine.detokenizer import IncrementalDetokenizer

from .case import Case

ENGLISH = "The tide was out, so they walked along the sand and talked about the weather. "
JAPANESE = "データベースのサーバーを再起動してから、ユーザーにメールで知らせてください。"
LONG = 128 * 1024
STOPS = ["Observation:", "\n\nUser:", "</answer>", "END"]
Loader = Callable[[], Any]


def repeat(tokenizer: Any, text: str, count: int) -> list[int]:
    """About `count` tokens of `text`, ending on a whole character."""
    ids = spell(tokenizer, text)
    times, rest = divmod(count, len(ids))
    while tokenizer.decode(ids[:rest]).endswith("\ufffd"):
        rest += 1
    return ids * times + ids[:rest]


def time_request(tokenizer: Any, prompt: list[int], output: list[int], **params: Any) -> float:
    """The least time, in a fifth of a second of tries, for one whole streamed request."""
    request, steps = make_request(prompt, **params), [[i] for i in output]
    times: list[float] = []
    while sum(times) < 0.2:
        start = time.perf_counter()
        detokenizer = IncrementalDetokenizer.from_new_request(tokenizer, request)
        for step in steps:
            detokenizer.update(step, False)
            detokenizer.get_next_output_text(False, True)
        detokenizer.get_next_output_text(True, True)
        times.append(time.perf_counter() - start)
    return min(times)


def split_prompt(load: Loader, count: int) -> float:
    tokenizer = load()
    prompt = repeat(tokenizer, ENGLISH, count) + spell(tokenizer, CHILI[:3])
    return time_request(tokenizer, prompt, spell(tokenizer, CHILI[3:], " ok"))


def clean(load: Loader, text: str, **params: Any) -> float:
    ids = repeat(load(), text, 128)
    return time_request(load(), ids, ids, **params) / len(ids)


def random_tokens() -> float:
    """What a model with dummy weights writes: about one token in 150 is not valid UTF-8."""
    output = random.Random(0).choices(range(len(gpt2())), k=2048)
    return time_request(gpt2(), repeat(gpt2(), ENGLISH, 128), output) / len(output)


def run_of(load: Loader, part: int | bytes, count: int) -> float:
    output = spell(load(), part) * count + spell(load(), " ok")
    return time_request(load(), spell(load(), "Hi"), output) / count


def long_output(count: int) -> float:
    """The mean cost of `count` tokens that follow an emoji."""
    tokenizer = gpt2()
    request = make_request(repeat(tokenizer, ENGLISH, 128))
    detokenizer = IncrementalDetokenizer.from_new_request(tokenizer, request)
    detokenizer.update(spell(tokenizer, "🌶"), False)
    steps = [[i] for i in repeat(tokenizer, ENGLISH, count)]
    start = time.perf_counter()
    for step in steps:
        detokenizer.update(step, False)
        detokenizer.get_next_output_text(False, True)
    return (time.perf_counter() - start) / len(steps)


def output_processor(streams: int, count: int, first: str) -> float:
    """`streams` requests in one batch, each `first` and then `count` tokens."""
    tokenizer, names = gpt2(), [str(i) for i in range(streams)]
    prompt = repeat(tokenizer, ENGLISH, 128)
    ids = spell(tokenizer, first) + repeat(tokenizer, ENGLISH, count)
    processor = make_processor(tokenizer)
    start = time.perf_counter()
    for name in names:
        request = make_request(prompt, output_kind=RequestOutputKind.DELTA)
        request.request_id = request.external_req_id = name
        processor.add_request(request, None)
    for position, token_id in enumerate(ids, 1):
        reason = FinishReason.LENGTH if position == len(ids) else None
        processor.process_outputs(
            [EngineCoreOutput(name, [token_id], finish_reason=reason) for name in names]
        )
    return (time.perf_counter() - start) / (streams * len(ids))


SIZES = {"128": 128, "1k": 1024, "8k": 8192, "32k": 32768, "128k": LONG}
CASES = [
    *(
        Case(
            f"First two tokens after a split prompt of {label} tokens",
            partial(split_prompt, gpt2, size),
            unit="request",
            at_least=100 if size == LONG else None,
            curve="vLLM: first two tokens after a split prompt",
            tokens=size,
        )
        for label, size in SIZES.items()
    ),
    *(
        Case(
            f"{label} output tokens with one emoji",
            partial(long_output, size),
            at_least=5 if size == LONG else None,
            curve="vLLM: output with one emoji",
            tokens=size,
        )
        for label, size in SIZES.items()
    ),
    Case("A run of 1,024 skipped tokens", partial(run_of, gpt2, 50256, 1024)),
    Case("A run of 4,096 skipped tokens", partial(run_of, gpt2, 50256, 4096), at_least=10),
    Case("A run of 1,024 held tokens", partial(run_of, gpt2, 12045, 1024)),
    Case("A run of 4,096 held tokens", partial(run_of, gpt2, 12045, 4096), at_least=10),
    Case(
        "A run of 4,096 invalid byte fallback tokens",
        partial(run_of, fallback, b"\xe1", 4096),
        at_least=10,
    ),
    Case(
        "Clean prompt of 128 tokens, 128 output tokens", partial(clean, gpt2, ENGLISH), at_least=1
    ),
    Case("The same with four stop strings", partial(clean, gpt2, ENGLISH, stop=STOPS)),
    Case("The same in Japanese", partial(clean, gpt2, JAPANESE)),
    Case("The same in Japanese, byte fallback", partial(clean, fallback, JAPANESE)),
    Case("The same on the slow path (Tekken)", partial(clean, tekken, ENGLISH)),
    Case("2,048 random tokens", random_tokens),
    Case("OutputProcessor: 64 streams of 128 tokens", partial(output_processor, 64, 128, "")),
    Case(
        "OutputProcessor: 64k tokens with one emoji", partial(output_processor, 1, LONG // 2, "🌶")
    ),
]
