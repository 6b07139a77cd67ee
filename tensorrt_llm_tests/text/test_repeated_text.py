"""A candidate that is not in a response has nothing new."""

from inspect import signature
from types import SimpleNamespace

import pytest
from result_test_utils import (
    encode_each,
    generate,
    logprobs_of,
    new_response,
    new_result,
    run_request,
    steps_of,
    word_tokenizer,
)

from tensorrt_llm.executor.utils import ErrorResponse

pytestmark = pytest.mark.cpu_only

TOKENIZER = word_tokenizer("The sea sparkles with light Waves roll in")
TEXTS = ["The sea sparkles with light.", "Waves roll in, one after another."]
IDS = [encode_each(TOKENIZER, text) for text in TEXTS]
# A large stream_interval selects the TRTLLM backend.
both_backends = pytest.mark.parametrize("stream_interval", [1, 32])
HF_BACKEND_FLUSHES = "flush" in signature(TOKENIZER.hf_decode_incrementally).parameters
HAS_STEP_ROWS = hasattr(new_result(TOKENIZER), "_handle_step_row")


def as_step_row(response):
    """The response as it comes off the proto wire. A row has a handler of its own."""
    from tensorrt_llm.llmapi.engine_client.proto_wire import StepRow, StepRowExtras, StepRowResult

    row = StepRow()
    row.result = StepRowExtras()
    for name in *StepRowResult.__slots__, *StepRowExtras.__slots__:
        setattr(row.result, name, getattr(response.result, name, None))
    return row


def diffs_of(output):
    return output.text_diff, output.token_ids_diff, output.logprobs_diff


@both_backends
@pytest.mark.parametrize("step", [1, 3])
def test_text_is_not_repeated(stream_interval, step):
    result, received = run_request(TOKENIZER, IDS, step, stream_interval=stream_interval)
    assert [output.text for output in result.outputs] == TEXTS
    assert [client.text for client in received] == TEXTS


@pytest.mark.parametrize("detokenize", [True, False])
def test_ids_and_logprobs_are_reported_once(detokenize):
    _, received = run_request(TOKENIZER, IDS, detokenize=detokenize)
    assert [client.token_ids for client in received] == IDS
    assert [client.logprobs for client in received] == [logprobs_of(ids) for ids in IDS]


@pytest.mark.parametrize("streaming", [True, False])
@pytest.mark.parametrize("rows", [False, True] if HAS_STEP_ROWS else [False])
def test_absent_candidate_has_empty_diffs(streaming, rows):
    result = new_result(TOKENIZER, streaming, n=2)
    responses = generate(result, IDS)
    for response in steps_of(result, map(as_step_row, responses) if rows else responses):
        assert diffs_of(result.outputs[1 - response.result.sequence_index]) == ("", [], [])


@pytest.mark.parametrize(
    "error",
    [SimpleNamespace(has_error=lambda: True, error_msg="failed"), ErrorResponse(0, "failed", 0)],
)
@pytest.mark.parametrize("beams", [1, 2])
def test_error_brings_nothing_new(error, beams):
    ids = encode_each(TOKENIZER, "The sea 🌶")[:-1]
    result = new_result(TOKENIZER, n=beams, use_beam_search=beams > 1)
    result._handle_response(new_response([ids] * beams, [None] * beams, False))
    texts = [output.text for output in result.outputs]

    result._handle_response(error)

    assert [output.text for output in result.outputs] == texts
    assert [diffs_of(output) for output in result.outputs] == [("", [], [])] * beams


@pytest.mark.parametrize("stream_interval", [1, 32] if HF_BACKEND_FLUSHES else [32])
@pytest.mark.parametrize("text, cut", [("Hi\n", None), ("Hi 🌶", -1)])
def test_candidate_is_flushed_with_its_own_finish(stream_interval, text, cut):
    ids = encode_each(TOKENIZER, text)[:cut]
    _, received = run_request(TOKENIZER, [ids, IDS[1]], stream_interval=stream_interval)
    assert received[0].text_at_finish == received[0].text == TOKENIZER.decode(ids)
