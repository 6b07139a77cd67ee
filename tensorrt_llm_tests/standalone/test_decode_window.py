"""DecodeWindow and ByteFallback against decoding the whole text."""

import pytest
from tokenizers import decoders

from tensorrt_llm.tokenizer.decode_window import ByteFallback, DecodeWindow
from tests.shared.oracle import Oracle, metaspace_bytes

from ..support.text_cases import seeded_cases, split

CHARACTERS = [char.encode() for char in "a\né ข🌶�"]


def random_bytes(rng):
    parts = rng.choices(CHARACTERS, k=rng.randint(0, 16))
    return b"".join(
        p[rng.randrange(2) : rng.randint(1, 4)] if rng.random() < 0.4 else p for p in parts
    )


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
    # Each token is its own id here. Some vocabularies have no token for U+FFFD.
    fallback = ByteFallback(rng.choice([str, lambda token: None if token == "�" else token]))
    return tokens, lambda tokens: decoder.decode(fallback.repair(tokens)), text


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
