"""A chat request with tools loses nothing, streamed at any interval or unstreamed."""

from unittest import mock

import pytest
from openai_test_utils import CHAT, byte_level_tokenizer, encode, receive, serve

from tensorrt_llm.serve.tool_parser.qwen3_tool_parser import Qwen3ToolParser
from tensorrt_llm.serve.tool_parser.tool_parser_factory import ToolParserFactory

pytestmark = pytest.mark.cpu_only

TOKENIZER = byte_level_tokenizer()
BODY = CHAT | {"stream": True, "tools": [{"type": "function", "function": {"name": "find"}}]}
CALL = '<tool_call>\n{"name": "find", "arguments": {"what": "door"}}\n</tool_call>'
FOUND = {"name": "find", "arguments": '{"what": "door"}'}


def stream(text, interval, parser="qwen3", **fields):
    """What a client receives. With no `interval`, the request is not streamed."""
    body, ids = BODY | {"stream": bool(interval)} | fields, encode(TOKENIZER, text)
    return receive(body, TOKENIZER, ids, stream_interval=interval or 1, tool_parser=parser)[0]


@pytest.mark.parametrize("interval", [None, 1, 2, 7, 30, 1000])
def test_text_around_calls(interval):
    got = stream(f"First:{CALL} Then:{CALL}\nDone.", interval)
    assert got.calls == [FOUND, FOUND]
    assert got.text.split() == ["First:", "Then:", "Done."]


@pytest.mark.parametrize("interval", [1, 7, 30, 1000])
def test_markup_between_calls_is_not_text(interval):
    got = stream(f"\n{CALL}\n{CALL}\n", interval)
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


@pytest.mark.parametrize("interval", [None, 1, 1000])
@pytest.mark.parametrize("before", ["", "a <", "a </", "a </tool_call> b"])
@pytest.mark.parametrize("after", ["", "b", "b<", "b</", "<", "b<tool_call>"])
def test_what_looks_like_a_tag_beside_a_call(before, after, interval):
    got = stream(before + CALL + after, interval)
    assert (got.text, got.calls) == (before + after, [FOUND])


@pytest.mark.parametrize("interval", [None, 1, 1000])
@pytest.mark.parametrize(
    "arguments", ['{"a":1.50,"é":"\\u00e9<<tool_call>"}', '{"a": "</tool_call>}"}']
)
@pytest.mark.parametrize("stop", [[], ["</tool_call>"], ["call>!"]])
def test_arguments_are_as_written(stop, arguments, interval):
    if stop and stop[0] in arguments:
        stop = ["\n</tool_call>"]
    got = stream(
        CALL.replace(FOUND["arguments"], arguments) + "!" * bool(stop), interval, stop=stop
    )
    assert (got.text, got.calls) == ("", [{"name": "find", "arguments": arguments}])


@pytest.mark.parametrize("interval", [None, 1, 1000])
@pytest.mark.parametrize(
    "value, count",
    [
        ('{"arguments": {"what": "door"}, "name": "find"}', 1),
        ('{"name": "find", "id": 1, "parameters": {"what": "door"}}', 1),
        ('[{"name": "find", "arguments": {"what": "door"}}]', 1),
        ('no "JSON" [here]', 0),
    ],
)
def test_other_shapes_of_a_call(value, count, interval):
    got = stream(f"<tool_call>\n{value}\n</tool_call>\n{CALL}Done.", interval)
    assert (got.text, got.calls) == ("Done.", [FOUND] * (count + 1))


@pytest.mark.parametrize("interval", [None, 1, 1000])
@pytest.mark.parametrize(
    "value, arguments",
    [
        ('{"name": "find"}', ["{}"]),
        ('{"arguments": {}, "name": "find"}', ["{}"]),
        ('{"type": "function", "name": "find", "parameters": {"a":1}}', ['{"a":1}']),
        ('{"name": "find", "arguments": {"a":1,}}', ['{"a":1,}']),
        ('{"name": "find", "arguments": {"a":1}', ['{"a":1}']),
        ('{"name": "find"},\n{"name": "find"}', ["{}", "{}"]),
    ],
)
def test_a_call_leaves_what_follows_alone(value, arguments, interval):
    compact = CALL.replace('"what": ', '"what":')
    got = stream(f"<tool_call>\n{value}\n</tool_call>Use {{}}.{compact}?", interval, stop="?")
    assert got.text == "Use {}."
    assert [call["arguments"] for call in got.calls] == [*arguments, '{"what":"door"}']


