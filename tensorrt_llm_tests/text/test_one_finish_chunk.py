"""Each streamed choice has one finish chunk, which is its last."""

import pytest

from tensorrt_llm.executor.postprocessor_hook import emit

from ..support.text_engine import generate, new_result
from ..support.text_openai import ENDPOINTS, streamed_choices
from ..support.text_tokenizers import byte_level, encode_each


def short_and_long(endpoint, hook=None):
    candidates = [encode_each(byte_level(), text) for text in ("Hi there", "one two three four")]
    result = new_result(byte_level(), n=2, hook=hook)
    return streamed_choices(
        endpoint, result, generate(result, candidates, ends=["END_ID", "LENGTH"])
    )


@pytest.mark.parametrize("endpoint", ENDPOINTS)
def test_choice_finishes_once(endpoint):
    for chunks, reason in zip(short_and_long(endpoint), ["stop", "length"], strict=True):
        reasons = [chunk.get("finish_reason") for chunk in chunks]
        assert reasons == [None] * (len(chunks) - 1) + [reason]


@pytest.mark.parametrize("endpoint", ENDPOINTS)
def test_text_that_a_hook_keeps_until_the_end_is_not_lost(endpoint):
    choices = short_and_long(endpoint, lambda chunk: emit("checked" if chunk.is_final else ""))
    assert ["".join(chunk["text"] for chunk in chunks) for chunks in choices] == ["checked"] * 2
