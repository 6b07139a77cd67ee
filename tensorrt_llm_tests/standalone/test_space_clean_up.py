"""clean_up_settled against cleaning up the whole text."""

import itertools

import pytest
from transformers import PreTrainedTokenizerBase

from tensorrt_llm.executor.space_clean_up import clean_up_settled

from ..support.text_cases import seeded_cases, split


def test_clean_up_in_pieces_is_that_of_transformers():
    def clean_up(text):
        return PreTrainedTokenizerBase.clean_up_tokenization(None, text)

    fragments = [" ", " ", "'", " '", " ' ", "n", " n", "t", "v", "e", "re", "s", ".", "x"]
    for seed, rng in seeded_cases(2000):
        text, sent, rest = "".join(rng.choices(fragments, k=14)), "", ""
        for piece in split(rng, text, 3):
            settled, rest = clean_up_settled(rest + piece, clean_up, False)
            sent += settled
        assert sent + clean_up(rest) == clean_up(text), seed


@pytest.mark.parametrize("unit", [" ", " '", " n"])
def test_clean_up_holds_little_of_a_run(unit):
    rest = ""
    for piece in itertools.repeat(unit, 100):
        _, rest = clean_up_settled(rest + piece, lambda text: text.replace(" ' ", "'"), False)
    assert len(rest) <= 10
