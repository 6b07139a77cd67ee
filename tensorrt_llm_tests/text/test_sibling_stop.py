"""A stop string in one candidate's text ends that candidate only.

gpt2 has a token " END", so the engine, which looks for the ids of "END", does not stop there.
"""

import pytest

from ..support.text_engine import run_request
from ..support.text_tokenizers import byte_level, encode_each


def run_until_end(texts, **options):
    candidates = [encode_each(byte_level(), text) for text in texts]
    return run_request(byte_level(), candidates, stop="END", **options)


@pytest.mark.parametrize("streaming", [True, False])
def test_sibling_goes_on(streaming):
    result, _ = run_until_end(["Hi END more", "one two three four five six"], streaming=streaming)
    assert [(out.text, out.finish_reason, out.stop_reason) for out in result.outputs] == [
        ("Hi ", "stop", "END"),
        ("one two three four five six", "length", None),
    ]


def test_tokens_after_the_stop_are_ignored():
    result, received = run_until_end(["Hi END more and more", "one two three four five six"])
    assert received[0].token_ids == result.outputs[0].token_ids
    assert received[0].token_ids == encode_each(byte_level(), "Hi END")


@pytest.mark.parametrize("second", ["one two three", "one two END four five six"])
def test_request_ends_with_its_last_live_candidate(second):
    result, received = run_until_end(["Hi END and on and on and on", second])
    assert result._done
    assert len(received[0].deltas) == 6
