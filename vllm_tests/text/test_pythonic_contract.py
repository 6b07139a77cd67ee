"""However a pythonic list of calls is divided, its stream is what `ast` reads in it."""

import ast
import os
import random

import pytest

pytest.importorskip("vllm", minversion="0.36.0")

from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.tool_parsers import ToolParserManager
from vllm.tool_parsers.utils import handle_single_tool

from ..support.chat_test_utils import make_tokenizer

CASES = int(os.environ.get("STREAMFIX_CASES", 1000))
REQUEST = ChatCompletionRequest(messages=[])
SCALARS = ["0", "-7", "+1", "1.50", "1e-5", "1.", "0x1F", "1_000", "(3)", "-(2)"]
SCALARS += ["True", "None", "null", "false"]
TEXT = [*"a7é🌶 \xa0\t,:=#[]()", "{{", "}}", r"\n", r"\\", r"\"", r"\'", r"\d", "\\\n"]
TEXT += [r"\1", r"\101", r"\x41", r"\u00e9", r"\U0001f336", r"\N{DIGIT ONE}", "\\\r\n"]
BLANKS = ["", "", "", "", " ", " ", "\n  ", "\r\n", " # it's ]\n", "\\\n"]


def string(rng):
    prefix = rng.choice(["", "", "", "r", "R", "u", "f"])
    quote = rng.choice("'\"") * rng.choice([1, 1, 3])
    units = [*TEXT, "'" if quote[0] == '"' else '"']
    if len(quote) == 3:
        units += ["\n", "\r\n", "\r", quote[0] + " ", quote[:2] + " "]
    if prefix == "f":
        units = [unit for unit in units if "\\" not in unit]
    return prefix + quote + "".join(rng.choices(units, k=rng.randint(0, 6))) + quote


def join(rng, elements, comma=False):
    spaced = [rng.choice(BLANKS) + e + rng.choice(BLANKS) for e in elements]
    return ",".join(spaced) + ("," if spaced and (comma or rng.random() < 0.2) else "")


def value(rng, depth):
    kind = rng.randrange(8 if depth else 4)
    if kind < 2:
        return string(rng) if kind else rng.choice(SCALARS)
    if kind < 4:
        return ("{} {}", "({} {})")[kind - 2].format(string(rng), string(rng))
    values = [value(rng, depth - 1) for _ in range(rng.randint(0, 3))]
    if kind == 4:
        keys = rng.sample(["'a'", '"b:"', "'c' 'd'", "1", "2.5", "None"], len(values))
        values = [f"{keys.pop()}{rng.choice(BLANKS)}: {v}" for v in values]
    return ("{{{}}}", "[{}]", "({})", "{{{}}}")[kind - 4].format(join(rng, values))


def output(rng):
    def call(first):
        keys = rng.sample(["a", "bé", "c_1"], rng.randint(0, 3))
        arguments = [f"{key}{rng.choice(['=', ' = '])}{value(rng, 2)}" for key in keys]
        if first:
            return f"now({', '.join(arguments)})"
        return f"a.b ({join(rng, [value(rng, 1)] * rng.randint(0, 1) + arguments)})"

    later = [call(False) for _ in range(rng.randint(0, 2))]
    return f"[{call(True)}{rng.choice(BLANKS)}{',' * bool(later)}{join(rng, later)}]"


def streamed(rng, text, most):
    parser = ToolParserManager.get_tool_parser("pythonic")(make_tokenizer(()))
    calls, content, start = [], "", 0
    while start < len(text):
        end = start + rng.randint(1, most)
        texts = text[:start], text[:end], text[start:end]
        if delta := parser.extract_tool_calls_streaming(*texts, [], [], [], REQUEST):
            content += delta.content or ""
            for call in delta.tool_calls:
                if call.id:
                    calls.append([call.function.name, ""])
                assert call.index == len(calls) - 1
                calls[-1][1] += call.function.arguments
        start = end
    return calls, content


@pytest.mark.filterwarnings("ignore:.*invalid (escape|octal)")
def test_stream_is_what_ast_reads():
    for seed in range(CASES):
        rng = random.Random(seed)
        text = output(rng)
        calls = [
            handle_single_tool(c).function for c in ast.parse(text).body[0].value.elts
        ]
        expected = [[call.name, call.arguments] for call in calls]
        most = rng.choice([1, 3, 30])
        assert streamed(rng, text + " so]", most) == (expected, " so]"), text

        cut = text[: rng.randrange(len(text))]
        assert streamed(rng, cut, most) == streamed(rng, cut, 10**6), cut


@pytest.mark.parametrize(
    "text", ["[f(a=b)]", "[f(from=1)]", "[f(a=)]", "[f(a=1])", "[f(a=b'c')]"]
)
def test_no_call_begins_before_its_first_value_is_a_literal(text):
    assert streamed(random.Random(0), text, 1) == ([], "")
