"""Nothing is reported from a sequence that may still lose its place."""

import pytest

from ..support.text_engine import generate, logprobs_of, new_result, receive, search_beams
from ..support.text_tokenizers import byte_level, encode_each


def assert_received(client, text):
    ids = encode_each(byte_level(), text)
    assert (client.text, client.token_ids, client.logprobs) == (text, ids, logprobs_of(ids))
    assert client.text_at_finish == text


@pytest.mark.parametrize("streaming", [True, False])
def test_best_of_does_not_splice_candidates(streaming):
    candidates = [encode_each(byte_level(), text) for text in (" a b c", " x y z")]
    scores = [{1: -1.0, 2: -2.0, 3: -9.0}, {1: -3.0, 2: -3.5, 3: -4.0}]
    result = new_result(byte_level(), streaming, n=1, best_of=2)

    [client] = receive(result, generate(result, candidates, score=lambda i, n: scores[i][n]))

    assert_received(client, " x y z")


@pytest.mark.parametrize("streaming", [True, False])
def test_worse_candidate_does_not_win_by_stopping_first(streaming):
    candidates = [encode_each(byte_level(), text) for text in ("Hi END", "one two three four")]
    result = new_result(byte_level(), streaming, n=1, best_of=2, stop="END")

    [client] = receive(result, generate(result, candidates, score=lambda i, n: n * (i - 1.1)))

    assert_received(client, "one two three four")


def test_beams_that_swap_places_are_not_spliced():
    steps = [[" a", " x"], [" x y", " a b"], [" x y z", " a b c"]]
    *early, last = [[encode_each(byte_level(), text) for text in beams] for beams in steps]
    result = new_result(byte_level(), n=2, use_beam_search=True)

    received = receive(result, search_beams(early, last, ["LENGTH", "LENGTH"]))

    assert_received(received[0], " x y z")
    assert_received(received[1], " a b c")


def test_single_beam_is_streamed():
    *early, last = [[encode_each(byte_level(), text)] for text in (" x", " x y", " x y z")]
    result = new_result(byte_level(), use_beam_search=True)

    [client] = receive(result, search_beams(early, last, ["LENGTH"]))

    assert client.deltas == [" x", " y", " z"]
