"""The fast path's work is bounded with a decoder that it does not know.

The decoder that counts is one. These need invalid-bytes and split-character together.
"""

import pytest

from vllm.v1.engine.detokenizer import FastIncrementalDetokenizer as Fast

from ..support.detokenizer_test_utils import (
    CHILI,
    DASH_AND_A_PART,
    count_decoded,
    fallback,
    gpt2,
    spell,
    stream,
)


def test_split_prompt_is_not_decoded_again_for_the_stream():
    prompt = spell(gpt2(), " word") * 1000 + spell(gpt2(), CHILI[:3])
    with count_decoded(gpt2()) as counter:
        assert stream(gpt2(), prompt, spell(gpt2(), CHILI[3:]), Fast) == "🌶"
    assert counter.num_tokens < 200


@pytest.mark.parametrize(
    "load, part, text",
    [
        (gpt2, DASH_AND_A_PART, "ー\ufffd"),
        (gpt2, "\ufffd", "\ufffd"),
        (fallback, b"\xe1", "\ufffd"),
        (fallback, b"\x80", "\ufffd"),
    ],
)
def test_work_per_held_token_is_bounded(load, part, text):
    tokenizer = load()
    prompt = spell(tokenizer, "Hi")
    output = spell(tokenizer, part) * 500 + spell(tokenizer, " ok")
    with count_decoded(tokenizer) as counter:
        assert stream(tokenizer, prompt, output, Fast) == text * 500 + " ok"
    assert counter.num_tokens < 50 * len(output)
