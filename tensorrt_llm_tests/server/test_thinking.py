"""The thinking budget through chat completions, with the server's own model and parser."""

import itertools
import re

import openai
import pytest

from tests.shared.client import streamed_and_not

HARD_QUESTION = "How many primes lie between 1000 and 1100? Check each candidate."
EASY_QUESTION = "Say hello. /no_think"  # Qwen3 then closes its block after one token
ANSWER_TOKENS = 16


def think(server, question, **body):
    (choice,) = server.chat(question, logprobs=True, **body)
    return choice


def split_tokens(choice):
    """How many tokens the reasoning took, and all the raw text after it."""
    raw = "".join(choice.tokens)
    assert choice.reasoning and choice.reasoning in raw
    start = raw.index(choice.reasoning)
    end = start + len(choice.reasoning)
    spans = itertools.pairwise(itertools.accumulate(map(len, choice.tokens), initial=0))
    return sum(left < end and right > start for left, right in spans), raw[end:]


def assert_closed_once(choice):
    _, rest = split_tokens(choice)
    match = re.match(r"\s*(<[^<>]+>)", rest)
    assert match, f"no end tag follows the reasoning: {rest!r}"
    tag = match[1]
    assert not choice.reasoning.endswith(tuple(tag[:end] for end in range(1, len(tag))))
    assert choice.text.strip() and not choice.text.lstrip().startswith(tag)


@pytest.fixture(scope="module")
def thinker(server):
    """The server, if it takes a budget and its model reasons for longer than any budget here."""
    try:
        choice = think(server, HARD_QUESTION, thinking_token_budget=1000, max_tokens=48)
    except openai.APIStatusError as error:
        if not re.search("reasoning.parser|chat.template|speculative decoding", error.message):
            raise
        pytest.skip(f"the server takes no thinking budget: {error.message}")
    if not choice.reasoning or choice.text.strip():
        pytest.skip("the model does not reason at length by default")
    return server


@streamed_and_not
@pytest.mark.parametrize("budget", [4, 16])
def test_the_budget_ends_the_reasoning(thinker, budget, stream):
    choice = think(
        thinker,
        HARD_QUESTION,
        thinking_token_budget=budget,
        max_tokens=budget + ANSWER_TOKENS,
        stream=stream,
    )
    assert_closed_once(choice)
    # A newline after the start tag counts, whether the chat template or the model wrote it.
    assert split_tokens(choice)[0] in (budget - 1, budget)


@streamed_and_not
def test_a_model_that_closes_at_the_budget_gets_no_second_end_tag(thinker, stream):
    free = think(thinker, EASY_QUESTION, max_tokens=256)
    if not (free.reasoning and free.text):
        pytest.skip("the model does not reason briefly on an easy question")
    length, _ = split_tokens(free)
    for budget in range(length + 1, length + 5):
        choice = think(
            thinker,
            EASY_QUESTION,
            thinking_token_budget=budget,
            max_tokens=budget + ANSWER_TOKENS,
            stream=stream,
        )
        assert_closed_once(choice)
        assert choice.reasoning.strip() == free.reasoning.strip()


@streamed_and_not
def test_a_reply_under_its_budget_is_untouched(thinker, stream):
    free, budgeted = (
        think(thinker, HARD_QUESTION, max_tokens=24, stream=stream, **budget)
        for budget in ({}, {"thinking_token_budget": 32})
    )
    assert budgeted.tokens == free.tokens


def test_each_choice_has_its_own_budget(thinker):
    body = {"thinking_token_budget": 8, "max_tokens": 8 + ANSWER_TOKENS, "logprobs": True}
    choices = thinker.chat(HARD_QUESTION, n=2, temperature=0.7, **body)
    assert len(choices) == 2
    for choice in choices:
        assert_closed_once(choice)
