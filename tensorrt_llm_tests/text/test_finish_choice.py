"""A stop string ends its own choice only, and the request is cancelled when none is live."""

import asyncio
import threading
from types import SimpleNamespace
from unittest import mock

import pytest
from result_test_utils import (
    encode_each,
    generate,
    new_response,
    new_result,
    receive,
    run_request,
    streamed_choices,
    word_tokenizer,
)

from tensorrt_llm.executor.postprocessor_hook import emit, terminate
from tensorrt_llm.executor.result import DetokenizedGenerationResultBase, GenerationResult

pytestmark = pytest.mark.cpu_only

# " END" is one token, so the engine, which looks for the ids of "END", does not stop there.
TOKENIZER = word_tokenizer("Hi END and on one two three four")


def ids_of(*texts):
    return [encode_each(TOKENIZER, text) for text in texts]


@pytest.mark.parametrize("streaming", [True, False])
def test_sibling_goes_on(streaming):
    ids = ids_of("Hi END on", "one two three four")
    result, _ = run_request(TOKENIZER, ids, streaming=streaming, stop="END")
    assert [(out.text, out.finish_reason, out.stop_reason) for out in result.outputs] == [
        ("Hi ", "stop", "END"),
        ("one two three four", "length", None),
    ]


@pytest.mark.parametrize("step", [1, 3])
def test_what_follows_the_stop_is_ignored(step):
    ids = ids_of("Hi Hi END and on", "one two three four on and on")
    result, received = run_request(TOKENIZER, ids, step, stop="END")
    assert received[0].token_ids == result.outputs[0].token_ids == ids[0][:3]


def test_incomplete_character_after_the_stop_is_not_flushed():
    ids = ids_of("Hi END🌶", "one two three four on and on")
    assert run_request(TOKENIZER, ids, 3, stop="END")[1][0].text == "Hi "


def test_stopped_choice_is_still_counted_and_traced():
    result = new_result(TOKENIZER, n=2, stop="END")
    result.record_stats, result.do_tracing = mock.Mock(), mock.Mock()
    for response in generate(result, ids_of("one two three", "Hi END and on")):
        result._handle_response(response)
    assert result.record_stats.call_args_list == [
        mock.call(output, None, output.index) for output in result.outputs
    ]
    result.do_tracing.assert_called_once_with(result.outputs[1], None)


@pytest.mark.parametrize("endpoint", ["chat", "completion"])
def test_choice_has_one_finish_chunk(endpoint):
    result = new_result(TOKENIZER, n=2)
    responses = generate(result, ids_of("Hi on", "one two three four"), ends=["END_ID", "LENGTH"])
    for index, chunks in enumerate(streamed_choices(endpoint, result, responses)):
        reasons = [chunk.get("finish_reason") for chunk in chunks]
        assert reasons == [None] * (len(chunks) - 1) + [["stop", "length"][index]]


@pytest.mark.parametrize("endpoint", ["chat", "completion"])
def test_text_that_a_hook_keeps_until_the_end_is_not_lost(endpoint):
    def hook(chunk):
        return emit("checked" if chunk.is_final and not chunk.aborted else "")

    result = new_result(TOKENIZER, hook=hook, n=2, stop="END")
    responses = generate(result, ids_of("Hi on", "one two END and on"))
    choices = streamed_choices(endpoint, result, responses)
    assert ["".join(chunk["text"] for chunk in chunks) for chunks in choices] == ["checked"] * 2


class ClientResult(DetokenizedGenerationResultBase, GenerationResult):
    """Like the LLM API's RequestOutput, it gets only the attributes of a GenerationResult."""

    def __init__(self, executor, n=1, hook=None):
        params = new_result(TOKENIZER, n=n, stop="END").sampling_params
        request = SimpleNamespace(
            id=7, sampling_params=params, postproc_params=None, streaming=True, trace_headers=None
        )
        GenerationResult.__init__(self, request, executor=executor)
        self.tokenizer, self._post_processor_hook = TOKENIZER, hook


@pytest.mark.parametrize(
    "texts, steps, aborted",
    [
        (["Hi END and on"], 2, True),
        (["Hi END and on and on", "one two END and on"], 6, True),
        (["Hi END and on and on", "one two three"], 6, True),
        (["Hi END and", "one two three four"], 7, False),
        (["Hi END"], 2, False),
        (["one two"], 2, False),
    ],
)
def test_engine_is_told_once_if_it_is_still_generating(texts, steps, aborted):
    executor = mock.Mock(spec=["abort_request", "init_rpc_executor"])
    result = ClientResult(executor, len(texts))
    received = receive(result, generate(result, ids_of(*texts)))
    assert (len(received[0].deltas), result.aborted()) == (steps, aborted)
    assert executor.abort_request.call_args_list == [mock.call(7)] * aborted


def test_request_that_a_hook_has_cancelled_is_not_cancelled_again():
    executor = mock.Mock(spec=["abort_request"])
    result = ClientResult(executor, hook=lambda chunk: terminate("policy"))
    receive(result, generate(result, ids_of("one two")))
    executor.abort_request.assert_called_once()


def test_failure_to_cancel_does_not_fail_the_request():
    executor = mock.Mock(spec=["abort_request"], **{"abort_request.side_effect": OSError})
    result = ClientResult(executor)
    assert receive(result, generate(result, ids_of("Hi END and on")))[0].text == "Hi "


@pytest.mark.parametrize("over_rpc", [True, False])
def test_only_a_round_trip_leaves_the_event_loop(over_rpc):
    threads = []
    executor = mock.Mock(spec=["abort_request"] + ["init_rpc_executor"] * over_rpc)
    executor.abort_request.side_effect = lambda _: threads.append(threading.current_thread())
    result = ClientResult(executor)

    async def read():
        receive(result, generate(result, ids_of("Hi END and on")))

    asyncio.run(read())
    assert [thread is not threading.current_thread() for thread in threads] == [over_rpc]


def test_beam_that_the_engine_has_finished_still_moves_with_the_others():
    result = new_result(TOKENIZER, n=2, use_beam_search=True, stop="END")
    responses = [
        new_response(ids_of("Hi", "one"), ["END_ID", "END_ID"], False, logprobs=False),
        new_response(ids_of("one two", "Hi"), ["LENGTH", "END_ID"], True, logprobs=False),
    ]
    receive(result, responses)
    assert [output.text for output in result.outputs] == ["one two", "Hi"]


def test_stop_string_ends_a_beam_search():
    result = new_result(TOKENIZER, use_beam_search=True, stop="END")
    result._handle_response(new_response(ids_of("Hi END"), [None], False, logprobs=False))
    assert (result.outputs[0].text, result._done, result.aborted()) == ("Hi ", True, True)
