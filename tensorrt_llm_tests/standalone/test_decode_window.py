"""DecodeWindow and clean_up_settled against decoding and cleaning up the whole text."""

import itertools

import pytest
from tokenizers import decoders
from transformers import PreTrainedTokenizerBase

from tensorrt_llm.tokenizer.decode_window import DecodeWindow, replace_invalid_bytes
from tensorrt_llm.tokenizer.space_clean_up import clean_up_settled
from tests.shared.oracle import Oracle, metaspace_bytes

from ..support.text_cases import seeded_cases

CHARACTERS = [char.encode() for char in "a\né ข🌶�"]


def random_bytes(rng):
    parts = rng.choices(CHARACTERS, k=rng.randint(0, 16))
    return b"".join(
        p[rng.randrange(2) : rng.randint(1, 4)] if rng.random() < 0.4 else p for p in parts
    )


def split(rng, items, most):
    start = 0
    while start < len(items):
        yield items[start : (start := start + rng.randint(1, most))]


def byte_level_case(rng):
    tokens = [part.decode("latin-1") for part in split(rng, random_bytes(rng), 3)]

    def join(tokens):
        return "".join(tokens).encode("latin-1").decode(errors="replace")

    return tokens, join, join(tokens)


def byte_fallback_case(rng):
    tokens = ["▁" if byte == 32 else f"<0x{byte:02X}>" for byte in random_bytes(rng)]
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    decoder = decoders.Sequence([*steps, decoders.Strip(" ", 1)])
    text = Oracle({token: metaspace_bytes(token) for token in tokens}, (), True).text(tokens)
    return tokens, lambda tokens: decoder.decode(replace_invalid_bytes(tokens)), text


@pytest.mark.parametrize("make_case", [byte_level_case, byte_fallback_case])
def test_steps_join_to_the_whole_text(make_case):
    for seed, rng in seeded_cases(1000):
        tokens, join, text = make_case(rng)
        window = DecodeWindow(join)
        pieces = [window.step(step, False) for step in split(rng, tokens, rng.choice([1, 12]))]
        rest = window.step([], True)
        assert "".join(pieces) + rest == text, seed
        assert rest in "���", seed


def test_spaces_are_not_lost_to_a_decoder_that_strips_them():
    window = DecodeWindow(lambda tokens: "".join(tokens).strip())
    text = "a" + " " * 20 + "b"
    assert "".join(window.step([char], False) for char in text) == text


def test_clean_up_in_pieces_is_that_of_transformers():
    def clean_up(text):
        return PreTrainedTokenizerBase.clean_up_tokenization(None, text)

    fragments = [" ", " ", "'", " '", " ' ", "n", " n", "t", "v", "e", "re", "s", ".", "x"]
    for seed, rng in seeded_cases(2000):
        text, sent, rest = "".join(rng.choices(fragments, k=14)), "", ""
        for piece in split(rng, text, 3):
            settled, rest = clean_up_settled(rest + piece, clean_up)
            sent += settled
        assert sent + clean_up(rest) == clean_up(text), seed


@pytest.mark.parametrize("unit", [" ", " '", " n"])
def test_clean_up_holds_little_of_a_run(unit):
    rest = ""
    for piece in itertools.repeat(unit, 100):
        _, rest = clean_up_settled(rest + piece, lambda text: text.replace(" ' ", "'"))
    assert len(rest) <= 10
