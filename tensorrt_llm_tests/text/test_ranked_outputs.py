"""Nothing is reported from a sequence that may still lose its place."""

import pytest
from result_test_utils import (
    encode_each,
    generate,
    logprobs_of,
    new_response,
    new_result,
    receive,
    word_tokenizer,
)

from tensorrt_llm.executor.postprocessor_hook import emit

pytestmark = pytest.mark.cpu_only

TOKENIZER = word_tokenizer("a b c x y z END")


def ids_of(*texts):
    return [encode_each(TOKENIZER, text) for text in texts]


def assert_received(client, text):
    [ids] = ids_of(text)
    assert (client.text, client.token_ids, client.logprobs) == (text, ids, logprobs_of(ids))
    assert client.text_at_finish == text


@pytest.mark.parametrize("streaming", [True, False])
def test_best_of_does_not_splice_candidates(streaming):
    scores = [{1: -1.0, 2: -2.0, 3: -9.0}, {1: -3.0, 2: -3.5, 3: -4.0}]
    result = new_result(TOKENIZER, streaming, n=1, best_of=2)
    responses = generate(result, ids_of(" a b c", " x y z"), score=lambda i, n: scores[i][n])
    assert_received(receive(result, responses)[0], " x y z")


@pytest.mark.parametrize("streaming", [True, False])
def test_worse_candidate_does_not_win_by_stopping_first(streaming):
    result = new_result(TOKENIZER, streaming, n=1, best_of=2, stop="END")
    responses = generate(result, ids_of("a END", "x y z x"), score=lambda i, n: n * (i - 1.1))
    assert_received(receive(result, responses)[0], "x y z x")


def test_beams_that_swap_places_are_not_spliced():
    seen = []
    result = new_result(
        TOKENIZER,
        hook=lambda chunk: seen.append(chunk.text_diff) or emit(chunk.text_diff),
        n=2,
        use_beam_search=True,
    )
    responses = [
        new_response(ids_of(" a", " x"), [None, None], False),
        new_response(ids_of(" x y", " a b"), [None, None], False),
        new_response(ids_of(" x y z", " a b c"), ["LENGTH", "LENGTH"], True),
    ]
    first, second = receive(result, responses)
    assert_received(first, " x y z")
    assert_received(second, " a b c")
    assert seen == [" x y z", " a b c"]


def test_single_beam_is_streamed():
    result = new_result(TOKENIZER, use_beam_search=True)
    responses = [
        new_response(ids_of(text), [reason], bool(reason), logprobs=False)
        for text, reason in [(" x", None), (" x y", None), (" x y z", "LENGTH")]
    ]
    assert receive(result, responses)[0].deltas == [" x", " y", " z"]
