"""A long tool call streams without being converted again for each delta."""

import json
import tracemalloc
from dataclasses import replace

import pytest
import regex as re

from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.parser.qwen3 import Qwen3Parser, qwen3_config
from vllm.tool_parsers import ToolParserManager
from vllm.tool_parsers.streaming import RequiredToolCallScanner

from ..support.chat_test_utils import make_tokenizer

Q = '<|"|>'
# The text before the arguments, an argument, and the text after them.
FORMATS = {
    "qwen3_coder": (
        "<tool_call>\n<function=now>\n",
        "<parameter={}>\n{}\n</parameter>\n",
        "</function>\n</tool_call>",
    ),
    "minimax_m2": (
        '<minimax:tool_call>\n<invoke name="now">\n',
        '<parameter name="{}">{}</parameter>\n',
        "</invoke>\n</minimax:tool_call>",
    ),
    "glm47": (
        "<tool_call>now",
        "<arg_key>{}</arg_key><arg_value>{}</arg_value>",
        "</tool_call>",
    ),
    "deepseek_v4": (
        '<｜DSML｜tool_calls>\n<｜DSML｜invoke name="now">\n',
        '<｜DSML｜parameter name="{}" string="false">{}</｜DSML｜parameter>\n',
        "</｜DSML｜invoke>\n</｜DSML｜tool_calls>",
    ),
    "deepseek_v41": (
        '<｜DSML｜ calls>\n<｜DSML｜ invoke name="now">\n',
        '<｜DSML｜ parameter name="{}" string="false">{}</｜DSML｜ parameter>\n',
        "</｜DSML｜ invoke>\n</｜DSML｜ calls>",
    ),
    "deepseek_v32": (
        '<｜DSML｜function_calls>\n<｜DSML｜invoke name="now">\n',
        '<｜DSML｜parameter name="{}" string="false">{}</｜DSML｜parameter>\n',
        "</｜DSML｜invoke>\n</｜DSML｜function_calls>",
    ),
    "gemma4": ("<|tool_call>call:now{", "{}:{},", "}<tool_call|>"),
}
PROPERTIES = {"a": {"type": "integer"}, "b": {"type": "string"}, "c": {"type": "array"}}
TOOL = {"name": "now", "parameters": {"type": "object", "properties": PROPERTIES}}
REQUEST = ChatCompletionRequest(
    messages=[], tools=[{"type": "function", "function": TOOL}]
)


def make_parser(name, request=REQUEST):
    """The parser, and a function that gives it a delta."""
    parser = ToolParserManager.get_tool_parser(name)(make_tokenizer(()), request.tools)
    extract = parser.extract_tool_calls_streaming
    return parser, lambda text: extract("", text, text, [], [], [], request)


def arguments(name, pairs):
    return "".join(FORMATS[name][1].format(*pair) for pair in pairs)


def pieces(text):
    return re.findall(".{1,3}", text, re.DOTALL)


@pytest.mark.parametrize("last", ["z", "k3"], ids=["new key", "repeated key"])
@pytest.mark.parametrize("name", FORMATS)
def test_deltas_are_those_of_the_whole_call(name, last):
    pairs = [
        ("a", 7),
        *((f"k{i}", f'é "{i}"\\') for i in range(30)),
        (last, 1),
        ("b", 2),
    ]
    start, _, end = FORMATS[name]
    (_, feed), (reference, feed_reference) = make_parser(name), make_parser(name)
    reference._parser_engine._LONG_ARGS = float("inf")

    def streamed(feed):
        deltas = map(feed, pieces(start + arguments(name, pairs) + end))
        return [d and d.tool_calls[0].function.arguments for d in deltas]

    found = streamed(feed)
    assert found == streamed(feed_reference)
    if last == "z":
        assert list(json.loads("".join(filter(None, found)))) == [k for k, _ in pairs]


def test_a_plugin_that_has_no_extender():
    def convert(raw_args, partial):
        return json.dumps({"text": raw_args})

    config = qwen3_config(thinking=False)
    config = replace(config, arg_converter=convert, arg_value_extender=None)
    parser = Qwen3Parser(make_tokenizer(()), parser_engine_config=config)
    request = ChatCompletionRequest(messages=[])
    parser.parse_delta(FORMATS["qwen3_coder"][0], [], request, [], finished=False)
    for _ in range(100):
        delta = parser.parse_delta("so ", [], request, [], finished=False)
        assert delta.tool_calls[0].function.arguments.endswith("so ")


def allocated(function, texts):
    """The most that memory use rises in most of the calls. Lists grow in a few."""
    peaks = []
    tracemalloc.start()
    try:
        for text in texts:
            tracemalloc.reset_peak()
            before, _ = tracemalloc.get_traced_memory()
            function(text)
            peaks.append(tracemalloc.get_traced_memory()[1] - before)
    finally:
        tracemalloc.stop()
    return sorted(peaks)[-3]


@pytest.mark.parametrize("name", FORMATS)
def test_closed_arguments_are_not_converted_again(name):
    _, feed = make_parser(name)
    feed(FORMATS[name][0])
    for i in range(8):
        feed(arguments(name, [(f"k{i}", "something " * 600)]))
    later = arguments(name, [(f"z{i}", i) for i in range(3)])
    assert allocated(feed, pieces(later)) < 40_000


@pytest.mark.parametrize(
    ("name", "start", "item"),
    [
        ("gemma4", "c:[", f"{{a:{Q}] {Q}}},"),
        ("gemma4", f"{Q}d{Q}:{{", f"a:[{Q}}} {Q}],"),
        ("gemma4", f"b:{Q}a", " "),
        ("deepseek_v4", '<｜DSML｜parameter name="c" string="false">[', '"<b>] ",'),
        ("qwen3_coder", "<parameter=a>1</parameter>", " "),
        ("minimax_m2", '<parameter name="a">1</parameter>', " "),
    ],
)
def test_an_open_value_or_a_gap_is_not_converted_again(name, start, item):
    _, feed = make_parser(name)
    for text in (
        FORMATS[name][0],
        start[0],
        start[1:],
        item,
        item.replace(" ", " " * 50_000),
    ):
        feed(text)
    assert allocated(feed, pieces(item * 12)) < 40_000


def test_a_required_call_is_not_copied():
    scanner = RequiredToolCallScanner()
    for text in '[{"name": "now", "parameters": {"a": "', " something" * 5000:
        scanner.scan(text)
    assert allocated(scanner.scan, [" so"] * 9) < 40_000
