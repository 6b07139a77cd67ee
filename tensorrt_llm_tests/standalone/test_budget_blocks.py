"""The budget's state machine on its own. It needs no other file of TensorRT-LLM, and no torch."""

import copy
import os
import random
import re
from types import SimpleNamespace

import pytest

from tensorrt_llm.llmapi.reasoning_budget import ReasoningBudget, get_block_rules

CASES = int(os.environ.get("STREAMFIX_CASES", 300))
WORDS = [
    *("<think>", "</think>", "<", "</", ".</", "▁<", "></", "think", "th", "ink", "/", ">", ">\n"),
    *("k>", "/think>", "</think><think>", "<call>", "▁so", "\n", "t", "h", "i", "n", "k"),
    *("<0xF0>", "<0x9F>", "<0x8C>", "<0xB6>", "<turn>"),
]
# What a parser takes for reasoning.
PATTERNS = {
    "inside": "(.*?)</think>",
    "again": ".*<think>(.*?)</think>",
    "once": ".*?<think>(.*?)</think>",
    "first": r"\s*<think>(.*?)</think>",
    "never": "()",
}


class Vocabulary:
    def decode(self, token_ids, skip_special_tokens):
        skipped = ("<turn>", "<call>") * skip_special_tokens
        return "".join(WORDS[i] for i in token_ids if WORDS[i] not in skipped)

    def convert_tokens_to_string(self, tokens):
        return "".join(tokens)

    def convert_ids_to_tokens(self, token_id):
        return WORDS[token_id]

    def convert_tokens_to_ids(self, tokens):
        return [WORDS.index(token) if token in WORDS else None for token in tokens]


VOCABULARY = Vocabulary()


def ids_of(words):
    return [WORDS.index(word) for word in words]


def start(budget, prompt=(), kind="again"):
    def parse(text):
        match = re.match(PATTERNS[kind], text)
        return SimpleNamespace(reasoning_content=match and match[1])

    parser = SimpleNamespace(parse=parse, tool_section_start="<call>")
    tag_ids = [ids_of(["<think>"]), ids_of(["</", "think", ">"])]
    rules = get_block_rules(parser, parser, "<think>", "</think>")
    state = ReasoningBudget(budget, tag_ids, rules, VOCABULARY)
    state.read_prompt(ids_of(prompt))
    return state


def forced_after(state, words):
    return None if (token_id := state.read(ids_of(words))) is None else WORDS[token_id]


def is_open(words):
    """By reading all of the text."""
    return re.findall("</?think>|<call>", "".join(words))[-1:] == ["<think>"]


def random_words(rng):
    rest, words = rng.choice(["<think>", "</think>", "▁so▁so", "\n"]), []
    while rest:
        words.append(rng.choice([word for word in WORDS if rest.startswith(word)]))
        rest = rest[len(words[-1]) :]
    return [*words, *rng.choices(WORDS[:-5], k=rng.randrange(3))]


def test_state_agrees_with_a_full_reading():
    for seed in range(CASES):
        rng = random.Random(seed)
        words = [word for _ in range(rng.randrange(4)) for word in random_words(rng)]
        # Padding of about a search window puts tags across the window's edge.
        words += ["▁so"] * rng.choice([1, rng.randrange(8, 18), rng.randrange(120, 130)])
        state = start(0, words)
        for word in [word for _ in range(4) for word in random_words(rng)]:
            words.append(word)
            assert bool(forced_after(state, [word])) == is_open(words), seed


@pytest.mark.parametrize(
    ("budget", "words", "expected"),
    [
        (1, ["▁so"], "</"),
        (1, ["</"], None),
        (1, ["</", "▁so"], "</"),
        (1, [".</"], "think"),
        (1, [".</", "th"], "ink"),
        (1, ["▁<"], "/think>"),
        (2, [".</", "th", "ink"], None),
        (1, ["<0xF0>", "<0x9F>", "<0x8C>"], None),
        (1, ["<0xF0>", "<0x9F>", "<0x8C>", "<0xB6>"], "</"),
        (1, ["<0xF0>", "<0xF0>"], "</"),
    ],
)
def test_forced_token(budget, words, expected):
    assert forced_after(start(budget, ["<think>"]), words) == expected


@pytest.mark.parametrize(
    ("prompt", "kind", "expected"),
    [
        (["▁so"], "once", False),
        (["▁so"], "inside", True),
        (["▁<", "think", ">\n", "▁so"], "never", True),
        (["<think>", "▁so", "<turn>"], "once", False),
        (["<think>", "<turn>", *["▁so"] * 200], "once", False),
        (["</think>", "<turn>"], "inside", True),
        (["<think>", "\n", "</think>", "\n"], "inside", False),
    ],
)
def test_prompt_leaves_a_block_open(prompt, kind, expected):
    assert bool(forced_after(start(0, prompt, kind), [])) == expected


@pytest.mark.parametrize(("lead", "expected"), [("\n", "</"), ("▁so", None)])
def test_block_that_may_only_come_first(lead, expected):
    assert forced_after(start(0, kind="first"), [lead, "▁<", "think", ">"]) == expected


def test_copy_goes_its_own_way():
    state = start(2, ["<think>", "▁so"])
    assert forced_after(copy.copy(state), ["▁so"]) == "</"
    assert forced_after(state, []) is None


@pytest.mark.parametrize("kind", PATTERNS)
def test_rules_are_the_parsers(kind):
    for words, kinds in [
        (["▁so"], ["inside"]),
        (["<think>"], ["inside", "again", "once", "first"]),
        (["▁so", "<think>"], ["inside", "again", "once"]),
        (["<think>", "</think>", "<think>"], ["again"]),
    ]:
        assert bool(forced_after(start(0, kind=kind), words)) == (kind in kinds)
