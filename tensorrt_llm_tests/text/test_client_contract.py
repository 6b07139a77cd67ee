"""What a client of the chat and completions handlers receives is what the tokens say."""

import codecs
import functools
import gc
import json
import re

import pytest
from openai_test_utils import CHAT, COMPLETION, byte_level_tokenizer, encode, receive

from tensorrt_llm.llmapi.reasoning_parser import ReasoningParserFactory
from tests.shared.oracle import Oracle, cut_at_stop

from ..support.reasoning_formats import FORMATS, TAGS
from ..support.text_cases import seeded_cases
from ..support.text_tokenizers import byte_fallback, byte_level, metaspace

WORDS = [
    "Hm.",
    " ok",
    "a",
    " ",
    "\n",
    "\n\n",
    "<",
    " <",
    "</",
    ">",
    "END",
    " é",
    "你好",
    "🌶",
    '"\\',
]
UNMET_STOPS = ["###", "</answer>", "<tool_response>", "\nUser:", " okay!", "ink>!", ">>>!"]
STEPS = [1, 1, 1, 2, 3, 8, 30]


@functools.cache
def with_tags():
    """Has each tag as a token, and can also spell it."""
    return byte_level_tokenizer(*TAGS, *WORDS, *deepseek_calls([("find", "{}")]))


@functools.lru_cache(4096)
def ids_of(tokenizer, text):
    return encode(tokenizer, text)


@functools.cache
def oracle_of(tokenizer):
    return Oracle.from_backend(tokenizer.tokenizer.backend_tokenizer)


def random_ids(rng, tokenizer, parts):
    """Tokens for `parts`, split or merged at random."""
    text = "".join(parts)
    if rng.random() < 0.3:
        cuts = sorted(rng.choices(range(len(text) + 1), k=3))
        parts = [text[i:j] for i, j in zip([0, *cuts], [*cuts, None], strict=True)]
    ids = [i for part in parts for i in ids_of(tokenizer, part)]
    return [*ids, tokenizer.eos_token_id] if not ids or rng.random() < 0.5 else ids


def both_ways(rng, body, tokenizer, candidates, **options):
    """Each choice, streamed and unstreamed."""
    body = body | {"n": len(candidates)}
    options["stream_interval"] = rng.choice(STEPS)
    replies = [
        receive(body | {"stream": s}, tokenizer, *candidates, **options) for s in (True, False)
    ]
    return zip(candidates, *replies, strict=True)


def check_logprobs(logprobs, ids, oracle, body, text, stop):
    """`text` is what the tokens say, up to `stop`."""
    content = logprobs.get("content", [])
    values = logprobs.get("token_logprobs") or [entry["logprob"] for entry in content]
    reported = [round(-8 * value) for value in values]
    assert reported == (ids if stop is None else ids[: len(reported)])
    skip = body["skip_special_tokens"]
    # A token may straddle the start of the stop. None comes after its end.
    said = oracle.text(reported, skip)
    assert said.startswith(text) or (stop and text.startswith(said))
    assert not (stop and stop in oracle.text(reported[:-1], skip))

    pieces = [oracle.join([i], skip) for i in reported]
    if oracle.metaspace and any(pieces):
        first = next(k for k, piece in enumerate(pieces) if piece)
        pieces[first] = pieces[first].removeprefix(b" ")
    if "messages" in body:
        assert [bytes(entry["bytes"]) for entry in content] == pieces
        tokens = [entry["token"] for entry in content]
    else:
        tokens, echoed = logprobs.get("tokens", []), len(body["prompt"]) * body["echo"]
        starts = [start_of(b"".join(pieces[:k]), piece, oracle) for k, piece in enumerate(pieces)]
        assert logprobs.get("text_offset", []) == [echoed + start for start in starts]
    for token, piece in zip(tokens, pieces, strict=True):
        assert not piece or token == piece.decode(errors="replace")


def start_of(before, piece, oracle):
    """How many characters come before the one that the first byte of `piece` is in."""
    errors = "surrogateescape" if oracle.metaspace else "replace"
    decoder = codecs.getincrementaldecoder("utf-8")(errors)
    whole = len(decoder.decode(before + piece[:1]))
    return whole - 1 if piece and not decoder.getstate()[0] else whole


