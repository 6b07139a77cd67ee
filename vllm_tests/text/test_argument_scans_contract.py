"""On any output, however broken, a call's deltas are those of converting it whole."""

import json
import logging
import os
import random
from unittest.mock import Mock

import pytest

pytest.importorskip("vllm", minversion="0.36.0")

from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.parser import deepseek_v4, gemma4, minimax_m2, qwen3

from ..support.chat_setups import gemma_value
from .test_argument_scans import FORMATS, REQUEST, Q, arguments, make_parser

CASES = int(os.environ.get("STREAMFIX_CASES", 1000))
NO_SCHEMA = ChatCompletionRequest(
    messages=[], tools=[{"type": "function", "function": {"name": "now"}}]
)
TEXT = [*"a7é🌶 \xa0\n\t,:=.<>{}[]\"'\\", "  ", "()", " so", "<b>"]
TRAPS = [*"()<>{}[],:\"'", Q, "<|", "1.", "</param", "<parameter", "<parameter=", "="]
TRAPS += ["</parameter>", '<parameter name="', "<arg_key>", "</arg_key>", "<arg_value>"]
TRAPS += ["</arg_value>", "<｜DSML｜parameter", "</｜DSML｜parameter>", ' name="a">']


def value(rng, depth, units=TEXT):
    kind = rng.randrange(6 if depth else 4)
    if kind == 0:
        return rng.choice([7, -1.5, True, None])
    if kind < 4:
        return "".join(rng.choices(units, k=rng.randint(0, 5)))
    items = [value(rng, depth - 1, units) for _ in range(rng.randint(0, 3))]
    return items if kind == 4 else dict(zip("abc", items, strict=False))


def call(rng, name, broken):
    keys = ["a", "b", "c", "k1", "k12", "é", "input" if broken else "d"]
    keys = (rng.choices if broken and rng.random() < 0.5 else rng.sample)(keys, k=5)
    text = ""
    for key in keys:
        item = value(rng, 2, TEXT + ["(", ")"] * 4 if broken else TEXT)
        if name == "gemma4":
            text += arguments(name, [(key, gemma_value(item))])
        elif isinstance(item, str):
            text += arguments(name, [(key, item)]).replace('"false"', '"true"')
        else:
            text += arguments(name, [(key, json.dumps(item, ensure_ascii=False))])
    for _ in range(rng.randint(0, 3) if broken else 0):
        i = rng.randrange(len(text))
        text = text[:i] + rng.choice([*TRAPS, ""]) + text[i + rng.randint(0, 2) :]
    return FORMATS[name][0] + text + FORMATS[name][2]


def divide(rng, text):
    most, start, pieces = rng.choice([2, 6, 40]), 0, []
    while start < len(text):
        pieces.append(text[start : (start := start + rng.randint(1, most))])
    return pieces


def stream(name, request, pieces, long_args):
    parser, feed = make_parser(name, request)
    parser._parser_engine._LONG_ARGS = long_args
    deltas = [*map(feed, pieces), parser.finish_streaming()]
    hidden = {"tool_calls": {"__all__": {"id"}}}
    dumps = [
        d and d.model_dump_json(exclude_unset=True, exclude=hidden) for d in deltas
    ]
    return dumps, parser._parser_engine._tool_slots


@pytest.fixture
def quiet():
    logging.disable()
    yield
    logging.disable(logging.NOTSET)


def check(name, request, pieces, long_args=0):
    found, slots = stream(name, request, pieces, long_args)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gemma4, "_nested_value_extender", lambda *_: None)
        patch.setattr(deepseek_v4, "open_value_extender", lambda **_: lambda _: None)
        for module in qwen3, minimax_m2:
            patch.setattr(module, "wait_for_tag", None)
        assert found == stream(name, request, pieces, float("inf"))[0], pieces
    return slots


@pytest.mark.parametrize("name", FORMATS)
def test_deltas_are_those_of_the_whole_call(name, quiet):
    for seed in range(CASES // len(FORMATS)):
        rng = random.Random(seed)
        broken, request = rng.random() < 0.7, rng.choice([REQUEST, NO_SCHEMA])
        pieces = divide(rng, call(rng, name, broken))
        slots = check(name, request, pieces, rng.choice([0, 0, 30]))
        # Or the rest of a well-formed call would be slow.
        assert broken or not any(s.tail and s.tail.failed for s in slots), pieces


@pytest.mark.parametrize(
    ("name", "pieces"),
    [
        ("qwen3_coder", ["<parameter=>", "1", "<parameter=", "a", ">2"]),
        ("gemma4", ["a", ":[1],b:2,", "a:[5],c:[],a:[", "1,", "]"]),
        (
            "minimax_m2",
            [
                '<parameter name="a>1',
                "</parameter><parameter name=b>2",
                '">3',
                "</parameter><parameter name=c>4",
            ],
        ),
    ],
)
def test_later_text_that_changes_an_earlier_argument(name, pieces):
    check(name, NO_SCHEMA, [FORMATS[name][0], *pieces, FORMATS[name][2]])


def test_gemma4_extends_a_string_as_its_converter_does():
    for seed in range(CASES // 5):
        rng = random.Random(seed)
        raw = f"b:{Q}a"
        extend, sent = gemma4._gemma4_arg_value_extender(raw), "a"
        for piece in rng.choices([*" \n\xa0})(<|a", "  ", " a "], k=12):
            raw, sent = raw + piece, sent + extend(piece)
            assert gemma4._gemma4_arg_converter(raw, True) == f'{{"b": "{sent}"}}'


def test_deepseek_v4_does_not_search_earlier_calls(monkeypatch):
    unwrap = Mock(wraps=deepseek_v4._unwrap_wrapper_args)
    monkeypatch.setattr(deepseek_v4, "_unwrap_wrapper_args", unwrap)
    start, _, end = FORMATS["deepseek_v4"]
    for key, searches in ("a", False), ("input", True), ("arguments", True):
        unwrap.reset_mock()
        text = start + arguments("deepseek_v4", [(key, '{"a": 1}')]) + end
        stream("deepseek_v4", REQUEST, [text], 0)
        assert unwrap.called == searches
