"""The slow detokenizer keeps the valid characters in a run of byte fallback tokens."""

import pytest

from vllm.v1.engine.detokenizer import SlowIncrementalDetokenizer

from ..support.detokenizing import stream
from ..support.vocabularies import fallback, spell


@pytest.mark.parametrize(
    "prompt, output, text",
    [
        (["Hiကခဂ"], ["ဃ ok"], "ဃ ok"),
        (["Hi🌶🌶"], ["\n ok"], "\n ok"),
        (["Hi"], [b"\n\xe1", " ok then"], "\n\ufffd ok then"),
        (["Hi"], [b"\xe1\n", " ok"], "\ufffd\n ok"),
        (["Hi", b"\xff"], ["က ok"], "က ok"),
    ],
)
def test_only_invalid_bytes_are_replaced(prompt, output, text):
    prompt, output = spell(fallback(), *prompt), spell(fallback(), *output)
    assert stream(fallback(), prompt, output, SlowIncrementalDetokenizer) == text
