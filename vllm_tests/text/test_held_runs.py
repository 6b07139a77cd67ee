"""A run of tokens that each leave a character unfinished takes linear work."""

import pytest

from vllm.v1.engine.detokenizer import (
    FastIncrementalDetokenizer,
    SlowIncrementalDetokenizer,
)

from ..support.detokenizing import stream
from ..support.vocabularies import fallback, gpt2, spell
from ..support.work import count_decoded


@pytest.mark.parametrize(
    "cls", [FastIncrementalDetokenizer, SlowIncrementalDetokenizer]
)
@pytest.mark.parametrize(
    "load, part, text",
    [
        (gpt2, 12045, "ー\ufffd"),
        (gpt2, "\ufffd", "\ufffd"),
        (fallback, b"\xe1", "\ufffd"),
        (fallback, b"\x80", "\ufffd"),
    ],
)
def test_work_per_token_is_bounded(cls, load, part, text):
    tokenizer = load()
    output = spell(tokenizer, part) * 500 + spell(tokenizer, " ok")
    with count_decoded(tokenizer) as counter:
        assert (
            stream(tokenizer, spell(tokenizer, "Hi"), output, cls) == text * 500 + " ok"
        )
    assert counter.num_tokens < 50 * len(output)
