"""A candidate that is not in a response has nothing new."""

import pytest

from tensorrt_llm.executor.utils import ErrorResponse

from ..support.text_engine import (
    error_response,
    generate,
    logprobs_of,
    new_response,
    new_result,
    run_request,
    steps_of,
)
from ..support.text_tokenizers import BACKENDS, byte_level, encode_each, use_backend

SEA_TEXTS = ["The sea sparkles with light.", "Waves roll in, one after another, all day."]


def sea_ids():
    return [encode_each(byte_level(), text) for text in SEA_TEXTS]


def diffs_of(output):
    return output.text_diff, output.token_ids_diff, output.logprobs_diff


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("step", [1, 3])
def test_text_is_not_repeated(backend, step):
    with use_backend(backend):
        result, received = run_request(byte_level(), sea_ids(), step)
    assert [output.text for output in result.outputs] == SEA_TEXTS
    assert [client.text for client in received] == SEA_TEXTS


@pytest.mark.parametrize("detokenize", [True, False])
def test_ids_and_logprobs_are_reported_once(detokenize):
    _, received = run_request(byte_level(), sea_ids(), detokenize=detokenize)
    assert [client.token_ids for client in received] == sea_ids()
    assert [client.logprobs for client in received] == [logprobs_of(ids) for ids in sea_ids()]


@pytest.mark.parametrize("streaming", [True, False])
def test_absent_candidate_has_empty_diffs(streaming):
    result = new_result(byte_level(), streaming, n=2)
    for response in steps_of(result, generate(result, sea_ids())):
        assert diffs_of(result.outputs[1 - response.result.sequence_index]) == ("", [], [])


@pytest.mark.parametrize("error", [error_response(), ErrorResponse(0, "out of memory", 0)])
@pytest.mark.parametrize("beams", [1, 2])
def test_error_brings_nothing_new(error, beams):
    ids = encode_each(byte_level(), "The sea 🌶")[:-1]
    result = new_result(byte_level(), n=beams, use_beam_search=beams > 1)
    result._handle_response(new_response([ids] * beams, [None] * beams, False))
    texts = [output.text for output in result.outputs]

    result._handle_response(error)

    assert [output.text for output in result.outputs] == texts
    assert [diffs_of(output) for output in result.outputs] == [("", [], [])] * beams


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("text, cut", [("Hi\n", None), ("Hi 🌶", -1)])
def test_candidate_is_flushed_with_its_own_finish(backend, text, cut):
    ids = encode_each(byte_level(), text)[:cut]
    with use_backend(backend):
        _, received = run_request(byte_level(), [ids, sea_ids()[1]])
    assert received[0].text_at_finish == received[0].text == byte_level().decode(ids)