def random_options(rng, parts):
    stops = rng.sample(UNMET_STOPS, rng.choice([0, 1, 2]))
    if parts and rng.random() < 0.4:
        text = "".join(parts)
        start = rng.randrange(len(text))
        stops.append(text[start : start + rng.randint(1, 6)])
    return {
        "stop": stops,
        "include_stop_str_in_output": rng.random() < 0.25,
        "skip_special_tokens": rng.random() < 0.8,
        "logprobs": rng.random() < 0.7,
    }


def expected_text(ids, oracle, body):
    text = oracle.text(ids, body["skip_special_tokens"])
    return cut_at_stop(text, body["stop"], body["include_stop_str_in_output"])


def opening_stop(ids, tokenizer, body):
    """A stop string whose own ids open the output, and those ids; the shortest of them.

    They say its first space, although a metaspace tokenizer drops that at the start of a text.
    """
    words = [(stop, ids_of(tokenizer, stop)) for stop in body["stop"]]
    found = [(stop, word) for stop, word in words if ids[: len(word)] == word]
    return min(found, key=lambda pair: len(pair[1]), default=(None, ids))


def check_text(rng):
    tokenizer = rng.choice([byte_level, byte_fallback, metaspace])()
    words = [w for w in WORDS if tokenizer is not metaspace() or "é" not in w]
    parts = [rng.choices(words, k=rng.randint(0, 6)) for _ in range(rng.choice([1, 1, 2, 3]))]
    candidates = [random_ids(rng, tokenizer, some) for some in parts]
    for ids in candidates:
        if len(ids) > 2 and rng.random() < 0.3:  # This can leave part of a character.
            del ids[rng.randrange(len(ids) - 1)]
    body = rng.choice([CHAT, COMPLETION | {"echo": False}, COMPLETION | {"echo": True}])
    body = body | random_options(rng, parts[0])
    oracle = oracle_of(tokenizer)
    for ids, streamed, whole in both_ways(rng, body, tokenizer, candidates):
        opening, written = opening_stop(ids, tokenizer, body)
        text, stop = expected_text(written, oracle, body)
        if opening and not stop:
            text, stop = text * body["include_stop_str_in_output"], opening
        assert streamed == whole
        assert whole.text == (body["prompt"] if body.get("echo") else "") + text
        ended = stop or ids[-1] == tokenizer.eos_token_id
        assert whole.finish_reason == ("stop" if ended else "length")
        if body["logprobs"]:
            check_logprobs(whole.logprobs, ids, oracle, body, text, stop)


def check_reasoning(rng, name, messy=True):
    form = rng.choice(FORMATS[name])
    parts = []
    for _ in range(rng.choice([1, 1, 2])):
        words = WORDS + form.tags * rng.choice([0, 2 * messy])
        before, thought, answer = (rng.choices(words, k=rng.randint(0, k)) for k in (1, 4, 4))
        some = [
            *before * (messy and rng.random() < 0.3),
            *form.opening,
            *thought,
            *form.closing,
            *answer,
        ]
        parts.append(some if rng.random() < 0.8 else some[: rng.randint(0, len(some))])
    tokenizer = with_tags()
    candidates = [random_ids(rng, tokenizer, some) for some in parts]
    body = CHAT | random_options(rng, parts[0]) | {"chat_template_kwargs": form.kwargs}
    oracle = oracle_of(tokenizer)
    for ids, streamed, whole in both_ways(rng, body, tokenizer, candidates, reasoning_parser=name):
        text, stop = expected_text(ids, oracle, body)
        if form.opening and re.match(rf"\s+{re.escape(form.opening[0])}", text):
            streamed.text, whole.text = streamed.text.lstrip(), whole.text.lstrip()
        if form.forces_content and not form.answers(text):
            # The stream has also had the whitespace beside the tags.
            assert streamed.text.removesuffix(whole.text).strip() == ""
            streamed.text = streamed.text[len(streamed.text) - len(whole.text) :]
        assert streamed == whole
        if (split := form.split(text)) is not None:
            assert (whole.reasoning, whole.text.lstrip()) == (split[0], split[1].lstrip())
        if body["logprobs"]:
            check_logprobs(whole.logprobs, ids, oracle, body, text, stop)


