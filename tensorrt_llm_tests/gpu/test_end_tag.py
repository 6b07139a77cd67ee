"""The thinking budget with an end tag of several tokens, with the overlap scheduler on and off.

Qwen3's own </think> is one token, so the server parses Gemma 4's tags, which Qwen3 spells out. The
prompt repeats one line until the model copies it. That fixes where the model begins the end tag.
"""

import pytest

from serving.client import streamed_and_not
from serving.process import PLAIN_CHAT_TEMPLATE

START, END = "<|channel>", "<channel|>"
WORDS = [" red", " green", " blue", " white"]
REASONING, ANSWER = "".join(WORDS), " done"
PROMPT = f"{START}{REASONING}{END}{ANSWER}\n" * 8


@pytest.fixture(scope="module", params=[True, False], ids=["overlap", "no-overlap"])
def server(request, trtllm_serve):
    flags = ["--reasoning_parser", "gemma4", "--chat_template", PLAIN_CHAT_TEMPLATE]
    with trtllm_serve(*flags, disable_overlap_scheduler=not request.param) as server:
        yield server


@pytest.fixture(scope="module")
def tags(profile):
    """The tokens of both tags, as logprobs spell them."""
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(profile.model)
    start, end = (
        [tokenizer.decode(token_id) for token_id in tokenizer.encode(tag, add_special_tokens=False)]
        for tag in (START, END)
    )
    assert len(end) > 1, f"{END} is one token for {profile.model}"
    return start, end


@pytest.fixture(scope="module")
def line(server, tags):
    """The tokens that the model says with no budget."""
    start, end = tags
    tokens = [*start, *WORDS, *end, ANSWER]
    (choice,) = server.chat(PROMPT, max_tokens=len(tokens), logprobs=True)
    assert choice.tokens == tokens, "the model does not copy the prompt's line"
    return tokens


@streamed_and_not
def test_an_end_tag_that_the_model_began_is_not_restarted(server, tags, line, stream):
    # The budget falls at each position of the model's own tag in turn.
    budgets = range(len(WORDS), len(WORDS) + len(tags[1]) + 2)
    said = {}
    for budget in budgets:
        (choice,) = server.chat(
            PROMPT, thinking_token_budget=budget, max_tokens=len(line), logprobs=True, stream=stream
        )
        said[budget] = (choice.tokens, choice.reasoning, choice.text)
    assert said == dict.fromkeys(budgets, (line, REASONING, ANSWER))


@streamed_and_not
@pytest.mark.usefixtures("line")
@pytest.mark.parametrize("budget", range(1, len(WORDS)))
def test_the_whole_end_tag_is_forced_at_the_budget(server, tags, budget, stream):
    start, end = tags
    block = [*start, *WORDS[:budget], *end]
    (choice,) = server.chat(
        PROMPT,
        thinking_token_budget=budget,
        max_tokens=len(block) + 1,
        logprobs=True,
        stream=stream,
    )
    *forced, answer = choice.tokens
    assert forced == block
    assert (choice.reasoning, choice.text) == ("".join(WORDS[:budget]), answer)
    assert answer != end[0]
