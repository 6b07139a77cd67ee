"""TensorRT-LLM's thinking budget, with the server's own model and parser."""

import itertools
import re

from .case import Affected, Undecided
from .client import Choice, Server
from .parsers import BRIEFLY, LENGTH

HARD_QUESTION = "How many primes lie between 1000 and 1100? Check each candidate."
EASY_QUESTION = "Say hello." + BRIEFLY
ANSWER_TOKENS = 16


def think(server: Server, question: str, budget: int, stream: bool = False) -> Choice:
    (choice,) = server.chat(
        question,
        thinking_token_budget=budget,
        max_tokens=budget + ANSWER_TOKENS,
        logprobs=True,
        stream=stream,
    )
    return choice


def split_tokens(choice: Choice) -> tuple[list[str], list[str], list[str]]:
    """The tokens before the reasoning, those with any part of it, and those after it."""
    start = "".join(choice.tokens).find(choice.reasoning)
    if not choice.reasoning or start < 0:
        raise Undecided("no reasoning came back with its tokens")
    ends = list(itertools.accumulate(map(len, choice.tokens)))
    first = sum(end <= start for end in ends)
    last = sum(end < start + len(choice.reasoning) for end in ends) + 1
    return choice.tokens[:first], choice.tokens[first:last], choice.tokens[last:]


def the_budget_ends_the_reasoning(server: Server, budget: int = 4, stream: bool = False) -> None:
    choice = think(server, HARD_QUESTION, budget, stream)
    _, reasoning, _ = split_tokens(choice)
    # A parser that starts in reasoning takes the model's start tag for a part of it.
    reasoning = reasoning[reasoning[0] == "<think>" :]
    if len(reasoning) > budget:
        if not "".join(reasoning[budget:]).isascii():
            raise Undecided("the budget may have waited for a character's last byte")
        raise Affected(choice, {"reasoning": reasoning}, f"at most {budget} tokens")
    # A chat template that opens the block may spend a token on a newline.
    if len(reasoning) < budget - 1:
        raise Undecided("the model closed its reasoning before the budget")


def a_begun_end_tag_is_not_restarted(server: Server, stream: bool = False) -> None:
    """The budget falls on each token of the model's own end tag in turn."""
    (free,) = server.chat(EASY_QUESTION, max_tokens=LENGTH, logprobs=True)
    before, reasoning, after = split_tokens(free)
    while after and after[0].isspace():  # which some parsers strip from the reasoning
        reasoning.append(after.pop(0))
    if not (match := re.match(r"\s*<[^<>]+>", "".join(after))):
        raise Undecided("the model wrote no end tag after its reasoning")
    if after[0].startswith(match[0]):
        raise Undecided("the model's end tag is one token, so it cannot be restarted")
    begun, occurred = before + reasoning + after[:1], False
    closed = "".join(before + reasoning) + match[0]
    for budget in range(len(reasoning), len(reasoning) + 4):
        choice = think(server, EASY_QUESTION, budget, stream)
        if choice.tokens[: len(begun)] == begun:
            occurred, raw = True, "".join(choice.tokens)
            if not raw.startswith(closed) or raw.startswith(closed + after[0]):
                raise Affected(choice, {"tokens": raw}, {"tokens": closed + "..."})
    if not occurred:
        raise Undecided("with a budget, the model did not begin its end tag at the same place")
