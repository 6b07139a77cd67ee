"""No text of a prompt that ends in U+FFFD reaches the output or its stop strings."""

import pytest

from vllm.v1.engine import detokenizer as detokenizer_module
from vllm.v1.engine.detokenizer import (
    FastIncrementalDetokenizer,
    IncrementalDetokenizer,
)

from ..support.detokenizer_test_utils import (
    CHILI,
    count_decoded,
    fallback,
    gpt2,
    make_request,
    spell,
    stream,
)

needs_seed = pytest.mark.skipif(
    not hasattr(detokenizer_module, "get_decode_stream_seed"),
    reason="this release gives the stream the whole prompt",
)


@pytest.mark.parametrize("load", [gpt2, fallback])
@pytest.mark.parametrize("cut", [1, 2, 3])
@pytest.mark.parametrize("num_special", [0, 8, 300])
def test_prompt_cut_inside_a_character(load, cut, num_special):
    tokenizer = load()
    prompt = spell(
        tokenizer, "Hello ", CHILI[:cut], *[tokenizer.eos_token_id] * num_special
    )
    assert "Hello" not in stream(
        tokenizer, prompt, spell(tokenizer, CHILI[cut:], " ok")
    )


@pytest.mark.parametrize("load", [gpt2, fallback])
def test_prompt_ending_in_a_literal_replacement_character(load):
    tokenizer = load()
    assert (
        stream(tokenizer, spell(tokenizer, "caf\ufffd"), spell(tokenizer, " ok"))
        == " ok"
    )


@pytest.mark.parametrize("count", [1, 3, 20])
@pytest.mark.parametrize("num_special", [0, 300])
def test_invalid_byte_early_in_the_last_run_of_byte_tokens(count, num_special):
    prompt = spell(fallback(), "Hello", b"\xff", "က" * count, "</s>" * num_special)
    assert "Hello" not in stream(fallback(), prompt, spell(fallback(), " ok"))


@needs_seed
@pytest.mark.parametrize("count", [3, 20])
def test_invalid_byte_that_the_stream_is_not_given(count):
    prompt = spell(fallback(), "Hello", b"\xff", "က" * count)
    assert stream(fallback(), prompt, spell(fallback(), "ခ ok")) == "ခ ok"


@needs_seed
def test_long_run_of_byte_tokens_is_not_decoded_whole():
    prompt = spell(fallback(), "ကခဂ") * 1000
    with count_decoded(fallback()) as counter:
        assert stream(fallback(), prompt, spell(fallback(), " ok")) == " ok"
    assert counter.num_tokens < 200


def test_prompt_of_nothing_but_an_unfinished_character():
    prompt, output = spell(gpt2(), "\ufffd", CHILI[:1]), spell(gpt2(), CHILI[1:], " ok")
    assert "\ufffd" not in stream(gpt2(), prompt, output)


def test_stop_string_does_not_match_the_prompt():
    prompt, output = spell(gpt2(), "Hello ", CHILI[:3]), spell(gpt2(), CHILI[3:], " ok")
    assert stream(gpt2(), prompt, output, stop=["Hello"]).endswith(" ok")


@pytest.mark.parametrize("load", [gpt2, fallback])
@pytest.mark.parametrize(
    "text", ["Hi", "Hiကခဂ", "Hi🌶🌶🌶", "สวัสดี", "\ufffd ", "\ufffd\n", ""]
)
@pytest.mark.parametrize("num_special", [0, 8])
def test_clean_prompt_stays_on_the_fast_path(load, text, num_special):
    tokenizer = load()
    request = make_request(
        spell(tokenizer, text, *[tokenizer.eos_token_id] * num_special)
    )
    detokenizer = IncrementalDetokenizer.from_new_request(tokenizer, request)
    assert isinstance(detokenizer, FastIncrementalDetokenizer)


@pytest.mark.parametrize("load", [gpt2, fallback])
def test_split_prompt_is_not_decoded_whole(load):
    tokenizer = load()
    prompt = spell(tokenizer, "ကခဂ") * 1000 + spell(tokenizer, CHILI[:3])
    with count_decoded(tokenizer) as counter:
        stream(tokenizer, prompt, spell(tokenizer, CHILI[3:], " ok"))
    assert counter.num_tokens < 200
