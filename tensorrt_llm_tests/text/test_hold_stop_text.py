"""The deltas join to the text, which is cut at the stop string that completes first."""

import pytest

from tensorrt_llm.executor.postprocessor_hook import emit, suppress

from ..support.text_engine import run_request
from ..support.text_tokenizers import BACKENDS, byte_level, encode_each, t5, use_backend


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("pieces", [["go Observation: foo"], ["go ", "Observation:", " foo"]])
def test_start_of_a_stop_string_is_not_sent(backend, pieces):
    ids = encode_each(byte_level(), *pieces)
    with use_backend(backend):
        result, [client] = run_request(byte_level(), [ids], stop="Observation:")
    assert client.text == result.outputs[0].text == "go "


@pytest.mark.parametrize("streaming, step", [(True, 1), (True, 8), (False, 1)])
@pytest.mark.parametrize(
    "pieces, stops, text, stop",
    [
        (["x AAA y BBB z"], ["BBB", "AAA"], "x ", "AAA"),
        (["x abcd z"], ["abcd", "bc"], "x a", "bc"),
        (["x abcd z"], ["cd", "bcd"], "x ab", "cd"),
        (["x abcd z"], ["bcd", "cd"], "x a", "bcd"),
        (["x ", "Observation:"], ["Observation:", "serv"], "x Ob", "serv"),
    ],
)
@pytest.mark.parametrize("include", [False, True])
def test_first_stop_string_to_complete_wins(streaming, step, pieces, stops, text, stop, include):
    ids = encode_each(byte_level(), *pieces)
    result, [client] = run_request(
        byte_level(),
        [ids],
        step,
        streaming=streaming,
        stop=stops,
        include_stop_str_in_output=include,
    )
    assert client.text == result.outputs[0].text == text + stop * include
    assert result.outputs[0].stop_reason == stop


@pytest.mark.parametrize(
    "include, deltas",
    [
        (False, ["x", " ", "", "a b ", "a x", " ", "a b"]),
        (True, ["x", " a", " b", " a", " x", " a", " b"]),
    ],
)
def test_text_waits_only_while_it_could_become_a_stop_string(include, deltas):
    ids = encode_each(byte_level(), "x a b a x a b")
    _, [client] = run_request(byte_level(), [ids], stop="a b c", include_stop_str_in_output=include)
    assert client.deltas == deltas


@pytest.mark.parametrize("streaming", [True, False])
def test_space_that_is_part_of_the_stop_word_ids_is_not_sent(streaming):
    ids = encode_each(t5(), "go Observation: foo")
    _, [client] = run_request(t5(), [ids], streaming=streaming, stop="Observation:")
    assert client.text == "go"


def test_hook_sees_held_text_before_its_ids_are_reported():
    def hook(chunk):
        return suppress() if "secret" in chunk.text_diff else emit(chunk.text_diff)

    ids = encode_each(byte_level(), "the secret word")
    _, [client] = run_request(byte_level(), [ids], hook=hook, stop="secret code")
    assert "secret" not in client.text + byte_level().decode(client.token_ids)


class WholeTextTokenizer:
    """Has no incremental decoding, and its later ids rewrite the text of earlier ones."""

    eos_token_id = pad_token_id = 50256

    def encode(self, text, **options):
        return byte_level().encode(text, **options)

    def decode(self, ids, **options):
        return byte_level().decode(ids, **options).replace("do not", "don't")


@pytest.mark.parametrize("stop, text", [(None, "I don't know END"), ("END", "I don't know ")])
def test_final_text_is_that_of_a_tokenizer_that_rewrites(stop, text):
    ids = encode_each(byte_level(), "I do not know END")
    result, _ = run_request(WholeTextTokenizer(), [ids], stop=stop)
    assert result.outputs[0].text == text
