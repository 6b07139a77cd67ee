"""Seeded chat requests, and the replies that their choices generate."""

import random
from dataclasses import dataclass
from itertools import accumulate

from .chat_setups import END_OF_TURN, SETUPS, Setup

# GPT-2's token for the byte 0xE1, which begins a character.
LONE_BYTE = 157
WORDS = [
    *["Hm.", "Yes", " so", " it is", " 42", " ", "\n", "\n\n", "é", " 🌶", "漢字"],
    *["<", " <", "</", "<t", "<｜", "<|", ">", "[", "]", "{", "}", '"', "'", "\\", ";"],
    *["thought", "call:", "```", "#", "<b>", "[link](url)", "[1, 2]", "(a)", "\ufffd"],
    *['{"a": 1}', '{"name": "Bo", "age": 3}'],
]
VALUES = ["a", "b c", "é 🌶", 'say "hi"', "x\ny", "it's", "{", "}]", "a < b", "`", "\\"]
UNMET = ["###", "</answer>", "\nUser:", "Yes!", "</think>!", "<" + "long " * 12, "§"]
PROPERTIES = {
    "s": {"type": "string"},
    "t": {"type": "string"},
    "n": {"type": "integer"},
    "flag": {"type": "boolean"},
    "list": {"type": "array", "items": {"type": "integer"}},
}
TOOLS = [
    {
        "type": "function",
        "function": {"name": name, "parameters": {"properties": PROPERTIES}},
    }
    for name in ("now", "get_time")
]


@dataclass
class Reply:
    """`parts` are the text in order, each with what it is to the client."""

    parts: list[tuple[str, str]]
    calls: list[tuple[str, dict]]
    ids: list[int]
    # The text of `ids`, which `max_tokens` may have cut short.
    text: str

    def upto(self, end):
        """The kind and the text of each part before `end`, and whether it is whole."""
        starts = accumulate((len(text) for _, text in self.parts), initial=0)
        return [
            (kind, self.text[start:end][: len(text)], start + len(text) <= end)
            for (kind, text), start in zip(self.parts, starts, strict=False)
            if start < end or (start == 0 and not text)
        ]


@dataclass
class Case:
    setup: Setup
    replies: list[Reply]
    fields: dict
    pace: dict
    stop: list[str]


def words(rng, most=4):
    return "".join(rng.choices(WORDS, k=rng.randint(0, most)))


def arguments(rng):
    values = {
        "s": "".join(rng.choices(VALUES, k=rng.randint(0, 3))),
        "t": rng.choice(VALUES),
        "n": rng.randint(-5, 500),
        "flag": rng.random() < 0.5,
        "list": [1, 20][: rng.randint(0, 2)],
    }
    return {key: values[key] for key in rng.sample(list(values), rng.randint(0, 2))}


def make_reply(rng, setup):
    parts, calls = [], []
    if setup.reasoning_parser:
        parts += [("tag", setup.opening), ("reasoning", words(rng))]
        if rng.random() < 0.05:
            parts += [("stray", setup.think[0]), ("reasoning", words(rng, 2))]
        parts += [("tag", setup.think[1])]
        if rng.random() < 0.1:
            # The model skips its reasoning, or never closes it.
            parts = [("stray", ""), *rng.choice([[], parts[:-1]])]
    if setup.calls and rng.random() < 0.6:
        names = rng.choices(["now", "get_time"], k=rng.choice([1, 1, 2]))
        calls = [(name, arguments(rng)) for name in names]
    if not calls or setup.calls.follows_text:
        parts.append(("content", words(rng)))
        if setup.reasoning_parser and ("stray", "") not in parts and rng.random() < 0.1:
            parts += [("stray", rng.choice(setup.think)), ("content", words(rng, 2))]
    if calls:
        parts.append(("calls", setup.calls.write(calls)))
        if rng.random() < 0.2:
            kind = "surplus" if setup.calls.ends_turn else "content"
            parts.append((kind, rng.choice(["\n", " Done.", "\nSee <"])))

    tokenizer = setup.chat.tokenizer
    ids = []
    for i, piece in enumerate("".join(text for _, text in parts).split("\ufffd")):
        ids += [LONE_BYTE] * bool(i) + tokenizer.encode(piece)
    if ids and rng.random() < 0.2:
        ids = ids[: rng.randint(1, len(ids))]
        return Reply(parts, calls, ids, tokenizer.decode(ids))
    return Reply(parts, calls, [*ids, tokenizer.eos_token_id], tokenizer.decode(ids))


def ends_before_the_end_token(stop, reply):
    return stop in reply.text or stop not in reply.text + END_OF_TURN


def make_case(seed):
    rng = random.Random(seed)
    setup = list(SETUPS.values())[seed % len(SETUPS)]
    replies = [make_reply(rng, setup) for _ in range(rng.choice([1, 1, 1, 1, 2]))]
    stop = rng.sample(UNMET, rng.choice([0, 1, 1, 2]))
    if (text := replies[0].text) and rng.random() < 0.3:
        start = rng.randrange(len(text))
        stop.append(rng.choice([text[start : start + rng.randint(1, 9)], *setup.tags]))
    # `include_stop_str_in_output` may show the end token, which is not in `text`.
    stop = [s for s in stop if all(ends_before_the_end_token(s, r) for r in replies)]
    fields = {"tools": TOOLS} if setup.calls else {}
    fields["include_stop_str_in_output"] = rng.random() < 0.15
    fields["include_reasoning"] = rng.random() < 0.95
    if setup.calls:
        fields["parallel_tool_calls"] = rng.random() < 0.9
        fields["tool_choice"] = rng.choices(["auto", "none"], [15, 1])[0]
    pace = {
        "step": rng.choice([1, 1, 2, 3, 5, 100]),
        "merge": rng.choice([1, 1, 1, 2, 4]),
        "interval": rng.choice([1, 1, 1, 3, 10]),
    }
    return Case(setup, replies, fields, pace, stop)
