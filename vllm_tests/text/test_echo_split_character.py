"""With `echo`, a character that the prompt starts and the output completes appears once."""

import pytest

from ..support.echoing import echo
from ..support.vocabularies import CHILI, fallback, gpt2, spell


@pytest.mark.parametrize("cut", [1, 2, 3])
@pytest.mark.parametrize("load", [gpt2, fallback])
@pytest.mark.parametrize("streamed", [False, True])
def test_split_character(load, streamed, cut):
    tokenizer = load()
    prompt, output = (
        spell(tokenizer, "Hiက", CHILI[:cut]),
        spell(tokenizer, CHILI[cut:], " ok"),
    )
    assert echo(tokenizer, prompt, output, streamed) == "Hiက🌶 ok"


@pytest.mark.parametrize("load", [gpt2, fallback])
@pytest.mark.parametrize("streamed", [False, True])
def test_literal_replacement_character_is_kept(load, streamed):
    tokenizer = load()
    prompt, output = spell(tokenizer, "caf\ufffd"), spell(tokenizer, " ok")
    assert echo(tokenizer, prompt, output, streamed) == "caf\ufffd ok"


@pytest.mark.parametrize("load", [gpt2, fallback])
@pytest.mark.parametrize("streamed", [False, True])
def test_prompt_alone_is_echoed_in_full(load, streamed):
    tokenizer = load()
    prompt, output = spell(tokenizer, "Hi", CHILI[:1]), spell(tokenizer, " ok")
    assert echo(tokenizer, prompt, output, streamed, max_tokens=0) == "Hi\ufffd"
