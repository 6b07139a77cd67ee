"""What each consumer of a result passes on, with the whole series applied."""

import pickle

import pytest
from result_test_utils import (
    encode_each,
    generate,
    logprobs_of,
    new_response,
    new_result,
    receive,
    run_request,
    steps_of,
    streamed_choices,
    word_tokenizer,
)
from transformers import AutoTokenizer, ByT5Tokenizer

from tensorrt_llm.disaggregated_params import DisaggregatedParams
from tensorrt_llm.executor.postproc_worker import PostprocWorker
from tensorrt_llm.executor.postprocessor_hook import emit, suppress, terminate
from tensorrt_llm.executor.utils import ErrorResponse
from tensorrt_llm.tokenizer.tokenizer import TransformersTokenizer

from ..support.text_cases import random_case, seeded_cases
from ..support.text_oracle import Expected
from ..support.text_tokenizers import (
    BACKENDS,
    byte_fallback,
    byte_level,
    metaspace,
    t5,
    text_of,
    use_backend,
)


def random_requests(**options):
    """A streamed result, its responses, and what each candidate's text must be."""
    for _, rng in seeded_cases(100):
        n = rng.randint(1, 3)
        case = random_case(rng, byte_level(), n, ["<|endoftext|>"])
        result = new_result(
            byte_level(),
            n=n,
            stop=case.stops,
            stop_token_ids=case.stop_token_ids,
            include_stop_str_in_output=case.include_stop,
            skip_special_tokens=case.skip_special_tokens,
            **options,
        )
        expected = [
            Expected(byte_level(), text_of(byte_level()), case, ids) for ids in case.candidates
        ]
        yield result, generate(result, case.candidates, case.step), expected


@pytest.mark.parametrize("endpoint", ["chat", "completion"])
def test_openai_stream(endpoint):
    for result, responses, expected in random_requests():
        choices = streamed_choices(endpoint, result, responses, return_logprobs=True)
        for chunks, candidate, output in zip(choices, expected, result.outputs, strict=True):
            assert "".join(chunk["text"] for chunk in chunks) == candidate.text
            assert [chunk for chunk in chunks if chunk.get("finish_reason")] == chunks[-1:]
            assert chunks[-1].get("stop_reason") == candidate.stop_reason
            logprobs = [chunk["logprobs"] for chunk in chunks if chunk.get("logprobs")]
            key = "content" if endpoint == "chat" else "tokens"
            assert sum(len(entry[key]) for entry in logprobs) == output.length


def test_completion_stream_of_token_ids():
    for result, responses, expected in random_requests(detokenize=False):
        choices = streamed_choices("completion", result, responses, detokenize=False)
        for chunks, candidate in zip(choices, expected, strict=True):
            assert [i for chunk in chunks for i in chunk["token_ids"]] == candidate.token_ids


def test_grpc_stream():
    streaming = pytest.importorskip("tensorrt_llm.grpc.openengine.streaming")
    for result, responses, expected in random_requests():
        params = result.sampling_params
        result.prompt_token_ids = [0]
        state = streaming._OpenEngineFormatState(
            tokenizer=byte_level(),
            sampling_params=params,
            stop_texts=params.stop,
            exclude_stop=not params.include_stop_str_in_output,
        )
        sent = [
            m for _ in steps_of(result, responses) for m in streaming._format_result(result, state)
        ]
        for index, candidate in enumerate(expected):
            parts = [m.token for m in sent if m.HasField("token") and m.token.output_index == index]
            assert "".join(part.text for part in parts) == candidate.text
            ids = [token.token_id for part in parts for token in part.tokens]
            assert ids == result.outputs[index].token_ids
        finished = [m.finished.output_index for m in sent if m.HasField("finished")]
        assert sorted(finished) == list(range(params.n))


def test_hook_sees_each_character_once_and_its_rewrite_is_kept():
    def hook(chunk):
        return emit(chunk.text_diff.encode().hex())

    for result, responses, expected in random_requests(hook=hook):
        received = receive(result, responses)
        for client, candidate, output in zip(received, expected, result.outputs, strict=True):
            assert client.text == output.text == candidate.text.encode().hex()
            assert client.token_ids == output.token_ids


def test_suppressed_chunk_stays_out_after_a_stop_word_trim():
    def hook(chunk):
        return suppress() if "secret" in chunk.text_diff else emit(chunk.text_diff)

    ids = encode_each(byte_level(), "a secret b", "</answer>")
    result, [client] = run_request(byte_level(), [ids], hook=hook, stop="</answer>")
    assert client.text == result.outputs[0].text == "a b"
    assert byte_level().decode(client.token_ids) == "a b"


