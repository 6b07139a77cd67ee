"""Plain chat chunks come from a template, with the bytes that their models give."""

from typing import Annotated

import pytest
import regex as re
from pydantic import PlainSerializer

from vllm.entrypoints.openai.chat_completion import stream_processor
from vllm.entrypoints.openai.chat_completion.protocol import (
    ChatCompletionStreamResponse,
)
from vllm.logprobs import Logprob

from ..support.chat_test_utils import Chat, make_tokenizer, play

TAGS = "<think>", "</think>", "<tool_call>", "</tool_call>"
TEXT = 'a "b" \\ /\n\t\x00\x1f\x7f\u2028 é 🌶 100%d {} "delta":{} "total_tokens":1'
CALL = '<tool_call>{"name": "now", "arguments": {"a": "b\\n é"}}</tool_call>'
USAGE = {"stream_options": {"include_usage": True, "continuous_usage_stats": True}}


def stable(frames):
    return [re.sub(r'"created":\d+|chatcmpl-tool-\w+', "", frame) for frame in frames]


def assert_frames_are_the_serialized_chunks(chat, *outputs, **fields):
    frames = chat.events(*outputs, **fields)

    async def serialize(*args):
        async for chunk in chat.server.chat_completion_stream_generator_raw(*args):
            options = {"exclude_unset": True, "exclude_none": not chunk.choices}
            yield f"data: {chunk.model_dump_json(**options)}\n\n"
        yield "data: [DONE]\n\n"

    chat.server.chat_completion_stream_generator = serialize
    assert stable(frames) == stable(chat.events(*outputs, **fields))
    assert '"finish_reason":"stop"' in "".join(frames)


@pytest.mark.parametrize("fields", [{}, USAGE, {"return_token_ids": True}, {"step": 3}])
@pytest.mark.parametrize("parsers", [(), ("deepseek_r1",), ("qwen3", "hermes")])
def test_frames_are_the_serialized_chunks(parsers, fields):
    chat = Chat(make_tokenizer(TAGS), *parsers)
    outputs = chat.encode(f"<think>{TEXT}</think>{TEXT}{CALL}"), chat.encode(TEXT)
    assert_frames_are_the_serialized_chunks(chat, *outputs, **fields)


def test_logprobs_are_those_of_each_token(monkeypatch):
    async def play_with_logprobs(*args):
        async for result in play(*args):
            [output] = result.outputs
            output.logprobs = [{i: Logprob(-i, 1, "a")} for i in output.token_ids]
            yield result

    monkeypatch.setattr(f"{play.__module__}.play", play_with_logprobs)
    chat = Chat(make_tokenizer(TAGS))
    assert_frames_are_the_serialized_chunks(chat, chat.encode(TEXT), logprobs=True)


def test_a_subclass_of_delta_message_serializes_itself(monkeypatch):
    class Loud(stream_processor.DeltaMessage):
        content: Annotated[str, PlainSerializer(str.upper)]

    monkeypatch.setattr(stream_processor, "DeltaMessage", Loud)
    chat = Chat(make_tokenizer(TAGS))
    assert_frames_are_the_serialized_chunks(chat, chat.encode(TEXT))


@pytest.mark.parametrize("fields", [{}, USAGE])
def test_a_longer_stream_builds_no_more_chunks(fields, monkeypatch):
    built = []
    build = ChatCompletionStreamResponse.__init__

    def spy(self, **data):
        built[-1] += 1
        build(self, **data)

    monkeypatch.setattr(ChatCompletionStreamResponse, "__init__", spy)
    chat = Chat(make_tokenizer(TAGS))
    for length in 10, 100:
        built.append(0)
        assert len(chat.events(chat.encode(" so" * length), **fields)) > length
    assert built[0] == built[1]


def test_an_override_of_the_raw_generator_sees_every_chunk():
    chat = Chat(make_tokenizer(TAGS))
    chunks = []

    class Recording(type(chat.server)):  # type: ignore[misc]
        async def chat_completion_stream_generator_raw(
            self, *args, chat_template_kwargs=None, mm_token_counts=None
        ):
            async for chunk in super().chat_completion_stream_generator_raw(*args):
                chunks.append(chunk)
                yield chunk

    chat.server.__class__ = Recording
    assert chat.streamed(chat.encode("a b c")) == [("", "a b c", [])]
    assert "".join(chunk.choices[0].delta.content for chunk in chunks) == "a b c"
