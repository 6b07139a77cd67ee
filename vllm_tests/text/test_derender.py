"""Derender keeps the first space and the last characters of a generation."""

import pytest

from ..support.derender_test_utils import (
    derender,
    derender_chat_stream,
    derender_stream,
    load,
    needs_derender_ids,
)

pytestmark = needs_derender_ids

GPT2 = "openai-community/gpt2"
# "Hi"; then " a", and "ー" with the first two bytes of another character.
PROMPT, OUTPUT = [17250], [257, 12045]
CHUNKINGS = [[OUTPUT], [OUTPUT[:1], OUTPUT[1:]], [OUTPUT, []]]


@pytest.mark.parametrize("stop, text", [([], " aー\ufffd"), (["ー"], " a")])
def test_whole_output(stop, text):
    assert derender(load(GPT2), PROMPT, OUTPUT, "stop", stop=stop) == text


@pytest.mark.parametrize("chunks", CHUNKINGS)
def test_completion_stream(chunks):
    assert derender_stream(load(GPT2), PROMPT, chunks) == " aー\ufffd"


@pytest.mark.parametrize("parser", [None, "granite"])
@pytest.mark.parametrize("chunks", CHUNKINGS)
def test_chat_stream(parser, chunks):
    assert derender_chat_stream(load(GPT2), PROMPT, chunks, parser) == " aー\ufffd"


@pytest.mark.parametrize("count", [0, 7, 300])
def test_prompt_ending_in_special_tokens(count):
    tokenizer = load("google-t5/t5-small")
    hi, world = tokenizer.encode("Hi world", add_special_tokens=False)
    prompt = [hi] + [tokenizer.eos_token_id] * count
    assert derender(tokenizer, prompt, [world]) == " world"
    assert derender_stream(tokenizer, prompt, [[world]]) == " world"
