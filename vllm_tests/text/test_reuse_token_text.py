"""A byte-level token of whole characters is decoded once, and its text is then reused."""

import tokenizers.decoders

from ..support.detokenizing import stream
from ..support.vocabularies import gpt2, spell


def test_known_tokens_are_not_decoded_again(monkeypatch):
    steps, decode_stream = [], tokenizers.decoders.DecodeStream

    class CountingStream:
        def __init__(self, **options):
            self.stream = decode_stream(**options)

        def step(self, tokenizer, token_id):
            steps.append(token_id)
            return self.stream.step(tokenizer, token_id)

    monkeypatch.setattr(tokenizers.decoders, "DecodeStream", CountingStream)
    text = " the cat sat" * 100
    assert stream(gpt2(), spell(gpt2(), "Hi"), spell(gpt2(), text)) == text
    assert len(steps) <= 3


def test_known_token_after_held_bytes():
    output = spell(gpt2(), " a", "é".encode(), " a", b"\xc3", " a", "©".encode())
    assert stream(gpt2(), spell(gpt2(), "Hi"), output) == " aé a\ufffd a©"


def test_special_token_is_skipped_after_a_request_that_kept_it():
    prompt, output = spell(gpt2(), "Hi"), spell(gpt2(), gpt2().eos_token_id, " a")
    assert (
        stream(gpt2(), prompt, output, skip_special_tokens=False) == "<|endoftext|> a"
    )
    assert stream(gpt2(), prompt, output, skip_special_tokens=True) == " a"
