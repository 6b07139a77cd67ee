"""Derender finds the prompt's last text behind any number of skipped tokens."""

import pytest

from ..support.derendering import derender, derender_stream, needs_derender_prompt
from ..support.vocabularies import CHILI, gpt2, spell, t5


@needs_derender_prompt
@pytest.mark.parametrize("count", [0, 7, 300])
@pytest.mark.parametrize(
    "load, prompt, output, text",
    [
        (t5, ["Hi"], ["world"], " world"),
        (gpt2, ["Hi", CHILI[:3]], [CHILI[3:], " ok"], "🌶 ok"),
    ],
)
def test_prompt_ending_in_special_tokens(count, load, prompt, output, text):
    tokenizer = load()
    prompt = spell(tokenizer, *prompt, *[tokenizer.eos_token_id] * count)
    output = spell(tokenizer, *output)
    assert derender(tokenizer, prompt, output) == text
    assert derender_stream(tokenizer, prompt, [[i] for i in output]) == text