@pytest.mark.parametrize("interval", [None, 1, 1000])
@pytest.mark.parametrize(
    "parser, start, fields",
    [
        ("qwen3", '<tool_call>\n{"name": "find", "arguments": ', {}),
        ("deepseek_v31", "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>find<｜tool▁sep｜>", {}),
        ("qwen3", "", {"tool_choice": BODY["tools"][0]}),
    ],
)
def test_a_call_that_a_stop_string_cuts(parser, start, fields, interval):
    got = stream(start + '{"what": "do?r"}', interval, parser, stop="?", **fields)
    assert (got.text, got.calls) == ("", [{"name": "find", "arguments": '{"what": "do'}])


@pytest.mark.parametrize("fields", [{}, {"tool_choice": BODY["tools"][0]}])
def test_a_call_that_max_tokens_cuts_is_left_out_unstreamed(fields):
    assert stream(CALL[:-18], None, **fields).calls == []


def test_empty_parameters_do_not_replace_the_arguments():
    call = '{"name": "find", "parameters": {}, "arguments": {"what":"door"}}'
    assert stream(f"<tool_call>\n{call}\n</tool_call>", None).calls == [FOUND]


def test_a_call_that_only_the_unstreamed_parser_finds_is_kept():
    assert stream(f'{{"name": "Al"}}{CALL}<tool_call>\n', None).calls == [FOUND]


@pytest.mark.parametrize("streamed", [True, False])
def test_a_named_tool_keeps_the_reasoning(streamed):
    body = BODY | {"stream": streamed, "tool_choice": BODY["tools"][0]}
    ids = encode(TOKENIZER, "Hm.</think>" + FOUND["arguments"])
    [got] = receive(body, TOKENIZER, ids, tool_parser="qwen3", reasoning_parser="deepseek-r1")
    assert (got.reasoning, got.calls) == ("Hm.", [FOUND])


def test_a_chunk_has_one_entry_for_a_call():
    ids = encode(TOKENIZER, CALL)
    events = serve(BODY, TOKENIZER, ids, stream_interval=1000, tool_parser="qwen3")
    assert "".join(events).count('"function":{') == 1


@pytest.mark.parametrize("parser", ["qwen3", "deepseek_v31"])
@pytest.mark.parametrize("text", ["a <", "a </t", "[Note] hello"])
def test_held_text_is_sent_at_the_end(parser, text):
    assert stream(text, 1, parser).text == text


def test_text_before_a_call_that_is_cut_off():
    assert stream('a <<tool_call>\n{"na', 1).text == "a <"


def test_the_name_can_be_in_the_text_between_calls():
    compact = CALL.replace('"what": ', '"what":')
    got = stream(f"{CALL}find {{}}{compact}", None)
    assert (got.text, got.calls[1]["arguments"]) == ("find {}", '{"what":"door"}')


@pytest.mark.parametrize("interval", [None, 1])
def test_a_doubled_end_tag_is_not_text(interval):
    assert stream(CALL + "</tool_call>Done.", interval).text == "Done."


def test_what_a_parser_gives_up_on_is_returned_whole():
    text = "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>?<｜tool▁call▁end｜><｜tool▁calls▁end｜>a"
    assert stream(text, None, "deepseek_v31").text == text


def test_a_marker_with_text_before_its_tag_is_not_split():
    """MiniMax-M3's parser, for one, would miss a second section of calls."""
    parser = Qwen3ToolParser()
    parser.bot_token = "]>[" + parser.bot_token
    spy = parser.parse_streaming_increment = mock.Mock(wraps=parser.parse_streaming_increment)
    with mock.patch.object(ToolParserFactory, "create_tool_parser", return_value=parser):
        stream("]>[" + CALL, 1000)
    assert parser.bot_token in spy.call_args_list[0].args[0]


def test_a_bare_call_is_sent_at_the_end():
    assert stream('{"name": "find", "arguments": {"what": "door"}}<', 1000).calls == [FOUND]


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
