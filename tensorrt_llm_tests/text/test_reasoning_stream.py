"""A reasoning parser splits a stream as it splits the whole text, and loses nothing."""

import pytest

from tensorrt_llm.llmapi.reasoning_parser import ReasoningParserFactory

pytestmark = pytest.mark.cpu_only

CALLS = "<|tool_calls_section_begin|>"


def parse_whole(name, text, kwargs=None):
    result = ReasoningParserFactory.create_reasoning_parser(name, kwargs).parse(text)
    return result.reasoning_content, result.content


def parse_stream(name, deltas, kwargs=None):
    parser = ReasoningParserFactory.create_reasoning_parser(name, kwargs)
    results = [*map(parser.parse_delta, deltas), parser.finish()]
    return "".join(r.reasoning_content for r in results), "".join(r.content for r in results)


@pytest.mark.parametrize(
    "name, text, reasoning, content",
    [
        ("deepseek-r1", "Hm.</think>Use the <think> tag here.", "Hm.", "Use the <think> tag here."),
        ("deepseek-r1", "Hm.</think>Close it with</think>", "Hm.", "Close it with</think>"),
        ("deepseek-r1", "It said <think>", "It said <think>", ""),
        ("qwen3", "Sure. <think>add</think>4", "add", "Sure. 4"),
        ("qwen3", "a < b, a <thought>, a <<, a <th", "", "a < b, a <thought>, a <<, a <th"),
        ("kimi_k25", "Cut off in mid-thou", "Cut off in mid-thou", ""),
        ("kimi_k2", f"So<think>Hm.{CALLS}</think>", "Hm.", f"So{CALLS}</think>"),
        ("nemotron-v3", "Hm.<tool_call><think>a", "Hm.", "<tool_call><think>a"),
        ("minimax_m3", "<mm:think>Hm.</mm:think>a</mm:think>", "Hm.", "a</mm:think>"),
    ],
)
def test_stream_equals_whole(name, text, reasoning, content):
    assert parse_whole(name, text) == (reasoning, content)
    for deltas in [text, *([text[:cut], text[cut:]] for cut in range(len(text)))]:
        assert parse_stream(name, deltas) == (reasoning, content), deltas


@pytest.mark.parametrize("start", [[" <", "think", ">"], [" <th", "ink>"], [" ", "<think>"]])
def test_whitespace_before_the_block(start):
    deltas = [*start, "so", ".</", "think", ">", "4"]
    assert parse_stream("qwen3", deltas) == ("so.", " 4")
    assert parse_whole("qwen3", "".join(deltas)) == ("so.", "4")


@pytest.mark.parametrize("text", ["Hm. <", "Hm.</think>", "Hm.</think>\n", "Hm.</think>4"])
def test_forced_content_is_the_same_streamed(text):
    kwargs = {"force_nonempty_content": True}
    reasoning, content = parse_stream("nemotron-v3", text, kwargs)
    assert content.strip()
    assert (reasoning, content.strip()) == parse_whole("nemotron-v3", text, kwargs)
