"""Ids and logprobs that the stop word trim takes away are never reported."""

import pytest

from ..support.text_engine import generate, logprobs_of, new_result, run_request, steps_of
from ..support.text_tokenizers import byte_level, encode_each


@pytest.mark.parametrize("detokenize", [True, False])
@pytest.mark.parametrize("step", [1, 2])
def test_stop_word_ids_are_not_reported(detokenize, step):
    kept = encode_each(byte_level(), "go\n")
    ids = kept + encode_each(byte_level(), "Observation:")

    _, [client] = run_request(byte_level(), [ids], step, stop="Observation:", detokenize=detokenize)

    assert (client.token_ids, client.logprobs) == (kept, logprobs_of(kept))


def test_ids_wait_only_until_the_next_one_decides():
    a, b, c, x = encode_each(byte_level(), " a b c x")
    result = new_result(byte_level(), stop=" a b c", detokenize=False)
    responses = generate(result, [[x, a, b, a, x, a, b]])

    diffs = [result.outputs[0].token_ids_diff for _ in steps_of(result, responses)]

    assert diffs == [[x], [], [], [a, b], [a, x], [], [a, b]]


def test_ids_do_not_wait_if_the_stop_word_is_kept():
    ids = encode_each(byte_level(), " a b c")
    result = new_result(byte_level(), stop=" a b c", include_stop_str_in_output=True)
    diffs = [result.outputs[0].token_ids_diff for _ in steps_of(result, generate(result, [ids]))]
    assert diffs == [[i] for i in ids]


def test_ids_are_released_when_another_stop_string_ends_the_text():
    ids = encode_each(byte_level(), "Hi END and more")
    result, [client] = run_request(byte_level(), [ids], stop=["END", " END now"])
    assert client.token_ids == result.outputs[0].token_ids
    assert client.text == "Hi "


def test_text_of_a_stop_word_with_a_skipped_token_is_not_sent():
    stop = "<|endoftext|>User:"
    _, [client] = run_request(byte_level(), [encode_each(byte_level(), "Bye", stop)], stop=stop)
    assert client.text == "Bye"