def qwen3_calls(calls):
    parts = []
    for name, arguments in calls:
        parts += ["<tool_call>", "\n", f'{{"name": "{name}"', ', "arguments": ', arguments, "}"]
        parts += ["\n", "</tool_call>", "\n"]
    return parts[:-1]


def deepseek_calls(calls):
    parts = []
    for name, arguments in calls:
        parts += ["<｜tool▁call▁begin｜>", name, "<｜tool▁sep｜>", arguments, "<｜tool▁call▁end｜>"]
    return ["<｜tool▁calls▁begin｜>", *parts, "<｜tool▁calls▁end｜>"]


TOOL_FORMATS = {"qwen3": qwen3_calls, "deepseek_v31": deepseek_calls}
TOOLS = [{"type": "function", "function": {"name": name}} for name in ("find", "open")]
TOOL_WORDS = [*WORDS, "[1]", "[x", "{", "</t", "<tool", "<b>", "find", "{}"]


def random_arguments(rng):
    values = [*TOOL_WORDS, "<tool_call>", "</tool_call>", "}", 12, 1.5e20, None, [], {"a": ["]"]}]
    arguments = {key: rng.choice(values) for key in rng.choice(["", "x", "xy"])}
    style = rng.choice([{}, {}, {"separators": (",", ":")}, {"indent": 1}])
    return json.dumps(arguments, ensure_ascii=rng.random() < 0.2, **style)


def random_sections(rng, spell):
    """Text, and lists of calls, in turns."""
    end_tag = spell([("find", "{}")])[-1]
    sections = [rng.choices([*TOOL_WORDS, end_tag], k=rng.randint(0, 4))]
    for count in rng.choices([1, 1, 2], k=rng.randint(0, 2)):
        sections.append(
            [(rng.choice(["find", "open"]), random_arguments(rng)) for _ in range(count)]
        )
        sections.append(rng.choices(TOOL_WORDS, k=rng.randint(0, 3)))
    return sections


def begun_calls(section, spell, text):
    """The calls whose names `text` has, each with as much of its arguments as `text` has."""
    calls = []
    for count, (name, arguments) in enumerate(section):
        parts = spell([*section[:count], (name, None)])
        start = len("".join(parts[: parts.index(None)]))
        named = start - len(', "arguments": ') * (spell is qwen3_calls)
        if len(text) >= named:
            calls.append((name, text[start : start + len(arguments)]))
    return calls


def before_the_end(sections, spell, text):
    """The texts and calls in `text`, and whether it ends among calls."""
    texts, calls = [], []
    for index, section in enumerate(sections):
        written = "".join(spell(section) if index % 2 else section)
        if index % 2 == 0:
            texts.append(text[: len(written)])
        elif text.startswith(written):
            calls += section
        elif len(text) <= len(spell(section)[0]) - (spell is deepseek_calls):
            texts.append(text)  # No call has begun.
            break
        else:
            rest = text.rpartition("\n</tool_call>\n")[2]
            if "<tool_call>".startswith(rest):  # The next qwen3 call has not begun.
                texts.append(rest)
            return texts, calls + begun_calls(section, spell, text), True
        text = text[len(written) :]
    return texts, calls, False


def check_tools(rng):
    parser, spell = rng.choice(list(TOOL_FORMATS.items()))
    thinks, thought = rng.choice(
        [(None, []), ("deepseek-r1", ["Hm.", "</think>"]), ("qwen3", ["<think>", "a", "</think>"])]
    )
    outputs = [random_sections(rng, spell) for _ in range(rng.choice([1, 1, 2]))]
    parts = [
        [*thought, *(p for k, some in enumerate(out) for p in (spell(some) if k % 2 else some))]
        for out in outputs
    ]
    candidates = [random_ids(rng, with_tags(), some) for some in parts]
    body = CHAT | random_options(rng, parts[0]) | {"tools": TOOLS, "skip_special_tokens": True}
    options = {"tool_parser": parser, "reasoning_parser": thinks}
    replies = both_ways(rng, body, with_tags(), candidates, **options)
    for sections, (ids, streamed, whole) in zip(outputs, replies, strict=True):
        text, _ = expected_text(ids, oracle_of(with_tags()), body)
        assert (streamed.reasoning, streamed.logprobs) == (whole.reasoning, whole.logprobs)
        if not text.startswith("".join(thought)):
            assert streamed == whole
            continue
        texts, calls, cut_off = before_the_end(sections, spell, text[len("".join(thought)) :])
        assert (streamed.calls, streamed.finish_reason) == (whole.calls, whole.finish_reason)
        got = [(call["name"], call["arguments"]) for call in whole.calls]
        # Whitespace before the place of a tag may be stripped.
        assert got == calls or (cut_off and got == [(n, a.rstrip()) for n, a in calls])
        for choice in streamed, whole:
            if calls or cut_off:  # Whitespace around the tags may differ.
                around = r"\s*".join(["", *(re.escape(some.strip()) for some in texts), ""])
                assert re.fullmatch(around, choice.text)
            else:
                assert choice.text == "".join(texts)


