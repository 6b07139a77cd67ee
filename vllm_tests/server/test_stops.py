"""Stop strings see all of the output, to its last byte, and none of the prompt."""

import pytest

from streamfix.check.characters import BROKEN, say, squeeze, token_adds
from tests.shared.client import streamed_and_not

from .tokens import SAMPLES, cuts, last_split, word_id


def next_token(server, cut, **body):
    choice = say(server, cut.prompt, cut.next_id, **body)
    return squeeze(choice.text), choice.finish_reasons, choice.stop_reason


@pytest.fixture
def opening(server):
    """A clean prompt whose next token opens a character, after some text if any token does so."""
    every = [cut for text in SAMPLES.values() for cut in cuts(server, text)]
    found = [
        cut for cut in every if not cut.is_split and cut.next_text.endswith(BROKEN)
    ]
    assert found, "the model's tokenizer splits no character of the samples"
    return max(found, key=lambda cut: len(cut.next_text))


@streamed_and_not
def test_a_stop_string_never_matches_the_prompt(server, stream):
    cut = last_split(server)
    stops = [cut.complete, cut.complete[-1] + cut.next_text]
    assert next_token(server, cut, stop=stops, stream=stream) == (
        cut.next_text,
        ["length"],
        None,
    )


@streamed_and_not
def test_a_stop_string_matches_the_character_that_the_output_completes(server, stream):
    cut = last_split(server)
    stop = cut.next_text
    assert next_token(server, cut, stop=[stop], stream=stream) == ("", ["stop"], stop)


@streamed_and_not
def test_held_text_is_sent_at_the_length_limit(server, opening, stream):
    token_adds(server, opening.prompt, opening.next_id, opening.next_text, stream)


@streamed_and_not
def test_held_text_goes_through_the_stop_check(server, opening, stream):
    stop = opening.next_text[0]
    assert next_token(server, opening, stop=[stop], stream=stream) == (
        "",
        ["stop"],
        stop,
    )


@streamed_and_not
def test_held_text_is_sent_at_a_stop_token(server, opening, stream):
    end = word_id(server)
    # The bias picks the stop token as soon as min_tokens lets it.
    (choice,) = server.complete(
        opening.prompt,
        max_tokens=4,
        allowed_token_ids=[opening.next_id, end],
        logit_bias={str(end): 100},
        stop_token_ids=[end],
        min_tokens=1,
        return_token_ids=True,
        stream=stream,
    )
    assert (choice.token_ids, choice.stop_reason) == ([opening.next_id, end], end)
    assert squeeze(choice.text) == opening.next_text
