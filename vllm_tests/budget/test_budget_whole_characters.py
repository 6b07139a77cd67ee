"""The thinking budget does not cut a character in two."""

import pytest
from transformers import PreTrainedTokenizer

from ..support.thinking_budget_test_utils import RUNNERS, generate, gpt2, make_config

pytestmark = pytest.mark.parametrize("runner", RUNNERS)


def reply(runner, script, budget, num_drafts=0, **fields):
    config = make_config(gpt2(), reasoning_parser="deepseek_r1", **fields)
    return generate(
        runner, config, gpt2().encode("<think>"), script, budget, num_drafts
    )


@pytest.mark.parametrize("num_drafts", [0, 2])
@pytest.mark.parametrize(
    "text, budget, expected",
    [
        ("a🌶 b c d", 1, "a</think>🌶 b c d"),
        ("a🌶 b c d", 2, "a🌶</think> b c d"),
        ("a🌶🌶", 4, "a🌶</think>🌶"),
        ("𠜎𠜎", 1, "𠜎</think>𠜎"),
        ("é b", 1, "é</think> b"),
    ],
)
def test_block_closes_on_a_whole_character(runner, text, budget, expected, num_drafts):
    ids = reply(runner, gpt2().encode(text), budget, num_drafts)
    assert gpt2().decode(ids) == expected


def test_end_string_with_a_split_character_is_forced_whole(runner):
    ids = reply(runner, gpt2().encode("a b"), 1, reasoning_end_str="🌶</think>")
    assert gpt2().decode(ids) == "a🌶</think> b"


def test_character_that_never_finishes_does_not_lift_the_budget(runner):
    first_byte = gpt2().convert_tokens_to_ids("á")
    ids = reply(runner, [first_byte] * 20, 1)
    assert ids.index(gpt2().convert_tokens_to_ids("</think>")) <= 1 + 16


class TokenizerWithAGap(PreTrainedTokenizer):
    """Like tiktoken's wrappers: a token is bytes, and an unused id raises."""

    pieces = {i: bytes([i]) for i in range(256)} | {260: b"<end>"}
    vocab_size = 261

    def get_vocab(self):
        return {piece: i for i, piece in self.pieces.items()}

    def encode(self, text, **kwargs):
        return list(text.encode())

    def _convert_id_to_token(self, index):
        return self.pieces[index]

    def convert_tokens_to_string(self, tokens):
        return b"".join(tokens).decode(errors="replace")


def test_vocabulary_can_have_unused_ids(runner):
    tags = {"reasoning_start_str": "<", "reasoning_end_str": ">"}
    config = make_config(TokenizerWithAGap(), **tags)
    ids = generate(runner, config, b"<", "éa".encode(), 1)
    assert bytes(ids).decode(errors="replace") == "é>a"
