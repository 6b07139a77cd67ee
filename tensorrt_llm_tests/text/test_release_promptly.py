"""The TRTLLM backend holds back nothing but an incomplete character."""

from ..support.text_engine import run_request
from ..support.text_tokenizers import byte_level, encode_each, use_backend


def trtllm_deltas(ids, step=1, **options):
    with use_backend("TRTLLM"):
        _, [client] = run_request(byte_level(), [ids], step, **options)
    return client.deltas


def test_whitespace_is_sent_with_its_token():
    pieces = ["one", "\n", "\n", " ", "two"]
    assert trtllm_deltas(encode_each(byte_level(), *pieces)) == pieces


def test_stop_string_that_ends_in_whitespace_is_found_at_once():
    ids = encode_each(byte_level(), "one", "\n\n", "\n\n", "two")
    assert trtllm_deltas(ids, stop="\n") == ["one", ""]


def test_text_before_an_incomplete_character_is_sent():
    ids = encode_each(byte_level(), "one two", "🌶", " three")
    assert trtllm_deltas(ids, step=4) == ["one two", "🌶 three"]
