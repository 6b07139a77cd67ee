"""Seeded chat requests, and the replies that their choices generate."""

import random
import re
from copy import copy
from dataclasses import dataclass, replace
from itertools import accumulate
from os.path import commonprefix

from vllm.utils.mistral import is_mistral_tokenizer

from .chat_setups import MISTRAL_V3, NAMED, REQUIRED, SETUPS, Arguments, Setup
from .chat_test_utils import Chat
from .mistral_tokenizers import sentencepiece

SENTENCEPIECE = Setup(None, "mistral", MISTRAL_V3, tokenizer=sentencepiece)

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
    "name": {"type": "string"},
    "x": {"type": "number"},
    "map": {"type": "object", "properties": {"n": {"type": "integer"}}},
}
STYLES = [
    {},
    {"separators": (",", ":")},
    {"separators": (" ,  ", " : "), "ensure_ascii": True},
    {"indent": 1},
    {"ensure_ascii": True},
]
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
    chat: Chat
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
        "name": "Bo",
        "x": rng.choice([1.5, -0.25]),
        "map": {"n": 1, "arguments": rng.choice([{}, "v", ["a", "b"]])},
    }
    keys = rng.sample(list(values), rng.randint(0, 2))
    chosen = Arguments({key: values[key] for key in keys})
    chosen.style, chosen.name_last = rng.choice(STYLES), rng.random() < 0.2
    return chosen


def spoil(rng, text, tags):
    """`text` with one slip of the pen after the first call's name, and outside tags."""
    start = re.search("now|get_time|$", text).end()
    blanked = text
    for tag in tags:
        blanked = blanked.replace(tag, "\0" * len(tag))
    places = [i for i in range(start, len(text)) if blanked[i] != "\0"]
    if not places:
        return text
    i = rng.choice(places)
    return text[:i] + rng.choice(["", "", "x", '"', "}", "\n"]) + text[i + 1 :]


def encode(tokenizer, text):
    """The ids of `text`, with a lone byte of GPT-2's for each U+FFFD."""
    if is_mistral_tokenizer(tokenizer):
        # A text begins with a space of its own, which the first one here must not.
        model, (first, *rest) = tokenizer.tokenizer, text.split("[TOOL_CALLS]")
        ids = model.encode("\n" + first, bos=False, eos=False)[2:]
        for piece in rest:
            ids.append(model.get_special_token("[TOOL_CALLS]"))
            ids += model.encode(piece, bos=False, eos=False)
        return ids
    ids = []
    for i, piece in enumerate(text.split("\ufffd")):
        ids += [LONE_BYTE] * bool(i) + tokenizer.encode(piece)
    return ids


def decode(tokenizer, ids):
    if not is_mistral_tokenizer(tokenizer):
        return tokenizer.decode(ids)
    data = b"".join(
        bytes.fromhex(piece[3:5])
        if re.fullmatch("<0x..>", piece)
        else piece.replace("▁", " ").encode()
        for piece in tokenizer.convert_ids_to_tokens(ids)
    )
    # As in Mistral's own decoding, what follows a special token is a new text.
    data = data.replace(b"[TOOL_CALLS] ", b"[TOOL_CALLS]")
    return re.sub("[\udc80-\udcff]", "\ufffd", data.decode(errors="surrogateescape"))


def make_reasoning(rng, setup, prompt):
    opening = "" if prompt == "open" else setup.opening or setup.think[0]
    parts = [("tag", opening), ("reasoning", words(rng))]
    if rng.random() < 0.05:
        parts += [("stray", setup.think[0]), ("reasoning", words(rng, 2))]
    parts += [("tag", setup.think[1])]
    if prompt == "off" or (prompt == "closed" and rng.random() < 0.7):
        return []
    if prompt == "open" and setup.opening == "[THINK]":
        # Mistral's prompts never open the reasoning, so its parser does not look.
        return [("stray", ""), *parts]
    if rng.random() < 0.15:
        # The model skips its reasoning, never closes it, or leaves out the opening.
        unlabelled = ("stray", opening.removeprefix(setup.think[0]))
        choices = [], parts[:-1], parts[1:], [unlabelled, *parts[1:]]
        return [("stray", ""), *rng.choice(choices)]
    return parts


def mark_labels(parts):
    """To gemma4, "thought" is a tag where it may be the label of a channel."""
    before = ""
    for kind, text in parts:
        if text.startswith("thought") and (not before or before.endswith("<|channel>")):
            yield "stray", "thought"
            before, text = "thought", text.removeprefix("thought")
        yield kind, text
        before += text


