"""The block tracking on its own. It needs no other file of TensorRT-LLM, and no torch."""

import copy
import os
import pickle
import random
import re

import pytest

from tensorrt_llm.llmapi.reasoning_blocks import BlockTracker, ReasoningTags

CASES = int(os.environ.get("STREAMFIX_CASES", 300))
WORDS = [
    *(b"<think>", b"</think>", b"<", b"</", b".</", b" <", b"></", b"think", b"th", b"ink", b"/"),
    *(b">", b">\n", b"k>", b"/think>", b"</think><think>", b"<call>", b" so", b"\n", b"t", b"h"),
    *(b"i", b"n", b"k", b"\xf0", b" \xf0\x9f", b"\xb6\xe0\xb9", b"\x9f", "é".encode()),
]
TAGS = ReasoningTags.from_tokens(enumerate(WORDS), "<think>", "</think>", [3, 7, 11], ["<call>"])


def ids_of(*words):
    return [WORDS.index(word) for word in words]


def words_of(ids):
    return {WORDS[i] for i in ids}


def open_block(ids):
    """Where the open block's content begins, by reading all of the text."""
    owners = [position for position, i in enumerate(ids, 1) for _ in WORDS[i]]
    opened = None
    for tag in re.finditer(b"</?think>|<call>", b"".join(WORDS[i] for i in ids)):
        opened = (opened or owners[tag.end() - 1]) if tag[0] == b"<think>" else None
    return opened


def random_tokens(rng):
    rest, ids = rng.choice([b"<think>", b"</think>", b" so so", b"\n"]), []
    while rest:
        ids.append(rng.choice([i for i, word in enumerate(WORDS) if rest.startswith(word)]))
        rest = rest[len(WORDS[ids[-1]]) :]
    return [*ids, *rng.choices(range(len(WORDS)), k=rng.randrange(3))]


def test_tracker_agrees_with_a_full_reading():
    for seed in range(CASES):
        rng = random.Random(seed)
        prompt = [i for _ in range(rng.randrange(4)) for i in random_tokens(rng)]
        # Padding of about a search window puts tags across the window's edge.
        prompt += ids_of(b" so") * rng.choice([1, 1, 1, rng.randrange(1012, 1027)])
        tracker, width, beams = BlockTracker(TAGS), rng.choice([1, 4]), [(prompt, [])]
        for _ in range(12):
            views = [ids for ids, _ in beams]
            assert tracker.update(views) == list(map(open_block, views)), seed
            growth, parents, beams = rng.choice([0, 1, 1, 1, 5]), rng.choices(beams, k=width), []
            for ids, todo in parents:
                while len(todo) < growth:
                    todo = todo + random_tokens(rng)
                beams.append((ids + todo[:growth], todo[growth:]))


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([b" so"], (0, 0)),
        ([b" so", b"</"], (2, 1)),
        ([b".</", b"th", b"ink"], (7, 2)),
        ([b"<", b"think", b"></"], (2, 0)),
        ([b"</", b" so"], (0, 0)),
    ],
)
def test_partial_end(words, expected):
    assert TAGS.partial_end(ids_of(*words)) == expected


@pytest.mark.parametrize("matched", range(len("</think>")))
def test_end_tag_resumes_anywhere(matched):
    text = b"</think>"[:matched]
    while matched < len("</think>"):
        token_id, matched = TAGS.next_end_token(matched)
        text += WORDS[token_id]
    assert text == b"</think>"


def test_forcing_prefers_the_tokenizers_own_split():
    assert [WORDS[TAGS.next_end_token(n)[0]] for n in (0, 2, 7)] == [b"</", b"think", b">"]


def test_continuing_tokens():
    assert words_of(TAGS.continuing_ids(7)) == {b">", b">\n", b"></"}


def test_tokens_that_leave_a_character_unfinished():
    assert [words_of(TAGS.unsafe_ids(left, stale=False)) for left in (4, 3, 2, 1)] == [
        set(),
        {b"\xf0"},
        {b"\xf0", b" \xf0\x9f"},
        {b"\xf0", b" \xf0\x9f", b"\xb6\xe0\xb9"},
    ]


def test_tokens_that_a_stale_view_could_hide():
    assert not TAGS.unsafe_ids(TAGS.reach + 1, stale=True)
    assert words_of(TAGS.unsafe_ids(8, stale=True)) == {b"<", b" <"}
    assert b"</think>" not in words_of(TAGS.unsafe_ids(2, stale=True))
    safe = set(WORDS) - words_of(TAGS.unsafe_ids(1, stale=True))
    assert safe == {b"<think>", b" so", b"\n", b"\x9f", "é".encode()}


@pytest.mark.parametrize(
    ("words", "any_parser", "reasoning_parser"),
    [
        ([b" so"], False, False),
        ([b" <", b"think", b">\n", b"\n"], True, True),
        ([b"<think>", b" so"], False, True),
        ([b"<think>", b"\n", b"</think>", b"\n"], False, False),
    ],
)
def test_prompt_opens_block(words, any_parser, reasoning_parser):
    assert TAGS.opens_block(ids_of(*words), starts_in_reasoning=False) == any_parser
    assert TAGS.opens_block(ids_of(*words), starts_in_reasoning=True) == reasoning_parser


def test_vocabulary_that_cannot_spell_the_end_tag():
    assert ReasoningTags.from_tokens(enumerate([b"think", b">"]), "<think>", "</think>", []) is None


def test_tags_from_ids_may_share_ids():
    tracker = BlockTracker(ReasoningTags.from_ids([9, 1, 8], [9, 2, 8]))
    assert tracker.update([[9, 1, 8, 9, 8], [9, 1, 8, 9, 2]]) == [3, 3]
    assert tracker.update([[9, 1, 8, 9, 2, 8], [9, 1, 8, 9, 8, 8]]) == [None, 3]


def test_copies_are_shared():
    packed = pickle.dumps(TAGS)
    assert pickle.loads(packed) is pickle.loads(packed) is copy.deepcopy(TAGS)
