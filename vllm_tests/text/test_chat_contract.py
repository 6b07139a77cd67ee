"""A chat stream joins to the unstreamed response, and both say what the model wrote."""

import json
import os
from copy import copy

import pytest

pytest.importorskip("vllm", minversion="0.36.0")

from tests.shared.oracle import cut_at_stop

from ..support.chat_cases import SENTENCEPIECE, make_case
from ..support.chat_setups import SETUPS

CASES = int(os.environ.get("STREAMFIX_CASES", 1000))


def unspaced(text, kinds):
    """`text` without the whitespace that a parser may strip around its tags."""
    if {"stray", "malformed"} & set(kinds) or "calls" in kinds[:-1]:
        return "".join(text.split())
    return text.strip() if {"tag", "calls"} & set(kinds) else text


def check_is_written(message, reply, parts, fields, end):
    """`message` has the model's text and calls, as far as the request asks for them.

    `end` is what `include_stop_str_in_output` may show of the end token.
    """
    reasoning, content, calls = message
    kinds = [kind for kind, _, _ in parts]
    shown = ["reasoning"] * fields["include_reasoning"] + ["content"]
    if "stray" in kinds or any(k == "tag" and not whole for k, _, whole in parts):
        # The parser chooses the field for text among misplaced or broken tags.
        texts = "".join((reasoning + content).split())
        for kind, text, _ in parts[: (*kinds, "malformed").index("malformed")]:
            if kind in shown and fields["include_reasoning"]:
                assert "".join(text.split()) in texts, "text is lost"
        return

    def written(field, parts=parts, end=""):
        return unspaced("".join(t for k, t, _ in parts if k == field) + end, kinds)

    assert reasoning == written("reasoning") * ("reasoning" in shown), "wrong reasoning"
    contents = written("content"), written("content", end=end)
    at = next((i for i, k in enumerate(kinds) if k in ("calls", "malformed")), None)
    if at is None:
        assert content in contents and not calls, "wrong content"
    elif any(k == "malformed" or k == "calls" and not whole for k, _, whole in parts):
        assert content.startswith(written("content", parts[:at])), "wrong text before"
    elif fields["tool_choice"] == "none":
        # The parser chooses whether the calls' own text is content.
        last = parts[len(kinds) - kinds[::-1].index("calls") :]
        after = written("content", last), written("content", last, end)
        assert content.startswith(written("content", parts[:at])), "wrong text before"
        assert content.endswith(after) and not calls, "wrong text after"
    else:
        assert content in contents, "wrong content beside a call"
        # The text may end between two calls.
        ahead = [kind for kind, _ in reply.parts[len(parts) :]].count("calls")
        count = len(reply.calls) - ahead
        expected = reply.calls[: count if fields["parallel_tool_calls"] else 1]
        assert [(name, json.loads(text)) for name, text in calls] == expected, (
            "wrong calls"
        )


def last_spelling(streamed, whole):
    """After a repeated key, a stream spells the whole arguments again in its object."""
    if not streamed.endswith(", " + whole[1:]) or not whole.startswith("{"):
        return streamed
    earlier = json.loads(streamed.removesuffix(", " + whole[1:]) + "}")
    return (
        whole
        if all(json.dumps(k, ensure_ascii=False) in whole for k in earlier)
        else streamed
    )


def check(case):
    chat, outputs = case.chat, [reply.ids for reply in case.replies]
    options = case.fields | case.pace
    streams = chat.streamed(*outputs, stop=case.stop, **options)
    responses = chat.unstreamed(*outputs, stop=case.stop, **options)
    unstopped = chat.streamed(*outputs, **options) if case.stop else streams
    include_stop = case.fields["include_stop_str_in_output"]

    for i, reply in enumerate(case.replies):
        ended = reply.ids[-1] == chat.tokenizer.eos_token_id
        end = chat.tokenizer.decode(reply.ids[-1:]) * (ended and include_stop)
        text, stop = cut_at_stop(reply.text + end, case.stop, include_stop)
        parts = reply.upto(min(len(text), len(reply.text)))
        kinds = [kind for kind, _, _ in parts]
        stream, response, without_stop = (
            (
                unspaced(reasoning, kinds),
                unspaced(content, kinds),
                [(name.strip(), arguments.strip()) for name, arguments in calls],
            )
            for reasoning, content, calls in (streams[i], responses[i], unstopped[i])
        )
        for calls in stream[2], without_stop[2]:
            for n, (_, whole) in enumerate(response[2][: len(calls)]):
                calls[n] = calls[n][0], last_spelling(calls[n][1], whole)
        cut = next((kind for kind, _, whole in parts if not whole), None)
        if not ended and "malformed" in kinds:
            # A malformed call may never close.
            cut = "malformed"
        # What a call looks like that `max_tokens` cuts off is the parser's choice.
        fields = slice(1 if stop is None and cut in ("calls", "malformed") else 3)
        assert stream[fields] == response[fields], "the stream is not the response"
        if stop is None:
            assert stream[fields] == without_stop[fields], "an unmet stop changed it"
        for message in stream, response:
            check_is_written(
                message, reply, parts, case.fields, text[len(reply.text) :]
            )


def check_seeds(seeds, setup=None):
    for seed in seeds:
        case = make_case(seed, setup)
        try:
            check(case)
        except AssertionError as error:
            texts = [reply.text for reply in case.replies]
            error.add_note(f"seed {seed}: {texts}, stop {case.stop}, {case.pace}")
            raise


@pytest.mark.parametrize("index", range(len(SETUPS)), ids=list(SETUPS))
def test_stream_equals_response(index):
    check_seeds(range(index, CASES, len(SETUPS)))


def test_stream_equals_response_with_mistrals_sentencepiece():
    # vLLM takes 40 ms to build each parser for this tokenizer.
    check_seeds(range(CASES // 100), SENTENCEPIECE)


@pytest.mark.xfail(
    strict=True, raises=AssertionError, reason="a stream cannot wait for an end tag"
)
def test_unopened_reasoning_after_an_end_tag_of_an_earlier_turn():
    chat = copy(SETUPS["deepseek_r1"].chat)
    chat.prompt = chat.encode("a</think>b\nAssistant:")[:-1]
    ids = chat.encode("Hm.</think>Yes")
    assert chat.streamed(ids) == chat.unstreamed(ids)
