"""A streamed vLLM completion, from adding the request to its last SSE string."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Any

from vllm_tests.support.detokenizer_test_utils import (
    CHILI,
    DASH_AND_A_PART,
    fallback,
    gpt2,
    make_processor,
    make_request,
    spell,
)
from vllm_tests.support.mistral_tokenizers import tekken

# isort: split
from vllm.entrypoints.openai.completion import serving
from vllm.entrypoints.openai.completion.protocol import CompletionRequest
from vllm.sampling_params import RequestOutputKind
from vllm.v1.engine import EngineCoreOutput, FinishReason

from .case import Case

ENGLISH = "The tide was out, so they walked along the sand and talked about the weather. "
# A tokenizer, the prompt and the output.
Script = tuple[Any, list[int], list[int]]


async def complete(tokenizer: Any, prompt: list[int], output: list[int]) -> float:
    """The CPU time of one request, whose engine gives a token a step."""
    # Building a response needs these settings, and no engine.
    server = object.__new__(serving.OpenAIServingCompletion)
    server.enable_force_include_usage = server.enable_prompt_tokens_details = False
    server.enable_per_request_metrics = server.enable_log_outputs = False
    server.system_fingerprint = server.request_logger = None
    processor = make_processor(tokenizer)
    request = make_request(prompt, output_kind=RequestOutputKind.DELTA)
    steps = [EngineCoreOutput(request.request_id, [token_id]) for token_id in output]
    steps[-1].finish_reason = FinishReason.LENGTH

    async def results() -> AsyncIterator[tuple[int, Any]]:
        processor.add_request(request, None)
        for step in steps:
            yield 0, processor.process_outputs([step]).request_outputs[0]

    events = server.completion_stream_generator(
        request=CompletionRequest(prompt="unused", stream=True, max_tokens=len(output)),
        engine_inputs=[],
        result_generator=results(),
        request_id="request",
        created_time=0,
        model_name="model",
        num_prompts=1,
        tokenizer=tokenizer,
        request_metadata=serving.RequestResponseMetadata(request_id="request"),
    )
    start = time.process_time()
    *_, last, _done = [event async for event in events]
    elapsed = time.process_time() - start
    assert '"finish_reason":"length"' in last, last
    return elapsed


def per_request(script: Callable[[], Script]) -> float:
    """The least time in a fifth of a second of tries."""
    arguments = script()
    times: list[float] = []
    while sum(times) < 0.2:
        times.append(asyncio.run(complete(*arguments)))
    return min(times)


def per_token(script: Callable[[], Script]) -> float:
    return per_request(script) / len(script()[2])


def english(tokenizer: Any, count: int) -> list[int]:
    ids: list[int] = spell(tokenizer, ENGLISH)
    return (ids * (count // len(ids) + 1))[:count]


def plain() -> Script:
    return gpt2(), english(gpt2(), 128), english(gpt2(), 128)


def long_output() -> Script:
    return gpt2(), english(gpt2(), 128), spell(gpt2(), "🌶") + english(gpt2(), 32768)


def split_prompt() -> Script:
    prompt = english(gpt2(), 128) + spell(gpt2(), CHILI[:3])
    return gpt2(), prompt, spell(gpt2(), CHILI[3:]) + english(gpt2(), 128)


def replacement_characters() -> Script:
    return gpt2(), english(gpt2(), 128), spell(gpt2(), "a \ufffd b ") * 2000


def random_bytes() -> Script:
    output = random.Random(0).choices(range(len(fallback())), k=2048)
    return fallback(), english(fallback(), 128), output


def held_run() -> Script:
    output = [DASH_AND_A_PART] * 1024 + spell(gpt2(), " ok")
    return gpt2(), english(gpt2(), 128), output


def image_prompt(count: int = 16) -> Script:
    special = tekken().tokenizer.get_special_token
    rows = ([special("[IMG]")] * 64 + [special("[IMG_BREAK]")]) * 64
    return tekken(), english(tekken(), 128) + rows, english(tekken(), count)


def byte_prompt() -> Script:
    return fallback(), spell(fallback(), "ကခဂ") * 300, english(fallback(), 16)


def special_prompt() -> Script:
    prompt = english(gpt2(), 128) + [gpt2().eos_token_id] * 1_000_000
    return gpt2(), prompt, english(gpt2(), 16)


CASES = [
    Case(
        "Completion, 128 tokens",
        partial(per_token, plain),
        patches=("prompt-leak", "invalid-bytes", "flush-held-text", "detokenizer-speed"),
    ),
    Case(
        "Completion, 32k tokens with one emoji",
        partial(per_token, long_output),
        patches=("detokenizer-speed",),
    ),
    Case(
        "Completion, 128 tokens after a prompt that ends inside a character",
        partial(per_token, split_prompt),
        patches=("prompt-leak", "split-character", "invalid-bytes"),
    ),
    Case(
        "Completion with U+FFFD as every other word",
        partial(per_token, replacement_characters),
        patches=("invalid-bytes",),
    ),
    Case(
        "Completion of random byte fallback tokens",
        partial(per_token, random_bytes),
        patches=("invalid-bytes",),
    ),
    Case(
        "Completion of 1,024 tokens that each end inside a character",
        partial(per_token, held_run),
        patches=("invalid-bytes",),
    ),
    Case(
        "Completion, 16 Tekken tokens after a 1024-pixel image",
        partial(per_request, image_prompt),
        unit="request",
        patches=("decode-window",),
    ),
    Case(
        "Completion, 1 Tekken token after a 1024-pixel image",
        partial(per_request, partial(image_prompt, 1)),
        unit="request",
        patches=("decode-window",),
    ),
    Case(
        "Completion, 16 tokens after 2,700 byte tokens",
        partial(per_request, byte_prompt),
        unit="request",
        patches=("prompt-leak",),
    ),
    Case(
        "Completion, 16 tokens after a million special tokens",
        partial(per_request, special_prompt),
        unit="request",
        patches=("prompt-leak",),
    ),
]
