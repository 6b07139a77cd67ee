"""The thinking budget through chat completions, with the server's own model and parser."""

import re

import pytest

from streamfix.check.budget import ANSWER_TOKENS, HARD_QUESTION, split_tokens, think
from streamfix.check.transport import ServerError
from tests.shared.client import streamed_and_not


def assert_closed_once(choice):
    rest = "".join(split_tokens(choice)[2])
    match = re.match(r"\s*(<[^<>]+>)", rest)
    assert match, f"no end tag follows the reasoning: {rest!r}"
    tag = match[1]
    assert not choice.reasoning.endswith(tuple(tag[:end] for end in range(1, len(tag))))
    assert choice.text.strip() and not choice.text.lstrip().startswith(tag)


@pytest.fixture(scope="module")
def thinker(server):
    """The server, if it takes a budget and its model reasons for longer than any budget here."""
    try:
        (choice,) = server.chat(HARD_QUESTION, thinking_token_budget=1000, max_tokens=48)
    except ServerError as error:
        if not re.search("reasoning.parser|chat.template|speculative decoding", str(error)):
            raise
        pytest.skip(f"the server takes no thinking budget: {error}")
    if not choice.reasoning or choice.text.strip():
        pytest.skip("the model does not reason at length by default")
    return server


@streamed_and_not
@pytest.mark.parametrize("budget", [4, 16])
def test_an_answer_follows_one_end_tag(thinker, budget, stream):
    assert_closed_once(think(thinker, HARD_QUESTION, budget, stream))


@streamed_and_not
def test_a_reply_under_its_budget_is_untouched(thinker, stream):
    (free,), (budgeted,) = (
        thinker.chat(HARD_QUESTION, max_tokens=24, logprobs=True, stream=stream, **budget)
        for budget in ({}, {"thinking_token_budget": 32})
    )
    assert budgeted.tokens == free.tokens != []


def test_each_choice_has_its_own_budget(thinker):
    body = {"thinking_token_budget": 8, "max_tokens": 8 + ANSWER_TOKENS, "logprobs": True}
    choices = thinker.chat(HARD_QUESTION, n=2, temperature=0.7, **body)
    assert len(choices) == 2
    for choice in choices:
        assert_closed_once(choice)