def check_named_tool(rng):
    thinks, thought = rng.choice([(None, []), ("deepseek-r1", ["Hm.", "</think>"])])
    values = [random_arguments(rng) for _ in range(rng.choice([1, 2]))]
    parts = [[*thought, value, *rng.choices(TOOL_WORDS, k=2)] for value in values]
    candidates = [random_ids(rng, with_tags(), some) for some in parts]
    body = CHAT | random_options(rng, parts[0]) | {"tools": TOOLS, "tool_choice": TOOLS[0]}
    options = {"tool_parser": rng.choice(list(TOOL_FORMATS)), "reasoning_parser": thinks}
    replies = both_ways(rng, body, with_tags(), candidates, **options)
    for value, (ids, streamed, whole) in zip(values, replies, strict=True):
        text, _ = expected_text(ids, oracle_of(with_tags()), body)
        assert streamed == whole
        if arguments := text[len("".join(thought)) :][: len(value)]:
            assert whole.calls == [{"name": "find", "arguments": arguments}]
            assert whole.reasoning == "".join(thought[:1])


def run(check, cases):
    gc.freeze()  # Otherwise each full collection walks all that importing torch made.
    for seed, rng in cases:
        try:
            check(rng)
        except AssertionError as error:
            raise AssertionError(f"seed {seed}") from error


def test_text_and_logprobs():
    run(check_text, seeded_cases(300))


def test_reasoning():
    names = sorted(FORMATS.keys() - {"musespark"})
    run(lambda rng: check_reasoning(rng, rng.choice(names)), seeded_cases(800))


def need_musespark():
    if "musespark" not in ReasoningParserFactory.keys():  # noqa: SIM118
        pytest.skip("DID NOT RUN: this source lacks llmapi/reasoning/musespark.py")


def test_musespark_with_well_formed_messages():
    need_musespark()
    run(lambda rng: check_reasoning(rng, "musespark", messy=False), seeded_cases(100))


@pytest.mark.xfail(
    raises=AssertionError,
    strict=True,
    reason="its modes differ if text precedes a header, and the pinned release may lack its file",
)
def test_musespark():
    need_musespark()
    run(lambda rng: check_reasoning(rng, "musespark"), seeded_cases(100))


def test_every_reasoning_parser_is_covered():
    assert FORMATS.keys() >= ReasoningParserFactory.keys()


def test_tool_calls():
    run(check_tools, seeded_cases(300))


def test_named_tool():
    run(check_named_tool, seeded_cases(50))


def test_logprobs_end_at_a_stop_beside_an_invalid_byte():
    ids = byte_fallback().convert_tokens_to_ids(["a", "<0xA9>", "<0x0A>", "<0x0A>", "▁", "b"])
    body = COMPLETION | {"stop": "\n", "logprobs": 1}
    streamed, whole = (receive(body | {"stream": s}, byte_fallback(), ids) for s in (True, False))
    assert streamed == whole


@pytest.mark.parametrize("stream", [True, False])
def test_a_name_that_is_no_string_is_no_call(stream):
    ids = encode(with_tags(), '<tool_call>\n{"name": {"a": 1}}\n</tool_call>Use {}.')
    body = CHAT | {"tools": TOOLS, "stream": stream}
    [choice] = receive(body, with_tags(), ids, tool_parser="qwen3")
    assert (choice.text, choice.calls) == ("Use {}.", [])
