"""The fast detokenizer keeps the text around invalid bytes, with bounded work."""

from copy import deepcopy

import pytest
import tokenizers.decoders
from transformers import AutoTokenizer

from vllm.v1.engine.detokenizer import FastIncrementalDetokenizer as Fast

from ..support.detokenizer_test_utils import (
    CHILI,
    fallback,
    gpt2,
    spell,
    stream,
    t5,
)


@pytest.mark.parametrize(
    "prompt, output, text",
    [
        (["Hi"], [b"\n\xe1", " ok then"], "\n\ufffd ok then"),
        (["Hi"], [b"\xe1\n", " ok"], "\ufffd\n ok"),
        (["Hi\n"], [b"\xe1", " ok"], "\ufffd ok"),
        (["Hi"], ["က", b"\x80", "ခ ok", b"\n\xff", " ok"], "က\ufffdခ ok\n\ufffd ok"),
        # Skipped tokens fill the stream while it holds valid text.
        (["Hi"], [b"\xe1\n", "</s>" * 40, " ok"], "\ufffd\n ok"),
        # Each byte of a character that is cut short counts.
        (["Hi"], [CHILI[:3], " ok"], "\ufffd\ufffd\ufffd ok"),
        # Only the very first space is dropped.
        (["</s>"], [" ok ok"], "ok ok"),
        ([b" "], [b"\xe1", " ok"], "\ufffd ok"),
        ([], ["a", "</s>" * 40, " ok"], "a ok"),
        # An invalid id is passed over.
        (["Hi"], [-1, b"\x80" * 9, -1, " ok"], "\ufffd" * 9 + " ok"),
    ],
)
def test_only_invalid_bytes_are_replaced(prompt, output, text):
    prompt, output = spell(fallback(), *prompt), spell(fallback(), *output)
    assert stream(fallback(), prompt, output, Fast) == text


def test_byte_token_that_is_marked_special():
    tokenizer = deepcopy(fallback())
    tokenizer.add_special_tokens({"additional_special_tokens": ["<0x3F>"]})
    assert stream(tokenizer, spell(tokenizer, "Hi"), spell(tokenizer, "ab")) == "ab"


def test_decoder_with_a_step_that_spans_tokens():
    tokenizer, steps = deepcopy(gpt2()), tokenizers.decoders
    decoder = steps.Sequence([steps.ByteLevel(), steps.Replace("\n ", "\n")])
    tokenizer.backend_tokenizer.decoder = decoder
    prompt, output = spell(tokenizer, "Hi"), spell(tokenizer, "\n", " ok")
    assert stream(tokenizer, prompt, output) == "\nok"


def test_decoder_that_strips_the_end():
    tokenizer, steps = deepcopy(fallback()), tokenizers.decoders
    usual = [steps.Replace("▁", " "), steps.ByteFallback(), steps.Fuse()]
    tokenizer.backend_tokenizer.decoder = steps.Sequence(
        [*usual, steps.Strip("a", 0, 1)]
    )
    assert stream(tokenizer, spell(tokenizer, "Hi"), spell(tokenizer, "bab")) == "bab"


def test_class_built_directly_on_a_split_prompt():
    """The script in https://github.com/vllm-project/vllm/issues/48853."""
    tokenizer = AutoTokenizer.from_pretrained("openai-community/gpt2")
    ids = tokenizer("Hello world 🌶", add_special_tokens=False).input_ids
    assert stream(tokenizer, ids[:-1], ids[-1:], Fast, skip_special_tokens=True) == "🌶"


@pytest.mark.parametrize("load", [gpt2, fallback])
@pytest.mark.parametrize("num_special", [0, 8, 300])
@pytest.mark.parametrize(
    "end, output, text",
    [
        (CHILI[:2], CHILI[2:], "🌶 ok"),
        (CHILI[:1], "", "\ufffd ok"),
        ("\ufffd", "", " ok"),
        (b"\xff\n", "", " ok"),
    ],
)
def test_prompt_is_never_emitted(load, num_special, end, output, text):
    prompt = spell(load(), "Hi", end, *[load().eos_token_id] * num_special)
    assert stream(load(), prompt, spell(load(), output, " ok"), Fast) == text


def test_adjacent_added_tokens_are_written_raw_after_a_split_prompt():
    tokenizer = deepcopy(gpt2())
    tokenizer.add_tokens(["<think>", "naïve"])
    prompt = spell(tokenizer, "Hi", CHILI[:3])
    output = spell(tokenizer, CHILI[3:], "<think>naïve")
    params = {"skip_special_tokens": False, "spaces_between_special_tokens": False}
    assert stream(tokenizer, prompt, output, **params) == "🌶<think>naïve"


def test_stream_is_used_except_around_a_long_run_without_text(monkeypatch):
    steps, decode_stream = [], tokenizers.decoders.DecodeStream

    class RecordingStream:
        def __init__(self, **options):
            self.stream = decode_stream(**options)

        def step(self, tokenizer, token_id):
            steps.append(token_id)
            return self.stream.step(tokenizer, token_id)

    monkeypatch.setattr(tokenizers.decoders, "DecodeStream", RecordingStream)
    rest = spell(t5(), "one two three")
    output = spell(t5(), "so", "</s>" * 500, "then", *rest)
    assert stream(t5(), spell(t5(), "Hi"), output) == " so then one two three"
    assert len(steps) < 100
    assert steps[-3:] == rest
