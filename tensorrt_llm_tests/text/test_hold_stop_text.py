"""The diffs join to the final text and ids, which end at the stop that completes first."""

import string
import sys
import tracemalloc
from types import SimpleNamespace
from unittest import mock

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
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from tensorrt_llm.executor.postprocessor_hook import emit, suppress
from tensorrt_llm.executor.result import Logprob
from tensorrt_llm.executor.utils import ErrorResponse
from tensorrt_llm.tokenizer.tokenizer import TransformersTokenizer

pytestmark = pytest.mark.cpu_only

# With a space before it a word is another token, so the engine does not match it as a stop word.
TOKENIZER = word_tokenizer("a b c x go to bed now Hi END Observation AAA BBB abcd the secret")
each_mode = pytest.mark.parametrize("streaming, step", [(True, 1), (True, 3), (False, 1)])


def cleaning_tokenizer():
    """Built like T5's."""
    pieces = ["▁", "▁ok", "▁fine", *string.ascii_letters, *string.punctuation]
    backend = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces]))
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    inner = PreTrainedTokenizerFast(
        tokenizer_object=backend, eos_token="</s>", clean_up_tokenization_spaces=True
    )
    return TransformersTokenizer(inner)


def stream(tokenizer, *texts, step=1, **options):
    return run_request(tokenizer, [encode_each(tokenizer, *texts)], step, **options)[1][0]


def request(*texts, step=1, **options):
    result, [client] = run_request(TOKENIZER, [encode_each(TOKENIZER, *texts)], step, **options)
    return result.outputs[0], client


@each_mode
@pytest.mark.parametrize("include", [False, True])
@pytest.mark.parametrize(
    "pieces, stops, text, stop",
    [
        (["go Observation: x"], ["Observation:"], "go ", "Observation:"),
        (["go ", "Observation: x"], ["Observation:"], "go ", "Observation:"),
        (["x AAA y BBB z"], ["BBB", "AAA"], "x ", "AAA"),
        (["x abcd z"], ["abcd", "bc"], "x a", "bc"),
        (["x abcd z"], ["cd", "bcd"], "x ab", "cd"),
        (["x abcd z"], ["bcd", "cd"], "x a", "bcd"),
        (["x ", "Observation:"], ["Observation:", "serv"], "x Ob", "serv"),
        (["Hi END and"], ["END", " END now"], "Hi ", "END"),
    ],
)
def test_first_stop_string_to_complete_wins(streaming, step, include, pieces, stops, text, stop):
    output, client = request(
        *pieces, step=step, streaming=streaming, stop=stops, include_stop_str_in_output=include
    )
    assert (client.text, output.stop_reason) == (text + stop * include, stop)
    assert (client.text, client.token_ids) == (output.text, output.token_ids)


@each_mode
@pytest.mark.parametrize("start", ["The answer", "The answer, " * 40])
def test_ids_and_logprobs_end_with_the_stop_string(streaming, step, start):
    output, client = request(start, " a 42, I believe.", step=step, streaming=streaming, stop="a 4")
    ids = encode_each(TOKENIZER, start, " a 4")
    assert (client.token_ids, client.logprobs, output.length) == (ids, logprobs_of(ids), len(ids))


@each_mode
@pytest.mark.parametrize("simple", [True, False])
def test_cumulative_logprob_ends_with_the_stop_string(streaming, step, simple):
    ids = encode_each(TOKENIZER, "go END a b c")
    result = new_result(TOKENIZER, streaming, stop="END")
    responses = generate(result, [ids], step, score=lambda _, n: sum(logprobs_of(ids[:n])))
    for fields in () if simple else (response.result for response in responses):
        fields.log_probs = [[{i: Logprob(-i)} for i in fields.output_token_ids[0]]]
    receive(result, responses)
    assert result.outputs[0].cumulative_logprob == -sum(ids[:2])


