"""A character that the prompt starts and the output completes belongs to the output."""

import pytest

from vllm.v1.engine.detokenizer import SlowIncrementalDetokenizer

from ..support.detokenizing import stream
from ..support.vocabularies import CHILI, fallback, gpt2, spell


def test_token_that_holds_a_space_and_the_start_of_a_character():
    ids = spell(gpt2(), "Hello world 🌶")
    for cut in (-2, -1):
        assert stream(gpt2(), ids[:cut], ids[cut:], SlowIncrementalDetokenizer) == "🌶"


@pytest.mark.parametrize("load", [gpt2, fallback])
@pytest.mark.parametrize(
    "prompt, output, text",
    [
        *((["Hi", CHILI[:cut]], [CHILI[cut:], " ok"], "🌶 ok") for cut in (1, 2, 3)),
        (["Hiက", CHILI[:2]], [CHILI[2:], " ok"], "🌶 ok"),
        (["Hi\ufffd", CHILI[:2]], [CHILI[2:], " ok"], "🌶 ok"),
        (["Hi", CHILI[:1]], [" ok"], "\ufffd ok"),
        # These prompts are finished: no later byte can change their last character.
        (["Hi", "\ufffd".encode()], [" ok"], " ok"),
        (["Hi", b"\x80"], [" ok"], " ok"),
    ],
)
def test_output_starts_at_the_unfinished_character(load, prompt, output, text):
    tokenizer = load()
    prompt, output = spell(tokenizer, *prompt), spell(tokenizer, *output)
    assert stream(tokenizer, prompt, output, SlowIncrementalDetokenizer) == text
