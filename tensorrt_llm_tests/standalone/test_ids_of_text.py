"""count_ids against decoding every start of the ids."""

import pytest
from transformers import PreTrainedTokenizerBase

from tensorrt_llm.executor.ids_of_text import count_ids

from ..support.text_cases import seeded_cases, split


def join(tokens):
    return b"".join(tokens).decode(errors="replace")


def join_and_clean_up(tokens):
    return PreTrainedTokenizerBase.clean_up_tokenization(None, join(tokens).removeprefix(" "))


@pytest.mark.parametrize(
    "decode, fragments",
    [
        (join, ["a", "Observation", "\n", "é", "ข", "🌶", "�"]),
        (join_and_clean_up, ["a", " ok", " ,", " .", " n't", "s ' s", "s ' ,"]),
    ],
)
def test_count_is_where_the_text_is_written_for_good(decode, fragments):
    for seed, rng in seeded_cases(500):
        tokens = []
        for _ in range(3):  # Stretches of different density spoil the aim.
            data = "".join(rng.choices(rng.sample(fragments, 2), k=rng.randint(1, 16))).encode()
            tokens += split(rng, data, rng.choice([1, 1, 3, 12]))
        text = decode(tokens)
        end = rng.randint(1, len(text))
        too_few = [n for n in range(len(tokens)) if not decode(tokens[:n]).startswith(text[:end])]
        low = rng.choice([0, rng.choice(too_few)])
        count = count_ids(decode, tokens, low, len(tokens), text, end, not low)
        assert count == too_few[-1] + 1, seed


def test_count_after_a_long_run_of_apostrophes():
    tokens = [*[b" ", b"'"] * 17, b" ", *[b" ", b","] * 19]
    text = join_and_clean_up(tokens)
    assert (
        count_ids(join_and_clean_up, tokens, 0, len(tokens), text, text.find(" ") + 1, True) == 35
    )
