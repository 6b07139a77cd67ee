"""Reasoning and tool calls, with the server's own model and parsers.

No request can dictate a model's tags, so the model is asked. Two responses are compared, and only
if both have the same tokens.
"""

from typing import Any

from .case import Undecided, expect, once
from .client import Choice, Server
from .transport import ServerError

LENGTH = 384
# Qwen3 then reasons for one token. Other models take no notice.
BRIEFLY = " /no_think"
TOOLS = [{"type": "function", "function": {"name": "now", "description": "Gives the time."}}]
NEVER_MET = "@~@"
SHORTEST_CALL = 4  # in tokens: two tags, a name and the end
VLLM_TOKENS = {"return_token_ids": True}


@once
def briefly(server: Server) -> dict[str, Any]:
    """vLLM's fields for short reasoning, where the server takes them, and for the tokens."""
    budget = {"thinking_token_budget": 8}
    try:
        server.chat("Hi", max_tokens=1, **budget)
    except ServerError as error:
        if error.status not in (400, 422):
            raise
        budget = {}
    return budget | VLLM_TOKENS


def ask(server: Server, question: str, **body: Any) -> Choice:
    (choice,) = server.chat(question, max_tokens=LENGTH, **body)
    return choice


def expect_same(choice: Choice, right: Choice) -> None:
    if not (right.token_ids or right.tokens):
        raise Undecided("the server does not say which tokens it generated")
    if (right.token_ids, right.tokens) != (choice.token_ids, choice.tokens):
        raise Undecided("the model answered the same question in two ways; try again")
    expect(choice, _message(choice), _message(right))


def _message(choice: Choice) -> dict[str, object]:
    """Less the whitespace that a parser may strip."""
    calls = [[name, "".join(arguments.split())] for name, arguments in choice.calls]
    return {"reasoning": choice.reasoning.strip(), "content": choice.text.strip(), "calls": calls}


def _expect_same_with_a_stop(server: Server, question: str, plain: Choice, **body: Any) -> None:
    held = ask(server, question, stream=True, stop=[NEVER_MET], **body)
    expect_same(held, plain)
    # The last step holds nothing back, so the answer or the call must begin before it.
    total = len(held.token_ids)
    early = [(length, count) for length, count in held.progress if 0 < count < total]
    if not any(total - count < SHORTEST_CALL if held.calls else length for length, count in early):
        raise Undecided("the server streamed the answer in too few chunks")


def an_unmet_stop_leaves_the_reasoning(server: Server) -> None:
    question, body = "Count from one to twelve in words.", briefly(server)
    plain = ask(server, question, stream=True, **body)
    if not (plain.reasoning.strip() and plain.text.strip()):
        raise Undecided("no reasoning and answer came back; the server may have no such parser")
    _expect_same_with_a_stop(server, question, plain, **body)


def an_unmet_stop_leaves_a_tool_call(server: Server) -> None:
    question, body = "What time is it? Call the tool.", briefly(server) | {"tools": TOOLS}
    plain = ask(server, question, stream=True, **body)
    if not plain.calls:
        raise Undecided("the model called no tool")
    _expect_same_with_a_stop(server, question, plain, **body)


def _streamed_and_not(server: Server, answer: str, suffix: str = "", **body: Any) -> list[Choice]:
    question = f'Reply with exactly "{answer}" and nothing else.{suffix}'
    return [ask(server, question, stream=stream, **body) for stream in (False, True)]


def what_looks_like_a_call_is_sent(server: Server) -> None:
    """Tool parsers hold back text that starts or ends as their format does."""
    for answer in ("[1, 2] <", "{1: 2} <"):
        whole, streamed = _streamed_and_not(server, answer, tools=TOOLS, **briefly(server))
        if whole.text.strip() != answer:
            raise Undecided("the model did not repeat the text that it was given")
        expect_same(streamed, whole)


def a_tag_in_the_answer_is_text(server: Server, **tokens: Any) -> None:
    """`tokens` are the fields that make the server say which tokens it generated."""
    answer = "To show us all how you work, please use the <think> tag."
    whole, streamed = _streamed_and_not(server, answer, BRIEFLY, **tokens)
    for choice, right in (streamed, whole), (whole, streamed):
        if right.reasoning and "<think>" in right.text:
            expect_same(choice, right)
            if not any(0 < length <= right.text.index("<") for length, _ in streamed.progress):
                raise Undecided("the server streamed the answer in too few chunks")
            return
    raise Undecided("no reasoning came back with <think> in the answer after it")
