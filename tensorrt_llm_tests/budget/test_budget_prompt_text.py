"""Text in the prompt spends no budget, and opens a block only where the reply starts in one."""

import pytest

from ..support.budget_text import budgeted_reply

QUESTION = "<think> is a tag that I saw in a log. What is it for?\n"


@pytest.mark.parametrize("overlap", [False, True])
def test_start_tag_in_the_users_text(overlap):
    assert budgeted_reply(3, QUESTION, "It opens a block.", 5, overlap=overlap) == (
        "It opens a block."
    )


@pytest.mark.parametrize("overlap", [False, True])
def test_reply_opens_its_own_block(overlap):
    reply = budgeted_reply(3, QUESTION, "<think>", 10, overlap=overlap)
    assert reply == "<think> so so so</think> OK"


@pytest.mark.parametrize("parser", ["qwen3", "deepseek-r1"])
@pytest.mark.parametrize("opening", ["<think>", "<think>\n", "<think>\n\n "])
def test_prompt_opens_the_block(opening, parser):
    assert budgeted_reply(3, QUESTION + opening, "", 7, parser=parser) == " so so so</think> OK"


def test_prefilled_reasoning_that_the_parser_expects():
    reply = budgeted_reply(3, "<think>\nFirst of all, it is", "", 7, parser="deepseek-r1")
    assert reply == " so so so</think> OK"


def test_prompt_closes_the_block():
    reply = budgeted_reply(0, "<think>\n\n</think>\n\n", "It is 4.", 4, parser="deepseek-r1")
    assert reply == "It is 4."
