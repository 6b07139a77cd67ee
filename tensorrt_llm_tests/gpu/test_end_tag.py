"""The thinking budget with an end tag of several tokens, with the overlap scheduler on and off.

Qwen3's own </think> is one token, so the server parses Gemma 4's tags, which Qwen3 spells out. The
prompt repeats one line until the model copies it. That fixes where the model begins the end tag.
"""

import pytest

from tests.shared.client import streamed_and_not
from tests.shared.process import PLAIN_CHAT_TEMPLATE

START, END = "<|channel>", "<channel|>"
WORDS = [" red", " green", " blue", " white"]
REASONING = "".join(WORDS)
ANSWER = " one two three four five six seven eight nine ten"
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
def think(server, tags):
    """The reasoning tokens under a budget, once the reply is seen to hold one clean block."""
    start, end = tags
    block = [*start, *WORDS, *end]
    (free,) = server.chat(PROMPT, max_tokens=len(block), logprobs=True)
    assert free.tokens == block, "with no budget, the model does not copy the prompt's line"

    def think(budget, stream):
        (choice,) = server.chat(
            PROMPT,
            thinking_token_budget=budget,
            max_tokens=len(start) + budget + len(end) + 1,
            logprobs=True,
            stream=stream,
        )
        assert "".join(choice.tokens) == START + choice.reasoning + END + choice.text
        assert END[0] not in choice.reasoning
        assert choice.text and not choice.text.startswith(END[0])
        rest = choice.tokens[len(start) :]
        return rest[: next(i for i, token in enumerate(rest) if END[0] in token)]

    return think


@streamed_and_not
def test_an_end_tag_that_the_model_begins_is_not_restarted(think, tags, stream):
    # The budget falls at each position of the model's own tag in turn.
    for budget in range(len(WORDS), len(WORDS) + len(tags[1]) + 2):
        assert think(budget, stream) == WORDS


@streamed_and_not
@pytest.mark.parametrize("budget", range(len(WORDS)))
def test_the_whole_end_tag_is_forced_at_the_budget(think, budget, stream):
    assert think(budget, stream) == WORDS[:budget]