def test_hook_that_terminates_releases_nothing_that_was_held():
    def hook(chunk):
        return terminate("policy") if "no" in chunk.text_diff else emit(chunk.text_diff)

    ids = encode_each(byte_level(), "ok", " no", "</", "b")
    result, [client] = run_request(byte_level(), [ids], 3, hook=hook, stop="</answer>")
    assert (client.text, client.token_ids, result.outputs[0].stop_reason) == ("", [], "policy")


def test_pickled_output_crosses_from_a_postprocess_worker():
    record, proxy = (new_result(byte_level(), stop="Observation:") for _ in range(2))
    ids = encode_each(byte_level(), "go Observation: foo bar")

    def relayed():
        for _ in steps_of(record, generate(record, [ids])):
            data = pickle.dumps(record.outputs[0])
            assert len(data) < 1000, "the tokenizer went along"
            output = pickle.loads(data)
            yield PostprocWorker.Output(0, output, record._done, should_abort=record._aborted)

    [client] = receive(proxy, relayed())
    assert (client.text_at_finish, client.token_ids) == ("go ", record.outputs[0].token_ids)
    assert proxy.aborted()


def test_postprocess_result_of_a_best_of_request_is_readable():
    proxy = new_result(byte_level(), n=1, best_of=2)
    proxy._handle_response(PostprocWorker.Output(0, ["data: {}"], False))
    assert proxy.outputs[0]._postprocess_result == ["data: {}"]


@pytest.mark.parametrize("token, text", [(" E", " E"), (" END", " ")])
def test_context_only_request_is_handed_over(token, text):
    result = new_result(byte_level(), False, stop="END")
    result._disaggregated_params = DisaggregatedParams(request_type="context_only")
    result._handle_response(new_response([encode_each(byte_level(), token)], [None], True))
    assert (result.outputs[0].text, result.outputs[0].finish_reason) == (text, "not_finished")
    assert not result.aborted()


def test_generation_only_request_without_its_first_logprob():
    result = new_result(byte_level(), stop=" a b c")
    result._disaggregated_params = DisaggregatedParams(request_type="generation_only")
    ids = encode_each(byte_level(), " a b x y")
    responses = generate(result, [ids])
    responses[0].result.log_probs = [[]]
    [client] = receive(result, responses)
    assert (client.text, client.token_ids) == (" a b x y", ids)
    assert client.logprobs == logprobs_of(ids[1:])


@pytest.mark.parametrize("logprobs", [None, [[{}, {}, {}]]])
def test_cumulative_logprob_stays_if_the_tokens_own_are_not_known(logprobs):
    result = new_result(byte_level(), False, stop="END")
    response = new_response([encode_each(byte_level(), "go END x")], ["LENGTH"], True, 0, [-3.0])
    response.result.log_probs = logprobs
    result._handle_response(response)
    assert (result.outputs[0].length, result.outputs[0].cumulative_logprob) == (2, -3.0)


def test_responses_after_an_abort_change_nothing():
    result = new_result(byte_level(), stop="END")
    responses = generate(result, [encode_each(byte_level(), "Hi END and on")], ends=["CANCELLED"])
    receive(result, responses)
    for response in responses[2:]:
        result._handle_response(response)
        output = result.outputs[0]
        assert (output.text, output.text_diff, output.token_ids_diff) == ("Hi ", "", [])
        assert output.finish_reason == "stop" and result._done


def test_error_that_is_not_raised_releases_held_text():
    result = new_result(byte_level(), stop="Observation:")
    ids = encode_each(byte_level(), "go Observation: foo")
    [client] = receive(result, [*generate(result, [ids])[:2], ErrorResponse(0, "no memory", 0)])
    assert (client.text, result.error) == (byte_level().decode(ids[:2]), "no memory")


def test_error_of_a_request_that_is_being_ranked_waits_at_most_one_step():
    raised = []
    result = new_result(byte_level(), n=1, best_of=2, stop=" a b")
    result._background_error_handler = lambda: lambda *message: raised.extend(message)
    result._handle_response(new_response([encode_each(byte_level(), " x a")], [None], False))
    result._handle_response(ErrorResponse(0, "no memory", 0))
    result._handle_response(result.queue.get_nowait())
    assert raised == ["no memory"] and result._done and result.queue.empty()


@pytest.mark.parametrize("backend", BACKENDS)
def test_text_is_sent_as_soon_as_it_is_certain(backend):
    def deltas(*pieces, step=1, **options):
        ids = encode_each(tokenizer, *pieces)
        return run_request(tokenizer, [ids], step, **options)[1][0].deltas

    tokenizer = word_tokenizer("one two three")
    with use_backend(backend):
        assert deltas("one", "\n", "\n", " ", "two") == ["one", "\n", "\n", " ", "two"]
        assert deltas(" one", "\n", "\n", "x", stop="ne\n") == [" o", ""]
        assert deltas("one two🌶 three", step=4) == ["one two", "🌶 three"]
        _, [client] = run_request(tokenizer, [encode_each(tokenizer, "ข")[:1] * 200])
        assert len(client.deltas[-1]) <= 4


