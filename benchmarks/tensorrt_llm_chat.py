"""What a TensorRT-LLM chat token costs, from `_handle_response` to the SSE string, with gpt2."""

import functools
import json
import random
import time
from typing import Any

from tensorrt_llm_tests.support.openai_test_utils import (
    CHAT,
    encode,
    engine_responses,
    start_request,
)
from tensorrt_llm_tests.support.text_tokenizers import byte_level

from .case import Case

TEXT = (
    'The ferry left at 6:40, late again. "Mind the {wet} steps," said a deckhand; nobody did.\n\n'
    "We counted 17 gulls, a café menu and one <b>very</b> old map of the estuary."
)
NAMED_TOOL = {
    "tools": [{"type": "function", "function": {"name": "write"}}],
    "tool_choice": {"type": "function", "function": {"name": "write"}},
}
TOOLS = {"tools": NAMED_TOOL["tools"]}
QWEN3_CALL = '<tool_call>\n{"name": "write", "arguments": {"text": '
USAGE = {"stream_options": {"include_usage": True, "continuous_usage_stats": True}}
WINDOW = 1024  # tokens that are timed, at the end of the output; 64 with a tool parser
SECONDS = 0.15  # for which they are timed


@functools.cache
def token_ids(count: int, call: str = "") -> list[int]:
    """Prose, or with `call`, that text and then prose as the start of a JSON string."""
    text = " ".join(random.Random(0).choices(TEXT.split(" "), k=count))
    return encode(byte_level(), call + json.dumps(text) if call else text)[:count]


def streamed(
    tokens: int, body: dict[str, Any] | None = None, call: str = "", **options: Any
) -> float:
    """The least seconds a token near the end of a stream of `tokens` tokens."""
    body = CHAT | {"stream": True} | (body or {})
    ids = token_ids(tokens, call)
    start = max(tokens - (64 if options.get("tool_parser") else WINDOW), 0)
    times: list[float] = []
    began = time.process_time()
    while not times or time.process_time() - began < SECONDS:
        result, handler, args = start_request(body, byte_level(), **options)
        responses = list(engine_responses(result, [ids[start:]]))
        if start:  # All that comes before, in one response.
            earlier = next(engine_responses(result, [ids]))
            earlier.result.output_token_ids = [ids[:start]]
            result._handle_response(earlier)
            handler(result, args)
        clock = time.process_time()
        for response in responses:
            result._handle_response(response)
            handler(result, args)
        times.append(time.process_time() - clock)
    return min(times) / (tokens - start)


def first_request() -> float:
    """The least seconds for the first 16 tokens that a new tokenizer serves, with logprobs."""
    body = CHAT | {"stream": True, "logprobs": True, "top_logprobs": 1}
    ids = token_ids(16)
    times = []
    for _ in range(50):
        clock = time.process_time()
        tokenizer = type(byte_level())(byte_level().tokenizer)
        result, handler, args = start_request(body, tokenizer)
        for response in engine_responses(result, [ids]):
            result._handle_response(response)
            handler(result, args)
        times.append(time.process_time() - clock)
    return min(times)


CHUNKS = ("chat-chunks",)
CASES = [
    *(
        Case(
            f"Chat, {tokens:,} tokens",
            functools.partial(streamed, tokens),
            patches=CHUNKS if tokens in (128, 32768) else (),
            curve="TensorRT-LLM chat",
            tokens=tokens,
        )
        for tokens in (128, 1024, 4096, 32768)
    ),
    Case(
        "Chat with deepseek-r1 and continuous usage, 32,768 tokens",
        functools.partial(streamed, 32768, USAGE, reasoning_parser="deepseek-r1"),
    ),
    Case(
        "A named tool's argument, 32,768 tokens",
        functools.partial(streamed, 32768, NAMED_TOOL, '{"text": '),
        patches=CHUNKS,
    ),
    *(
        Case(
            f"An argument that qwen3's tool parser reads, {tokens:,} tokens",
            functools.partial(streamed, tokens, TOOLS, QWEN3_CALL, tool_parser="qwen3"),
            patches=("tool-call-text",),
        )
        for tokens in (128, 32768)
    ),
    Case("Chat at stream_interval 100", functools.partial(streamed, 4096, stream_interval=100)),
    Case("A first request, 16 tokens with logprobs", first_request, unit="request"),
]