def as_decoded(parts, text):
    """`parts`, with a U+FFFD for each byte if `text` ends so inside a character."""
    at = len(commonprefix([text, "".join(part for _, part in parts)]))
    rest = text[at:]
    for kind, part in parts:
        is_cut = len(rest) > 1 and 0 <= at < len(part)
        yield kind, part[:at] + rest + part[at + 1 :] if is_cut else part
        at -= len(part)


def make_reply(rng, setup, prompt, tool_choice):
    parts = make_reasoning(rng, setup, prompt) if setup.reasoning_parser else []
    calls, form = [], setup.calls
    forced = tool_choice not in ("auto", "none")
    if forced or (form and rng.random() < 0.6):
        names = rng.choices(["now", "get_time"], k=rng.choice([1, 1, 2]))
        if forced and tool_choice != "required":
            names = ["now"]
        calls = [(name, arguments(rng)) for name in names]
        if (
            forced
            and setup.chat.server.parser_cls.tool_parser_cls.supports_required_and_named
        ):
            form = REQUIRED if tool_choice == "required" else NAMED
        elif form.between in ("", "\n") and not form.ends_turn:
            form = replace(form, between=rng.choice(["", "\n"]))
        elif "<|python_tag|>" in form.tags and rng.random() < 0.3:
            form = replace(form, start="<|python_tag|>", follows_text=True)
    if not calls or (form.follows_text and not forced):
        parts.append(("content", words(rng)))
        if calls and form.start == "<|python_tag|>" and parts[-1][1].startswith("{"):
            # To llama3_json, a leading brace begins the calls as well.
            parts.append(("stray", ""))
        if setup.reasoning_parser and rng.random() < 0.1:
            parts += [("stray", rng.choice(setup.think)), ("content", words(rng, 2))]
    if calls and rng.random() < 0.1:
        parts.append(("malformed", spoil(rng, form.write(calls), setup.tags)))
    elif len(calls) > 1 and not (form.start or form.ends_turn) and form.follows_text:
        between = "content", rng.choice(["", form.between, form.between, " And"])
        first, second = (("calls", form.write([call])) for call in calls)
        parts += [first, between, second]
    elif calls:
        parts.append(("calls", form.write(calls)))
    if calls and not forced and rng.random() < 0.2:
        kind = "dropped" if form.ends_turn else "content"
        parts.append((kind, rng.choice(["\n", " Done.", "\nSee <"])))

    if setup.reasoning_parser == "gemma4":
        parts = list(mark_labels(parts))
    tokenizer = setup.chat.tokenizer
    ids = encode(tokenizer, "".join(text for _, text in parts))
    if ids and rng.random() < 0.2:
        ids = ids[: rng.randint(1, len(ids))]
        text = decode(tokenizer, ids)
        return Reply(list(as_decoded(parts, text)), calls, ids, text)
    return Reply(parts, calls, [*ids, tokenizer.eos_token_id], decode(tokenizer, ids))


def make_case(seed, setup=None):
    rng = random.Random(seed)
    setup = setup or list(SETUPS.values())[seed % len(SETUPS)]
    chat, prompt = copy(setup.chat), "plain" if setup.opening else "open"
    if setup.reasoning_parser and rng.random() < 0.2:
        prompt = rng.choice(["open", "closed", "closed"])
        if prompt == "closed" and rng.random() < 0.4:
            chat, prompt = copy(setup.unthinking.chat), "off"
        text = (
            (setup.opening or setup.think[0])
            + "So."
            + setup.think[1] * (prompt != "open")
        )
        chat.prompt = chat.encode("Hi\n" + text)[:-1]

    fields = {"tools": TOOLS} if setup.calls else {}
    fields["include_stop_str_in_output"] = rng.random() < 0.15
    fields["include_reasoning"] = rng.random() < 0.95
    if setup.calls:
        named = {"type": "function", "function": {"name": "now"}}
        choices = "auto", "none", "required", named
        fields["tool_choice"] = rng.choices(choices, [15, 1, 1, 1])[0]
        fields["parallel_tool_calls"] = rng.random() < 0.9

    replies = [
        make_reply(rng, setup, prompt, fields.get("tool_choice", "none"))
        for _ in range(rng.choice([1, 1, 1, 1, 2]))
    ]
    stop = rng.sample(UNMET, rng.choice([0, 1, 1, 2]))
    if (text := replies[0].text) and rng.random() < 0.3:
        start = rng.randrange(len(text))
        stop.append(rng.choice([text[start : start + rng.randint(1, 9)], *setup.tags]))
    pace = {
        "step": rng.choice([1, 1, 2, 3, 5, 100]),
        "merge": rng.choice([1, 1, 1, 2, 4]),
        "interval": rng.choice([1, 1, 1, 3, 10]),
    }
    return Case(chat, replies, fields, pace, stop)
