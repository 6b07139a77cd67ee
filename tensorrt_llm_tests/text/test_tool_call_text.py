"""A chat stream with tools loses nothing, however many tokens a response carries."""

import pytest
from openai_test_utils import CHAT, byte_level_tokenizer, encode, receive, serve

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


@pytest.mark.parametrize("interval", [7, 30, 1000])
def test_markup_between_calls_is_not_text(interval):
    got = stream(f"\n{CALL}\n{CALL}", interval)
    assert (got.text, got.calls) == ("", [FOUND, FOUND])


def test_a_chunk_has_one_entry_for_a_call():
    ids = encode(TOKENIZER, CALL)
    events = serve(BODY, TOKENIZER, ids, stream_interval=1000, tool_parser="qwen3")
    assert "".join(events).count('"function":{') == 1


@pytest.mark.parametrize("parser", ["qwen3", "deepseek_v31"])
@pytest.mark.parametrize("text", ["a <", "a </t", "[Note] hello", "[1, 2] it is"])
def test_held_text_is_sent_at_the_end(parser, text):
    assert stream(text, 1, parser).text == text
