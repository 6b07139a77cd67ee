"""Space clean-up gives the same text streamed and unstreamed."""

import pytest

from ..support.text_engine import run_request
from ..support.text_tokenizers import BACKENDS, byte_level, encode_each, t5, use_backend


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("step", [1, 2])
@pytest.mark.parametrize(
    "spaced, text",
    [
        ("I do n't know , it ' s fine .", "I don't know, it's fine."),
        ("we 've won , they 're out ! I 'm in ?", "we've won, they're out! I'm in?"),
        ("it ends in n", "it ends in n"),
    ],
)
def test_patterns_that_span_tokens_are_cleaned_up(backend, step, spaced, text):
    with use_backend(backend):
        _, [client] = run_request(t5(), [encode_each(t5(), spaced)], step)
    assert client.text == text


@pytest.mark.parametrize("backend", BACKENDS)
def test_bpe_is_cleaned_up_only_if_decode_does_it(backend):
    tokenizer = byte_level(clean_up_tokenization_spaces=True)
    ids = encode_each(tokenizer, "run ./configure , then ls .")
    with use_backend(backend):
        _, [client] = run_request(tokenizer, [ids])
    assert client.text == tokenizer.decode(ids)