@pytest.mark.parametrize("streaming, step", [(True, 1), (True, 5), (True, 32), (False, 1)])
def test_ids_end_with_the_stop_string_with_a_python_tokenizer(streaming, step):
    tokenizer = TransformersTokenizer(ByT5Tokenizer())
    kept = encode_each(tokenizer, "你好, " * 9, "EN</s>D")
    ids = kept + encode_each(tokenizer, "世界" * 9)
    _, [client] = run_request(tokenizer, [ids], step, streaming=streaming, stop="END")
    assert (client.text, client.token_ids) == ("你好, " * 9, kept)


@pytest.mark.parametrize("streaming", [True, False])
@pytest.mark.parametrize("include, text", [(False, ""), (True, "ok")])
def test_stop_word_that_opens_the_output_without_its_space(streaming, include, text):
    ids = encode_each(metaspace(), " ok a")
    options = {"streaming": streaming, "stop": " ok", "include_stop_str_in_output": include}
    result, [client] = run_request(metaspace(), [ids], **options)
    assert (client.text, result.outputs[0].stop_reason) == (text, " ok")


@pytest.mark.parametrize("streaming", [True, False])
@pytest.mark.parametrize(
    "text, stop, kept", [("a b c", "b", "a "), ("go Observation: foo", "Observation:", "go ")]
)
def test_space_that_only_the_stop_words_ids_have_is_kept(streaming, text, stop, kept):
    _, [client] = run_request(t5(), [encode_each(t5(), text)], streaming=streaming, stop=stop)
    assert client.text == kept


@pytest.mark.parametrize("streaming, step", [(True, 1), (True, 4), (False, 1)])
def test_stop_with_a_tokenizer_whose_decode_drops_text(streaming, step):
    whisper = TransformersTokenizer(AutoTokenizer.from_pretrained("openai/whisper-tiny"))
    ids = encode_each(whisper, "<|0.00|> Hello there my friend. END")
    _, [client] = run_request(whisper, [ids], step, streaming=streaming, stop=" END")
    assert client.text == " Hello there my friend."


def test_hooks_rewrite_of_an_unstreamed_sibling_is_kept():
    ids = [encode_each(byte_level(), text) for text in ("one", "two three")]
    result, _ = run_request(
        byte_level(), ids, streaming=False, hook=lambda chunk: emit(chunk.text_diff.upper())
    )
    assert [output.text for output in result.outputs] == ["ONE", "TWO THREE"]


@pytest.mark.parametrize("streaming, step", [(True, 1), (True, 2), (True, 8), (False, 1)])
def test_ids_end_alike_when_the_stops_last_token_starts_a_character(streaming, step):
    ids = encode_each(byte_level(), "go 🌶 and on")
    assert byte_level().decode(ids[:2]) == "go \ufffd"
    _, [client] = run_request(byte_level(), [ids], step, streaming=streaming, stop="o ")
    assert (client.text, client.token_ids) == ("g", ids[:2])


def test_ids_that_include_the_prompt_are_not_cut_at_a_stop_string_in_it():
    ids = encode_each(byte_level(), "The END of a prompt. A reply")
    result, _ = run_request(
        byte_level(), [ids], streaming=False, stop="END", exclude_input_from_output=False
    )
    assert result.outputs[0].token_ids == ids


def test_finished_outputs_of_equal_requests_are_equal():
    ids = [encode_each(byte_level(), "one two")]
    assert run_request(byte_level(), ids)[0].outputs == run_request(byte_level(), ids)[0].outputs


def test_stop_at_an_invalid_byte_is_not_found_inside_a_character():
    for count in range(20, 32):
        ids = encode_each(byte_level(), "🌶" * count, " \ufffd", "🌶" * 9)
        result, _ = run_request(byte_level(), [ids], streaming=False, stop="\ufffd")
        assert result.outputs[0].token_ids[: 3 * count + 1] == ids[: 3 * count + 1]


@pytest.mark.parametrize("streaming", [True, False])
@pytest.mark.parametrize("count", range(8))
def test_unfinished_bytes_do_not_complete_a_stop_of_replacement_characters(streaming, count):
    pieces = ["a"] * count + ["<0xEF>", "<0xBF>", "<0xBD>", "<0xFF>", "a", "a"]
    ids = byte_fallback().convert_tokens_to_ids(pieces)
    _, [client] = run_request(byte_fallback(), [ids], streaming=streaming, stop="\ufffd" * 2)
    assert client.token_ids == ids[:-2]


def test_stop_word_does_not_change_the_text_before_it():
    ids = encode_each(t5(), "it '", "so b")  # Clean-up makes "it'so b" of them.
    result, _ = run_request(t5(), [ids], streaming=False, stop=["so b", " b"])
    assert result.outputs[0].text == "it '"
