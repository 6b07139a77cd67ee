"""Prompts and outputs that end inside a character. These need vLLM's extensions of the API."""

import re
from typing import Any

from .case import Affected, Undecided, expect, once
from .client import Choice, Server, list_of

BROKEN = "\N{REPLACEMENT CHARACTER}"
START = "Hello world:"
# The reported one, and one that even a large vocabulary splits.
CHARACTERS = "\N{HOT PEPPER}\N{CUNEIFORM SIGN AN}"


def squeeze(text: str) -> str:
    """Tokenizers differ in how many U+FFFD stand for a stretch of invalid bytes."""
    return re.sub(f"{BROKEN}+", BROKEN, text)


def tokenize(server: Server, text: str) -> list[int]:
    """Through completions, since a gateway seldom passes /tokenize."""
    body = {"max_tokens": 1, "add_special_tokens": False, "return_token_ids": True}
    replies = list(server.send("/v1/completions", prompt=text, **body))
    try:
        if token_ids := list_of(int, replies[0]["choices"][0]["prompt_token_ids"]):
            return token_ids
    except (LookupError, TypeError):
        pass
    raise Undecided("the server does not return the prompt's token ids")


def say(server: Server, prompt: list[int], token_id: int, **body: Any) -> Choice:
    """The response in which the model generates this one token."""
    (choice,) = server.complete(
        prompt, max_tokens=1, allowed_token_ids=[token_id], return_token_ids=True, **body
    )
    if choice.token_ids != [token_id]:
        raise Undecided("allowed_token_ids did not decide the model's token")
    return choice


def token_adds(server: Server, prompt: list[int], token_id: int, text: str, stream: bool) -> None:
    choice = say(server, prompt, token_id, stream=stream)
    expect(choice, squeeze(choice.text), text)


@once
def split_character(server: Server) -> tuple[list[int], str, list[int]]:
    """The tokens of START, a character, and the several tokens that it takes after them."""
    start = tokenize(server, START)
    for character in CHARACTERS:
        whole = tokenize(server, START + character)
        if whole[: len(start)] == start and len(whole) > len(start) + 1:
            return start, character, whole[len(start) :]
    raise Undecided("the model's tokenizer splits no character that was tried")


def the_prompt_stays_out_of_the_output(server: Server) -> None:
    start, character, pieces = split_character(server)
    choice = say(server, start + pieces[:-1], pieces[-1], stream=True)
    if START[-3:] in choice.text:
        raise Affected(choice, choice.text, character)


def the_output_completes_the_prompts_character(server: Server) -> None:
    start, character, pieces = split_character(server)
    token_adds(server, start + pieces[:-1], pieces[-1], character, stream=True)


def an_unfinished_character_is_sent(server: Server) -> None:
    start, _, pieces = split_character(server)
    token_adds(server, start, pieces[0], BROKEN, stream=True)
