"""Streamed chunks cost less, and are byte for byte those that the protocol's models give."""

import itertools
import json
from unittest import mock

import pytest
from openai_test_utils import (
    CHAT,
    COMPLETION,
    byte_level_tokenizer,
    encode,
    engine_responses,
    start_request,
)

from tensorrt_llm.serve import postprocess_handlers as handlers
from tensorrt_llm.serve.tool_parser.qwen3_tool_parser import Qwen3ToolParser

pytestmark = pytest.mark.cpu_only

TOKENIZER = byte_level_tokenizer()
TEXT = "".join(map(chr, range(128))) + 'é\u2028🌶</think>"\\{]}'
USAGE = {"include_usage": True}
NAMED_TOOL = {
    "tools": [{"type": "function", "function": {"name": "write"}}],
    "tool_choice": {"type": "function", "function": {"name": "write"}},
}


def events_of(body, *texts, **options):
    body = {"model": 'a "modèl","text":\\', "stream": True, "n": len(texts)} | body
    body = (COMPLETION if "prompt" in body else CHAT) | body
    result, handler, args = start_request(body, TOKENIZER, stream_created=1, **options)
    events = []
    candidates = [encode(TOKENIZER, text) for text in texts]
    for step, response in enumerate(engine_responses(result, candidates)):
        response.result.avg_decoded_tokens_per_iter = [None, 1, 7 / 3][step // 20 % 3]
        result._handle_response(response)
        events += handler(result, args)
    return events


def spy_on(name):
    return mock.patch.object(handlers, name, wraps=getattr(handlers, name))


def test_a_plain_chunk_builds_no_models():
    with spy_on("ChatCompletionResponseStreamChoice") as built:
        events = events_of({}, TEXT)
    assert len(events) > 100
    assert built.call_count <= 3


@pytest.mark.parametrize("parser", [None, "deepseek-r1"])
@pytest.mark.parametrize("texts", [[TEXT], [TEXT, TEXT[::-1][:90]]], ids=["one", "two"])
@pytest.mark.parametrize(
    "body",
    [
        {},
        {"stop": "XYZ"},
        {"logprobs": True},
        {"tools": NAMED_TOOL["tools"]},
        {"stream_options": USAGE},
        {"stream_options": USAGE | {"continuous_usage_stats": True}},
    ],
)
def test_chunks_are_those_of_the_models(body, texts, parser):
    options = {"reasoning_parser": parser, "tool_parser": "qwen3"}
    with mock.patch.object(handlers, "_plain_chunks", return_value=None, create=True):
        expected = events_of(body, *texts, **options)
    assert events_of(body, *texts, **options) == expected


def test_a_plain_completion_chunk_builds_no_models():
    with spy_on("CompletionResponseStreamChoice") as built:
        events = events_of({"prompt": "Hi"}, TEXT)
    assert len(events) > 100
    assert built.call_count <= 10


@pytest.mark.parametrize("texts", [[TEXT], [TEXT, TEXT[::-1][:90]]], ids=["one", "two"])
@pytest.mark.parametrize(
    "body",
    [
        {},
        {"stop": "XYZ"},
        {"echo": True},
        {"logprobs": 1},
        {"detokenize": False},
        {"stream_options": USAGE},
        {"stream_options": USAGE | {"continuous_usage_stats": True}},
    ],
)
def test_completion_chunks_are_those_of_the_models(body, texts):
    body = body | {"prompt": TEXT}
    with mock.patch.object(handlers, "_repeated_chunks", return_value=None, create=True):
        expected = events_of(body, *texts)
    assert events_of(body, *texts) == expected


@pytest.mark.parametrize("body", [CHAT, COMPLETION])
def test_usage_follows_an_error(body):
    body = body | {"stream": True, "stream_options": USAGE}
    result, handler, args = start_request(body, TOKENIZER)
    first = next(engine_responses(result, [encode(TOKENIZER, "ab")]))
    for response in first, mock.Mock(has_error=lambda: True):
        result._handle_response(response)
        events = handler(result, args)
    assert '"usage":{' in events[-1]


@pytest.mark.parametrize("token", ["", "<", "<a<a>"])
def test_the_shortest_partial_token_is_found(token):
    parser = Qwen3ToolParser()
    for size in range(6):
        for text in map("".join, itertools.product("<a>", repeat=size)):
            sizes = [k for k in range(1, len(token)) if text.endswith(token[:k])]
            assert parser._ends_with_partial_token(text, token) == min(sizes, default=0)


def test_a_choice_has_its_latest_speculation_counters():
    result, _, _ = start_request(CHAT | {"stream": True}, TOKENIZER)
    if not hasattr(result.outputs[0], "_spec_dec_counters"):
        pytest.skip("this release keeps no counters for a choice")
    responses = engine_responses(result, [encode(TOKENIZER, "abc")])
    for response, drafted in zip(responses, [None, [2, 1], None], strict=True):
        response.result.per_pos_drafted = drafted
        result._handle_response(response)
        assert result.outputs[0]._spec_dec_counters.per_pos_drafted == drafted


def streamed_arguments(text, interval):
    deltas = [
        json.loads(event.removeprefix("data: "))["choices"][0]["delta"]
        for event in events_of(NAMED_TOOL, text, stream_interval=interval)
    ]
    return "".join(c["function"]["arguments"] for d in deltas for c in d.get("tool_calls", []))


@pytest.mark.parametrize("interval", [1, 2, 5])
@pytest.mark.parametrize("value", [{"a": [TEXT, {"b": "\\"}]}, [[], "]"], '"}', True])
def test_a_named_tools_argument_is_parsed_at_its_end(value, interval):
    arguments = " " + json.dumps(value)
    with spy_on("forced_tool_arguments_end") as parsed:
        assert streamed_arguments(arguments + '}{"more', interval) == arguments
    assert parsed.call_count <= 5
