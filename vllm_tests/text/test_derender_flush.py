"""Derender releases the text that is held back when a generation ends."""

import pytest

from ..support.derendering import (
    derender,
    derender_chat_stream,
    derender_stream,
    needs_derender_prompt,
)
from ..support.vocabularies import gpt2, spell

OUTPUT = [
    257,
    12045,
]  # gpt2: " a", then "ー" and the first two bytes of another character
CHUNKINGS = [[OUTPUT], [OUTPUT[:1], OUTPUT[1:]], [OUTPUT, []]]


@needs_derender_prompt
@pytest.mark.parametrize("stop, text", [([], " aー\ufffd"), (["ー"], " a")])
def test_whole_output(stop, text):
    assert derender(gpt2(), spell(gpt2(), "Hi"), OUTPUT, "stop", stop=stop) == text


@needs_derender_prompt
@pytest.mark.parametrize("chunks", CHUNKINGS)
def test_completion_stream(chunks):
    assert derender_stream(gpt2(), spell(gpt2(), "Hi"), chunks) == " aー\ufffd"


@needs_derender_prompt
@pytest.mark.parametrize("parser", [None, "granite"])
@pytest.mark.parametrize("chunks", CHUNKINGS)
def test_chat_stream(parser, chunks):
    assert (
        derender_chat_stream(gpt2(), spell(gpt2(), "Hi"), chunks, parser)
        == " aー\ufffd"
    )
