"""On any output, however broken, a tool parser's deltas are those of a full parse."""

import inspect
import logging
import os
import random
from functools import cache
from unittest.mock import Mock

import pytest

pytest.importorskip("vllm", minversion="0.36.0")

from vllm.tool_parsers import hermes_tool_parser

from ..support.chat_test_utils import make_tokenizer
from .test_argument_scans import (
    ALL,
    BEGIN,
    END,
    FORMATS,
    REQUEST,
    SEP,
    TAGS,
    dump,
    make_parser,
    split,
)

CASES = int(os.environ.get("STREAMFIX_CASES", 1000))
TEXT = [
    *[" so", "a", "7", "é", "🌶", " ", "  ", "\xa0", ",", ":", "=", "`", "<", ">", "#"],
    *["{", "}", "[", "]", "(", ")", "｜", "</tool", "\\n", "\\\\", '\\"', "\\u00e9"],
]
TRAPS = [
    *[
        '"',
        "'",
        '""',
        "\\",
        "\n",
        "\r",
        "\t",
        "\0",
        "\x0c",
        "\\\n",
        "\\x4",
        "\\1",
        "\\d",
    ],
    *["\\ud83d", "\\N{DIGIT ONE}", '", "b": "', '", b="', '", a="', "\", c='", '" "'],
    *['", d=["', '", e={"k": "', '", f=r"', '", g="""', '"}', '"}}', '")]', "\n```"],
    *["<tool_call>", "</tool_call>", '"arguments": ', *TAGS],
]


def output(rng, name):
    start, opening, closing, between = FORMATS[name]
    traps = rng.choice([0, 0.05, 0.3])

    def call():
        kinds = rng.choices([TEXT, TRAPS], [1 - traps, traps], k=rng.randint(0, 12))
        return opening + "".join(map(rng.choice, kinds)) + closing

    return start + between.join(call() for _ in range(rng.randint(1, 2))) + "] so"


def deltas(rng, text):
    """A tag is usually a token, whose id may come ahead of its text."""
    units = list(text) if rng.random() < 0.1 else split(text)
    ids = [tag_id(unit) if rng.random() < 0.95 else 0 for unit in units]
    units = [""] * rng.choice([0, 0, 0, 2]) + units
    most, start = rng.choice([1, 3, 8]), 0
    while start < len(units):
        end = start + rng.randint(1, most)
        yield "".join(units[start:end]), ids[start:end]
        start = end


@cache
def tag_id(unit):
    return make_tokenizer(TAGS).get_added_vocab().get(unit, 0)


def check(name, deltas):
    parser, reference = make_parser(name), make_parser(name)
    parse_all = inspect.unwrap(type(parser).extract_tool_calls_streaming)
    text, ids = "", []
    for delta, delta_ids in deltas:
        step = text, text + delta, delta, ids, ids + delta_ids, delta_ids, REQUEST
        found = parser.extract_tool_calls_streaming(*step)
        where = f"{text!r} + {delta!r}"
        assert serialized(found) == serialized(parse_all(reference, *step)), where
        assert parser.streamed_args_for_tool == reference.streamed_args_for_tool, where
        assert parser.prev_tool_call_arr == reference.prev_tool_call_arr, where
        text, ids = text + delta, ids + delta_ids


def serialized(delta):
    try:
        return dump(delta)
    except ValueError:
        return "a lone surrogate"


@pytest.fixture
def quiet():
    logging.disable()
    yield
    logging.disable(logging.NOTSET)


@pytest.mark.filterwarnings("ignore:.*invalid (escape|decimal|octal)")
@pytest.mark.parametrize("name", FORMATS)
def test_deltas_are_those_of_a_full_parse(name, quiet):
    for seed in range(CASES // len(FORMATS)):
        rng = random.Random(seed)
        check(name, deltas(rng, output(rng, name)))


V31 = [ALL, BEGIN, "now", SEP]
HERMES = ['<tool_call>{"name": "now", "arguments": ']


@pytest.mark.parametrize(
    ("name", "pieces"),
    [
        ("deepseek_v31", [*V31, '{"a": "b', ('"}', END), "so"]),
        ("deepseek_v31", [*V31, "{", "}" + END, "so"]),
        ("deepseek_v31", [*V31, "{", BEGIN[:-1], ">", "so"]),
        ("pythonic", ['[now(a="", b="c"', ', a="ddd', "e", "f"]),
    ],
)
def test_rare_cuts(name, pieces):
    """A pair is some text, and the tag whose id comes with it."""
    pairs = (piece if isinstance(piece, tuple) else (piece, piece) for piece in pieces)
    check(name, ((text, [tag_id(tag)]) for text, tag in pairs))


def test_hermes_does_not_search_the_content_that_it_has_sent():
    searched = []

    class Text(str):
        def find(self, sub, start=0):
            searched.append(len(self) - start)
            return super().find(sub, start)

        def __contains__(self, sub):
            return self.find(sub) >= 0

    parser = make_parser("hermes")
    for n in range(50):
        parser.extract_tool_calls_streaming(
            "a" * n, Text("a" * (n + 1)), "a", [], [], [], REQUEST
        )
    assert max(searched) == 1


def test_hermes_scans_a_broken_call_once(monkeypatch):
    scanner = Mock(wraps=hermes_tool_parser.open_value_extender)
    monkeypatch.setattr(hermes_tool_parser, "open_value_extender", scanner)
    check("hermes", ((piece, [0]) for piece in [*HERMES, *'{"a": "b"}} and so on']))
    assert scanner.call_count == 1
