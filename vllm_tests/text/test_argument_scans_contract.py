"""On any output, however broken, a tool parser's deltas are those of a full parse."""

import inspect
import logging
import os
import random

import pytest

from ..support.chat_test_utils import make_tokenizer
from .test_argument_scans import FORMATS, REQUEST, TAGS, dump, make_parser, split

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


def check(name, seed):
    rng = random.Random(seed)
    units = output(rng, name)
    # A tag is usually a token, whose id may come ahead of its text.
    units = list(units) if rng.random() < 0.1 else split(units)
    tags = make_tokenizer(TAGS).get_added_vocab()
    unit_ids = [tags.get(unit, 0) for unit in units]
    lag, most = rng.choice([0, 0, 0, 2]), rng.choice([1, 3, 8])

    parser, reference = make_parser(name), make_parser(name)
    parse_all = inspect.unwrap(type(parser).extract_tool_calls_streaming)
    text, ids = "", []
    while len(ids) < len(units):
        new_ids = unit_ids[: len(ids) + rng.randint(1, most)]
        new_text = "".join(units[: max(0, len(new_ids) - lag)])
        texts = text, new_text, new_text[len(text) :]
        step = *texts, ids, new_ids, new_ids[len(ids) :], REQUEST
        found, right = (
            parser.extract_tool_calls_streaming(*step),
            parse_all(reference, *step),
        )
        where = f"seed {seed}: {texts[0]!r} + {texts[2]!r}"
        assert serialized(found) == serialized(right), where
        assert parser.streamed_args_for_tool == reference.streamed_args_for_tool, where
        assert parser.prev_tool_call_arr == reference.prev_tool_call_arr, where
        text, ids = new_text, new_ids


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
        check(name, seed)
