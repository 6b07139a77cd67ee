"""The fast detokenizer keeps the text around bytes that are not valid UTF-8."""

import pytest

from vllm.v1.engine.detokenizer import FastIncrementalDetokenizer

from ..support.detokenizing import stream
from ..support.vocabularies import CHILI, fallback, spell


@pytest.mark.parametrize(
    "prompt, output, text",
    [
        (["Hi"], [b"\n\xe1", " ok then"], "\n\ufffd ok then"),
        (["Hi"], [b"\xe1\n", " ok"], "\ufffd\n ok"),
        (["Hi\n"], [b"\xe1", " ok"], "\ufffd ok"),
        (["Hi"], ["က", b"\x80", "ခ ok", b"\n\xff", " ok"], "က\ufffdခ ok\n\ufffd ok"),
        (["Hi", CHILI[:3]], [CHILI[3:], " ok"], "🌶 ok"),
    ],
)
def test_only_invalid_bytes_are_replaced(prompt, output, text):
    prompt, output = spell(fallback(), *prompt), spell(fallback(), *output)
    assert stream(fallback(), prompt, output, FastIncrementalDetokenizer) == text