@pytest.mark.parametrize("filler", [" go", "🌶", " a Observation", "</s>"])
@pytest.mark.parametrize("before, after", [(0, 900), (300, 600), (900, 0)])
@pytest.mark.parametrize("stop", ["END", "END🙂"])
def test_finding_the_stops_last_token_decodes_little(filler, before, after, stop):
    kept = encode_each(TOKENIZER, " go" * before, f" {stop}")
    ids = kept + encode_each(TOKENIZER, filler * after)
    with mock.patch.object(TOKENIZER, "decode", wraps=TOKENIZER.decode) as decode:
        _, [client] = run_request(TOKENIZER, [ids], streaming=False, stop=stop)
    assert client.token_ids == kept
    assert decode.call_count < 30
    if filler != "</s>":
        assert sum(len(call.args[0]) for call in decode.call_args_list) < 3 * len(ids)


def test_known_tokens_are_not_decoded_again_to_find_the_stops_last():
    request("go END a END b", streaming=False, stop="END")
    with mock.patch.object(TOKENIZER, "decode", wraps=TOKENIZER.decode) as decode:
        output, _ = request("go a END b END", streaming=False, stop="END")
    assert (output.length, decode.call_count) == (3, 1)


@pytest.mark.parametrize("interval", [1, 32])
@each_mode
def test_ids_end_with_a_token_that_ends_the_stop_and_starts_a_character(streaming, step, interval):
    tokenizer = word_tokenizer("go ð")  # One token is a space and the first byte of an emoji.
    ids = [*tokenizer.convert_tokens_to_ids(["go", "Ġð"]), *encode_each(tokenizer, "🌶 x")[1:]]
    options = {"streaming": streaming, "stream_interval": interval, "stop": "o "}
    _, [client] = run_request(tokenizer, [ids], step, **options)
    assert (client.text, client.token_ids) == ("g", ids[:2])


@pytest.mark.parametrize("step", [1, 2])
@pytest.mark.parametrize(
    "spaced, text",
    [
        ("I do n't know , it ' s fine .", "I don't know, it's fine."),
        ("we 've won , they 're out ! I 'm in ?", "we've won, they're out! I'm in?"),
        ("do n ' t end in n", "don't end in n"),
    ],
)
def test_clean_up_spans_tokens(step, spaced, text):
    tokenizer = cleaning_tokenizer()
    assert stream(tokenizer, spaced, step=step).text == text


def test_clean_up_holds_only_what_it_may_change():
    tokenizer = cleaning_tokenizer()
    assert stream(tokenizer, "ok fine ok fine").deltas == ["ok", " fine", "", " ok fine"]


def test_bpe_is_cleaned_up_only_if_decode_does_it():
    tokenizer = word_tokenizer(". ,", clean_up_tokenization_spaces=True)
    ids = encode_each(tokenizer, "run ./configure , then ls .")
    assert run_request(tokenizer, [ids])[1][0].text == tokenizer.decode(ids)


def test_stop_string_that_clean_up_makes():
    assert stream(cleaning_tokenizer(), "ok t . ok", stop="t.").text == "ok "


@pytest.mark.parametrize("length", range(10, 18))
def test_ids_end_where_clean_up_leaves_the_stop_string_for_good(length):
    tokenizer = cleaning_tokenizer()
    # From the seventh id on, the text ends with ": ", ": '", ":'" and ": ',".
    ids = tokenizer.convert_tokens_to_ids(list("xxxxx:▁'▁,▁,xx'xx"))[:length]
    _, [client] = run_request(tokenizer, [ids], streaming=False, stop="x: ")
    assert (client.text, client.token_ids) == ("xxxx", ids[:10])


@each_mode
@pytest.mark.parametrize("stop", ["on", "on'"])
def test_ids_include_the_token_by_which_clean_up_makes_the_stop_string(streaming, step, stop):
    tokenizer = cleaning_tokenizer()
    ids = tokenizer.convert_tokens_to_ids(list("do▁n'txx"))
    _, [client] = run_request(tokenizer, [ids], step, streaming=streaming, stop=stop)
    assert (client.text, client.token_ids) == ("d", ids[:6])


def test_ids_do_not_end_in_text_that_waits_for_clean_up():
    tokenizer = cleaning_tokenizer()
    ids = tokenizer.convert_tokens_to_ids(list("a.b▁.xx"))
    _, [client] = run_request(tokenizer, [ids], 5, stop="a.")
    assert client.token_ids == ids[:2]


