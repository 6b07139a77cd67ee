"""A streamed token does not copy the text before it."""

import sys
import tracemalloc

import pytest

from ..support.text_engine import new_response, new_result
from ..support.text_tokenizers import byte_level, encode_each


@pytest.mark.skipif(sys.gettrace() is not None, reason="traced code does not append in place")
@pytest.mark.parametrize("start", ["plain", "🌶"])
def test_token_allocates_far_less_than_the_text(start):
    def respond(ids):
        result._handle_response(new_response([ids], [None], False, logprobs=False))

    result = new_result(byte_level())
    word = encode_each(byte_level(), " word")
    tracemalloc.start()
    try:
        respond(encode_each(byte_level(), start) + encode_each(byte_level(), "-" * 64) * 4000)
        for _ in range(100):
            respond(word)
        tracemalloc.reset_peak()
        before, _ = tracemalloc.get_traced_memory()
        respond(word)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert peak - before < len(result.outputs[0].text) / 10
