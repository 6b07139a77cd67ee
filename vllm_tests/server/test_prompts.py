"""Wherever a prompt is cut, the output says what the generated tokens add to it."""

import pytest

from streamfix.check.characters import BROKEN, squeeze, token_adds
from tests.shared.client import streamed_and_not

from .tokens import SAMPLES, cuts, last_split, output_text, tokenize, word_id


def assert_continues(server, prompt, stream):
    """Send the bug report's request, in which the model says what it likes."""
    (choice,) = server.complete(
        prompt, max_tokens=8, return_token_ids=True, stream=stream
    )
    ended = choice.finish_reasons == ["stop"]  # by an end token, which has no text
    assert choice.token_ids
    assert squeeze(choice.text) == output_text(
        server, prompt, choice.token_ids[:-1] if ended else choice.token_ids
    )


@streamed_and_not
@pytest.mark.parametrize("text", ["Hello world 🌶", "สวัสดี"], ids=["emoji", "thai"])
def test_the_reports_requests(server, text, stream):
    cut = cuts(server, text)[-1]
    if not cut.is_split:
        pytest.skip(f"this model's tokenizer does not split {text[-1]!r}")
    assert_continues(server, cut.prompt, stream)


@streamed_and_not
def test_a_clean_prompt(server, stream):
    assert_continues(server, tokenize(server, "Hello world, this is"), stream)


@streamed_and_not
@pytest.mark.parametrize("sample", SAMPLES)
def test_every_cut_and_its_next_token(server, sample, stream):
    every = cuts(server, SAMPLES[sample])
    if not any(cut.is_split for cut in every):
        pytest.skip(
            f"this model's tokenizer splits no character of the {sample} sample"
        )
    for cut in every:
        token_adds(server, cut.prompt, cut.next_id, cut.next_text, stream)


@streamed_and_not
@pytest.mark.parametrize("sample", SAMPLES)
def test_every_cut_and_random_pieces_of_characters(server, sample, stream):
    every = cuts(server, SAMPLES[sample])
    choices = server.complete(
        [cut.prompt for cut in every],
        max_tokens=4,
        allowed_token_ids=sorted({cut.next_id for cut in every}),
        temperature=1,
        seed=0,
        return_token_ids=True,
        stream=stream,
    )
    assert [len(choice.token_ids) for choice in choices] == [4] * len(every)
    assert [squeeze(choice.text) for choice in choices] == [
        output_text(server, cut.prompt, choice.token_ids)
        for cut, choice in zip(every, choices, strict=True)
    ]


@streamed_and_not
def test_a_character_that_is_never_completed(server, stream):
    (choice,) = server.complete(
        last_split(server).prompt,
        max_tokens=2,
        allowed_token_ids=[word_id(server)],
        stream=stream,
    )
    assert squeeze(choice.text) == f"{BROKEN} the the"


@streamed_and_not
def test_a_text_prompt_that_ends_in_a_replacement_character(server, stream):
    (choice,) = server.complete(
        f"caf{BROKEN}", max_tokens=2, allowed_token_ids=[word_id(server)], stream=stream
    )
    assert choice.text == " the the"


@streamed_and_not
def test_echo_says_the_prompt_once(server, stream):
    cut = last_split(server)
    # Not `say`: with return_token_ids, vLLM echoes the prompt's ids in place of its text.
    (choice,) = server.complete(
        cut.prompt,
        max_tokens=1,
        allowed_token_ids=[cut.next_id],
        echo=True,
        stream=stream,
    )
    assert choice.text == cut.complete + cut.next_text


@streamed_and_not
def test_several_choices_with_logprobs(server, stream):
    cut = last_split(server)
    choices = server.complete(
        cut.prompt,
        n=3,
        max_tokens=1,
        allowed_token_ids=[cut.next_id],
        temperature=1,
        logprobs=1,
        stream=stream,
    )
    assert [(choice.text, len(choice.tokens)) for choice in choices] == [
        (cut.next_text, 1)
    ] * 3
