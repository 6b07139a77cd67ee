"""A token that ends reasoning for the parser ends it for the budget too."""

import pytest
from transformers import AutoTokenizer, PreTrainedTokenizer

from ..support.thinking_budget_test_utils import RUNNERS, generate, gpt2, make_config

pytestmark = pytest.mark.parametrize("runner", RUNNERS)

CALL = "<tool_call>find red door now</tool_call>"


def reply(runner, prompt, text, budget, parser="qwen3", num_drafts=0):
    config = make_config(gpt2(), reasoning_parser=parser)
    ids = gpt2().encode(prompt), gpt2().encode(text)
    return gpt2().decode(generate(runner, config, *ids, budget, num_drafts))


@pytest.mark.parametrize("num_drafts", [0, 4])
@pytest.mark.parametrize("budget", [4, 6])
def test_tool_call_is_untouched(runner, budget, num_drafts):
    text = f"Look it up{CALL}"
    assert reply(runner, "<think>", text, budget, num_drafts=num_drafts) == text


def test_tool_call_of_a_resumed_request_is_untouched(runner):
    assert reply(runner, "<think>Look<tool_call>find", " red door", 2) == " red door"


@pytest.mark.parametrize("num_drafts", [0, 4])
def test_budget_holds_until_the_call(runner, num_drafts):
    text = reply(runner, f"{CALL}<think>", f"Look it up{CALL}", 3, "qwen3", num_drafts)
    assert text == f"Look it up</think>{CALL}"


def test_tag_is_reasoning_if_the_parser_says_so(runner):
    text = reply(runner, "<think>", "Use<tool_call> here", 2, "deepseek_r1")
    assert text == "Use<tool_call></think> here"


@pytest.mark.parametrize("num_drafts", [0, 4])
@pytest.mark.parametrize("opener", ["<｜DSML｜tool_calls>", " <｜DSML｜tool>."])
def test_call_that_opens_with_several_tokens(runner, opener, num_drafts):
    text, budget = f"{opener} a b c", len(gpt2().encode(opener))
    assert reply(runner, "<think>", text, budget, "deepseek_v4", num_drafts) == text


@pytest.mark.parametrize("text", ["</｜DSML｜tool_calls>", "<｜DSML｜tool_calls"])
def test_part_of_an_opener_is_reasoning(runner, text):
    assert reply(runner, f"<think>{text}", " a", 2, "deepseek_v4") == "</think> a"


def test_call_ends_the_budget_of_the_block_before_it(runner):
    assert reply(runner, "</think><think><tool_call>", " a b", 1) == " a b"


def test_opener_is_one_token_and_the_end_tag_is_not(runner):
    tokenizer = AutoTokenizer.from_pretrained("openai-community/gpt2")
    tokenizer.add_tokens(["<tool_call>"])
    config = make_config(tokenizer, reasoning_parser="qwen3")
    prompt, script = map(tokenizer.encode, ["<think>", "Look<tool_call> a b"])
    assert generate(runner, config, prompt, script, 2) == script


class BytesTokenizer(PreTrainedTokenizer):
    """Like tiktoken's wrappers: a token is bytes, unless it is special."""

    pieces = {i: bytes([i]) for i in range(256)} | {256: "<end>"}
    vocab_size = 257

    def get_vocab(self):
        return {piece: i for i, piece in self.pieces.items()}

    def encode(self, text, **kwargs):
        return list(text.encode())

    def _convert_id_to_token(self, index):
        return self.pieces[index]

    def convert_tokens_to_string(self, tokens):
        return b"".join(tokens).decode(errors="replace")


def test_tokens_can_be_bytes(runner):
    config = make_config(BytesTokenizer(), reasoning_parser="qwen3")
    assert bytes(generate(runner, config, b"<think><tool_call>", b"ab", 1)) == b"ab"
