"""What a client of the chat and completions handlers receives is what the tokens say."""

import codecs
import functools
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


@functools.cache
def oracle_of(tokenizer):
    return Oracle.from_backend(tokenizer.tokenizer.backend_tokenizer)


def random_ids(rng, tokenizer, parts):
    """Tokens for `parts`, split or merged at random."""
    text = "".join(parts)
    if rng.random() < 0.3:
        cuts = sorted(rng.choices(range(len(text) + 1), k=3))
        parts = [text[i:j] for i, j in zip([0, *cuts], [*cuts, None], strict=True)]
    ids = encode(tokenizer, *parts)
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
    for stop in list(body["stop"]):
        # The engine would match these ids, although the text lacks its first space.
        word = encode(tokenizer, stop)
        if stop.startswith(" ") and any(ids[: len(word)] == word for ids in candidates):
            body["stop"].remove(stop)
    for ids, streamed, whole in both_ways(rng, body, tokenizer, candidates):
        text, stop = expected_text(ids, oracle, body)
        assert streamed == whole
        assert whole.text == (body["prompt"] if body.get("echo") else "") + text
        ended = stop or ids[-1] == tokenizer.eos_token_id
        assert whole.finish_reason == ("stop" if ended else "length")
        if body["logprobs"]:
            check_logprobs(whole.logprobs, ids, oracle, body, text, stop)


def check_reasoning(rng, name):
    form = rng.choice(FORMATS[name])
    parts = []
    for _ in range(rng.choice([1, 1, 2])):
        messy = name != "musespark"  # See test_faults_of_single_parsers.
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
        assert streamed == whole
        if (split := form.split(text)) is not None:
            assert (whole.reasoning, whole.text.lstrip()) == (split[0], split[1].lstrip())
        if body["logprobs"]:
            check_logprobs(whole.logprobs, ids, oracle, body, text, stop)


def qwen3_calls(calls):
    parts = []
    for name, arguments in calls:
        parts += ["<tool_call>", "\n", f'{{"name": "{name}", "arguments": ', arguments, "}", "\n"]
        parts += ["</tool_call>", "\n"]
    return parts[:-1]


def deepseek_calls(calls):
    parts = []
    for name, arguments in calls:
        parts += ["<｜tool▁call▁begin｜>", name, "<｜tool▁sep｜>", arguments, "<｜tool▁call▁end｜>"]
    return ["<｜tool▁calls▁begin｜>", *parts, "<｜tool▁calls▁end｜>"] if calls else []


def check_tools(rng):
    """Keeps clear of the inputs in test_faults_of_single_parsers."""
    parser, spell = rng.choice([("qwen3", qwen3_calls), ("deepseek_v31", deepseek_calls)])
    calls = [
        (rng.choice(["find", "open"]), {key: rng.choice([*WORDS, 12, [], {}]) for key in keys})
        for keys in rng.choices(["", "x", "xy"], k=rng.randint(0, 3))
    ]
    spelled = [(name, json.dumps(arguments, ensure_ascii=False)) for name, arguments in calls]
    text = rng.choices([*WORDS, "[1]", "[x", "{"], k=rng.randint(0, 4))
    parts = [*text, *spell(spelled)]
    tools = [{"type": "function", "function": {"name": name}} for name in ("find", "open")]
    body = CHAT | {"tools": tools, "stop": rng.sample(UNMET_STOPS, 1)}
    if calls and rng.random() < 0.2:
        body["tool_choice"] = {"type": "function", "function": {"name": calls[0][0]}}
        calls, text, parts = calls[:1], [], [spelled[0][1], *rng.choices(WORDS, k=2)]
    ids = random_ids(rng, with_tags(), ["Hm.", "</think>", *parts])
    options = {"tool_parser": parser, "reasoning_parser": "deepseek-r1"}
    [(_, streamed, whole)] = both_ways(rng, body, with_tags(), [ids], **options)
    assert (streamed.reasoning, streamed.finish_reason) == (whole.reasoning, whole.finish_reason)
    for choice in streamed, whole:
        assert [(call["name"], json.loads(call["arguments"])) for call in choice.calls] == calls
        # Whitespace next to a call's tags may differ.
        trim = str.strip if calls else str
        assert trim(choice.text) == trim("".join(text))


def run(check, cases):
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


def test_musespark():
    need_musespark()
    run(lambda rng: check_reasoning(rng, "musespark"), seeded_cases(100))


def test_every_reasoning_parser_is_covered():
    assert FORMATS.keys() >= ReasoningParserFactory.keys()


def test_tool_calls():
    run(check_tools, seeded_cases(150))


def test_logprobs_end_at_a_stop_beside_an_invalid_byte():
    ids = byte_fallback().convert_tokens_to_ids(["a", "<0xA9>", "<0x0A>", "<0x0A>", "▁", "b"])
    body = COMPLETION | {"stop": "\n", "logprobs": 1}
    streamed, whole = (receive(body | {"stream": s}, byte_fallback(), ids) for s in (True, False))
    assert streamed == whole


QWEN3 = {"tool_parser": "qwen3"}
CALL = [("find", "{}")]


@pytest.mark.xfail(raises=AssertionError, strict=False, reason="no patch changes this parser")
@pytest.mark.parametrize(
    "options, parts, step",
    [
        pytest.param(QWEN3, [*qwen3_calls(CALL), "a"], 1, id="text after a call"),
        pytest.param(
            {"reasoning_parser": "musespark"},
            ["a", " to=self", "<|message|>", "Hm."],
            1,
            id="text before a header",
        ),
        pytest.param(
            {
                "reasoning_parser": "nemotron-v3",
                "chat_template_kwargs": {"force_nonempty_content": True},
            },
            ["Hm."],
            1,
            id="reasoning that becomes content",
        ),
    ],
)
def test_faults_of_single_parsers(options, parts, step):
    if options.get("reasoning_parser") == "musespark":
        need_musespark()
    body = CHAT | {"tools": [{"type": "function", "function": {"name": "find"}}]}
    ids = encode(with_tags(), *parts)
    streamed, whole = (
        receive(body | {"stream": s}, with_tags(), ids, stream_interval=step, **options)
        for s in (True, False)
    )
    assert streamed == whole