def test_ids_that_leave_a_stop_word_still_wait_for_the_decoder():
    ids = encode_each(TOKENIZER, "go", "🌶")
    result = new_result(TOKENIZER, stop="🙂")  # Its first two bytes are the same.
    steps = steps_of(result, generate(result, [ids]))
    assert [len(result.outputs[0].token_ids_diff) for _ in steps] == [1, 0, 0, 0, 4]


def test_token_ids_never_has_an_id_that_follows_the_stop_string():
    tokenizer = word_tokenizer("go ð")
    ids = [*tokenizer.convert_tokens_to_ids(["go", "Ġð"]), *encode_each(tokenizer, "🌶 x")[1:]]
    result = new_result(tokenizer, stop="o ", include_stop_str_in_output=True)
    lengths = [result.outputs[0].length for _ in steps_of(result, generate(result, [ids]))]
    assert max(lengths) == lengths[-1] == 2


def test_token_ids_does_not_shrink_while_a_character_is_unfinished():
    result = new_result(TOKENIZER, stop="🌶!")
    responses = generate(result, [encode_each(TOKENIZER, "🌶")[:2] * 4])
    lengths = [result.outputs[0].length for _ in steps_of(result, responses)]
    assert lengths == sorted(lengths)


def test_ids_do_not_wait_for_the_end_of_a_run_of_invalid_bytes():
    result = new_result(TOKENIZER, stop="END")
    responses = generate(result, [encode_each(TOKENIZER, "🌶")[:1] * 100])
    assert max(len(result.outputs[0].token_ids_diff) for _ in steps_of(result, responses)) < 20


@pytest.mark.parametrize("detokenize", [True, False])
@pytest.mark.parametrize("step", [1, 2])
@pytest.mark.parametrize("stop", ["Observation:", "</s>User:"])
def test_trimmed_stop_word_is_never_reported(detokenize, step, stop):
    _, client = request("go\n", stop, step=step, stop=stop, detokenize=detokenize)
    kept = encode_each(TOKENIZER, "go\n")
    assert (client.token_ids, client.logprobs) == (kept, logprobs_of(kept))
    assert client.text == "go\n" * detokenize


@pytest.mark.parametrize(
    "include, deltas",
    [
        (False, ["x", " ", "", "a b ", "a x", " ", "a b"]),
        (True, ["x", " a", " b", " a", " x", " a", " b"]),
    ],
)
def test_text_waits_only_while_it_could_become_a_stop_string(include, deltas):
    _, client = request("x a b a x a b", stop="a b c", include_stop_str_in_output=include)
    assert client.deltas == deltas


@pytest.mark.parametrize("include, counts", [(False, [1, 0, 0, 2, 2, 0, 2]), (True, [1] * 7)])
def test_ids_wait_only_while_they_could_be_trimmed(include, counts):
    result = new_result(TOKENIZER, stop=" a b c", include_stop_str_in_output=include)
    responses = generate(result, [encode_each(TOKENIZER, " x a b a x a b")])
    assert [len(result.outputs[0].token_ids_diff) for _ in steps_of(result, responses)] == counts


@pytest.mark.parametrize(
    "text, stop, offsets",
    [("Hi\nUs", "\nUser:", [0, 2, 3, 4]), ("go to bed now", "ed!", [0, 2, 5, 9])],
)
def test_held_text_does_not_move_text_offset(text, stop, offsets):
    result = new_result(TOKENIZER, stop=stop)
    responses = generate(result, [encode_each(TOKENIZER, text)])
    [chunks] = streamed_choices("completion", result, responses, return_logprobs=True)
    assert [offset for chunk in chunks for offset in chunk["logprobs"]["text_offset"]] == offsets


def handle_error(message=None):
    if message:
        raise RuntimeError(message)


