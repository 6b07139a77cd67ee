"""Tool parsers stream a long argument without reading it again for each delta."""

import inspect
import tracemalloc

import pytest
import regex as re

from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.tool_parsers import ToolParserManager
from vllm.tool_parsers.streaming import RequiredToolCallScanner

from ..support.chat_test_utils import make_tokenizer

ALL, BEGIN = "<｜tool▁calls▁begin｜>", "<｜tool▁call▁begin｜>"
SEP, END = "<｜tool▁sep｜>", "<｜tool▁call▁end｜>"
TAGS = BEGIN, SEP, END, ALL, "<｜tool▁calls▁end｜>"
# The text before the calls, before and after a string's contents, and between calls.
FORMATS = {
    "hermes": (
        "So <b",
        '<tool_call>\n{"name": "now", "arguments": {"a": "',
        '"} }\n</tool_call>',
        "\n",
    ),
    "deepseek_v3": (
        ALL,
        f'{BEGIN}function{SEP}now\n```json\n{{"a": "',
        f'"\n}}\n```{END}',
        "\n",
    ),
    "deepseek_v31": (ALL, f'{BEGIN}now{SEP}{{"a": "', f'"}}{END}', "so"),
    "pythonic": ("[", 'now(a="', '")', ", "),
}
STRING = r"""if a[0] == 'b': {c, \"d\"}\n\t é \u00e9 ｜ \\ `e` <f> </tool , =  g"""
REQUEST = ChatCompletionRequest(messages=[])


def make_parser(name):
    return ToolParserManager.get_tool_parser(name)(make_tokenizer(TAGS))


def steps(pieces):
    """The arguments of `extract_tool_calls_streaming` for each piece of text."""
    text, ids = "", []
    for piece in pieces:
        new = make_tokenizer(TAGS).encode(piece, verbose=False)
        yield text, text + piece, piece, ids, ids + new, new, REQUEST
        text, ids = text + piece, ids + new


def split(text, size=1):
    units = re.findall("<｜.*?｜>|.", text, re.DOTALL)
    return ["".join(units[i : i + size]) for i in range(0, len(units), size)]


def dump(delta):
    data = delta and delta.model_dump_json(exclude_unset=True)
    return data and re.sub(r"chatcmpl-tool-\w+", "", data)


@pytest.mark.parametrize("size", [1, 2, 3, 7])
@pytest.mark.parametrize("name", FORMATS)
def test_deltas_are_those_of_a_full_parse(name, size):
    start, opening, closing, between = FORMATS[name]
    calls = (opening + string + closing for string in (STRING, r"a\101 b\x41\d"))
    parser, reference = make_parser(name), make_parser(name)
    parse_all = inspect.unwrap(type(parser).extract_tool_calls_streaming)
    for step in steps(split(f"{start}{between.join(calls)}]", size)):
        delta = parser.extract_tool_calls_streaming(*step)
        assert dump(delta) == dump(parse_all(reference, *step))
        assert parser.streamed_args_for_tool == reference.streamed_args_for_tool
        assert parser.prev_tool_call_arr == reference.prev_tool_call_arr


def allocated(function, calls):
    """How far memory use rises in each call."""
    peaks = []
    tracemalloc.start()
    try:
        for args in calls:
            tracemalloc.reset_peak()
            before, _ = tracemalloc.get_traced_memory()
            function(*args)
            peaks.append(tracemalloc.get_traced_memory()[1] - before)
    finally:
        tracemalloc.stop()
    return peaks


@pytest.mark.parametrize("name", FORMATS)
def test_a_delta_does_not_copy_the_argument(name):
    start, opening, _, _ = FORMATS[name]
    parser, probes = make_parser(name), split(STRING.replace("｜", ""), 3)
    pieces = [*split(f"{start}{opening}é{' so' * 20}"), " something" * 5000, " so"]
    peaks = allocated(parser.extract_tool_calls_streaming, steps(pieces + probes))
    assert parser.streamed_args_for_tool[0].endswith("=  g")
    assert max(peaks[len(pieces) :]) < 40_000


def test_a_required_call_is_not_copied():
    pieces = [*'[{"name": "now", "parameters": {"a": "', " something" * 5000, " so"]
    assert allocated(RequiredToolCallScanner().scan, zip(pieces))[-1] < 40_000
