"""Tokens without text do not change the slow detokenizer's text."""

import pytest

from vllm.v1.engine.detokenizer import SlowIncrementalDetokenizer

from ..support.detokenizing import stream
from ..support.vocabularies import CHILI, fallback, spell, t5


@pytest.mark.parametrize("count", [1, 7, 300])
def test_leading_space_after_special_tokens(count):
    prompt = spell(t5(), "Hi", *[t5().eos_token_id] * count)
    assert (
        stream(t5(), prompt, spell(t5(), "world"), SlowIncrementalDetokenizer)
        == " world"
    )


def test_leading_space_after_unknown_ids():
    prompt = spell(fallback(), "Hi", *[len(fallback())] * 7)
    assert (
        stream(fallback(), prompt, spell(fallback(), " ok"), SlowIncrementalDetokenizer)
        == " ok"
    )


def test_unknown_id_inside_a_character():
    prompt = spell(fallback(), "Hi")
    output = spell(fallback(), CHILI[:2], len(fallback()), CHILI[2:], " ok")
    assert stream(fallback(), prompt, output, SlowIncrementalDetokenizer) == "🌶 ok"