@pytest.mark.parametrize("detokenize", [True, False])
@pytest.mark.parametrize("piece", [" x", " Observation", "Observation"])
@pytest.mark.parametrize("from_engine", [True, False])
def test_what_is_held_is_reported_before_an_error_is_raised(detokenize, piece, from_engine):
    ids = encode_each(TOKENIZER, "go", piece)
    result = new_result(TOKENIZER, stop="Observation:", detokenize=detokenize)
    result._background_error_handler = lambda: handle_error
    result.queue.put(new_response([ids], [None], False))
    failed = SimpleNamespace(has_error=lambda: True, error_msg="out of memory", result=None)
    result.queue.put(failed if from_engine else ErrorResponse(0, "out of memory", 0))
    result.queue.put(new_response([ids], ["LENGTH"], True))  # It must not overtake the error.
    text, token_ids = "", []
    with pytest.raises(RuntimeError, match="out of memory"):
        while not result._done:
            result._handle_response(result.queue.get(timeout=1))
            text += result.outputs[0].text_diff
            token_ids += result.outputs[0].token_ids_diff
    assert (text, token_ids) == (f"go{piece}" * detokenize, ids)


def test_ids_of_an_unfinished_character_are_reported_before_an_error():
    ids = encode_each(TOKENIZER, "go🌶")[:-1]
    result = new_result(TOKENIZER, stop="END")
    result._background_error_handler = mock.Mock()
    responses = [new_response([ids], [None], False), ErrorResponse(0, "out of memory", 0)]
    assert (receive(result, responses)[0].token_ids, result._done) == (ids, False)


def test_request_whose_held_ids_have_a_stop_string_ends_before_it_fails():
    ids = encode_each(TOKENIZER, "go", "Observation")
    result = new_result(TOKENIZER, stop=["Observation:", "serv"])
    result._background_error_handler = lambda: handle_error
    responses = [new_response([ids], [None], False), ErrorResponse(0, "out of memory", 0)]
    [client] = receive(result, responses)
    assert (client.text_at_finish, result.error) == ("goOb", None)


def test_hook_sees_held_text_before_its_ids_are_reported():
    def hook(chunk):
        return suppress() if "secret" in chunk.text_diff else emit(chunk.text_diff)

    _, client = request("the secret bed", hook=hook, stop="secret code")
    assert "secret" not in client.text + TOKENIZER.decode(client.token_ids)

    output, client = request("the bed", hook=hook, stop="bed now")
    assert (client.text, client.token_ids) == ("the bed", output.token_ids)


def test_ids_of_suppressed_text_stay_out_when_a_character_is_unfinished():
    def hook(chunk):
        return suppress() if "secret" in chunk.text_diff else emit(chunk.text_diff)

    _, client = request("the secret🌶 bed", step=3, stream_interval=32, hook=hook, stop="END")
    assert "secret" not in client.text + TOKENIZER.decode(client.token_ids)


@pytest.mark.parametrize("stop, text", [(None, "I don't go END"), ("END", "I don't go ")])
def test_final_text_is_that_of_a_tokenizer_that_rewrites(stop, text):
    def decode(ids, **options):
        return TOKENIZER.decode(ids, **options).replace("do not", "don't")

    plain = SimpleNamespace(encode=TOKENIZER.encode, decode=decode, eos_token_id=0, pad_token_id=0)
    result, _ = run_request(plain, [encode_each(plain, "I do not go END")], stop=stop)
    assert result.outputs[0].text == text


@pytest.mark.skipif(sys.gettrace() is not None, reason="traced code does not append in place")
@pytest.mark.parametrize("start", ["plain", "🌶"])
@pytest.mark.parametrize("hook", [None, lambda chunk: emit(chunk.text_diff)])
def test_token_does_not_copy_the_text(start, hook):
    def respond(ids):
        result._handle_response(new_response([ids], [None], False, logprobs=False))

    result, word = new_result(TOKENIZER, hook=hook), encode_each(TOKENIZER, " Observation")
    tracemalloc.start()
    try:
        for ids in [encode_each(TOKENIZER, start) + word * 10000, *[word] * 100]:
            respond(ids)
        tracemalloc.reset_peak()
        before, _ = tracemalloc.get_traced_memory()
        respond(word)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak - before < len(result.outputs[0].text) / 10
