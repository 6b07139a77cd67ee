"""A chat stream with tools loses nothing, however many tokens a response carries."""

from unittest import mock

import pytest
from openai_test_utils import CHAT, byte_level_tokenizer, encode, receive, serve

from tensorrt_llm.serve.tool_parser.qwen3_tool_parser import Qwen3ToolParser

pytestmark = pytest.mark.cpu_only

TOKENIZER = byte_level_tokenizer()
BODY = CHAT | {"stream": True, "tools": [{"type": "function", "function": {"name": "find"}}]}
CALL = '<tool_call>\n{"name": "find", "arguments": {"what": "door"}}\n</tool_call>'
FOUND = {"name": "find", "arguments": '{"what": "door"}'}


def stream(text, interval, parser="qwen3"):
    ids = encode(TOKENIZER, text)
    return receive(BODY, TOKENIZER, ids, stream_interval=interval, tool_parser=parser)[0]


@pytest.mark.parametrize("interval", [1, 2, 7, 30, 1000])
def test_text_around_calls(interval):
    got = stream(f"First:{CALL} Then:{CALL}\nDone.", interval)
    assert got.calls == [FOUND, FOUND]
    assert got.text.split() == ["First:", "Then:", "Done."]


@pytest.mark.parametrize("interval", [1, 7, 30, 1000])
def test_markup_between_calls_is_not_text(interval):
    got = stream(f"\n{CALL}\n{CALL}", interval)
    assert (got.text, got.calls) == ("", [FOUND, FOUND])


@pytest.mark.parametrize("interval", [1, 2, 3, 1000])
@pytest.mark.parametrize("whole_tags", [True, False])
def test_tags_are_not_text_wherever_a_response_ends(whole_tags, interval):
    tags = ["<｜tool▁call▁begin｜>", "<｜tool▁sep｜>", "<｜tool▁call▁end｜>"]
    call = [tags[0], "find", tags[1], FOUND["arguments"], tags[2]]
    tokenizer = byte_level_tokenizer(*tags * whole_tags)
    ids = encode(tokenizer, "<｜tool▁calls▁begin｜>", *call * 4, "<｜tool▁calls▁end｜>")
    [got] = receive(BODY, tokenizer, ids, stream_interval=interval, tool_parser="deepseek_v31")
    assert (got.text, got.calls) == ("", [FOUND] * 4)


@pytest.mark.parametrize("interval", [1, 1000])
def test_a_start_tag_begins_an_increment(interval):
    """Kimi K2's parser, for one, drops the text before it."""
    parts = ["if x", "<5.", "<tool_call>", CALL.removeprefix("<tool_call>")]
    tokenizer = byte_level_tokenizer(*parts[:3])
    ids = encode(tokenizer, *parts)
    parse = Qwen3ToolParser.parse_streaming_increment
    with mock.patch.object(
        Qwen3ToolParser, "parse_streaming_increment", autospec=True, side_effect=parse
    ) as spy:
        serve(BODY, tokenizer, ids, stream_interval=interval, tool_parser="qwen3")
    assert any(call.args[1].startswith("<tool_call>") for call in spy.call_args_list)


@pytest.mark.parametrize("interval", [1, 1000])
@pytest.mark.parametrize("before, after", [("a <", ""), ("a </", ""), ("a <", "b"), ("", "b<\n")])
def test_what_looks_like_a_tag_beside_a_call(before, after, interval):
    got = stream(before + CALL + after, interval)
    assert (got.text, got.calls) == (before + after, [FOUND])


def test_a_chunk_has_one_entry_for_a_call():
    ids = encode(TOKENIZER, CALL)
    events = serve(BODY, TOKENIZER, ids, stream_interval=1000, tool_parser="qwen3")
    assert "".join(events).count('"function":{') == 1


@pytest.mark.parametrize("parser", ["qwen3", "deepseek_v31"])
@pytest.mark.parametrize("text", ["a <", "a </t", "[Note] hello"])
def test_held_text_is_sent_at_the_end(parser, text):
    assert stream(text, 1, parser).text == text


def test_json_that_is_not_a_call():
    try:
        got = stream("[1, 2] it is", 1).text
    except AttributeError as error:
        got = error
    assert got == "[1, 2] it is"


def test_a_call_can_follow_the_separator():
    first = CALL.removesuffix("</tool_call>")
    assert stream(first + first.removeprefix("<tool_call>\n"), 1).calls == [FOUND, FOUND]


def test_a_call_that_is_cut_off_is_not_parsed_again():
    with mock.patch.object(Qwen3ToolParser, "detect_and_parse") as parse:
        assert stream('<tool_call>\n{"na', 1).text == ""
    parse.assert_not_called()
