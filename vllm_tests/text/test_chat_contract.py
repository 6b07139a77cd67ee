"""A chat stream joins to the unstreamed response, and both say what the model wrote."""

import json
import os

import pytest

pytest.importorskip("vllm", minversion="0.36.0")

from tests.shared.oracle import cut_at_stop

from ..support.chat_cases import make_case
from ..support.chat_setups import END_OF_TURN, SETUPS

CASES = int(os.environ.get("STREAMFIX_CASES", 1000))


def unspaced(text, kinds):
    """`text` without the whitespace that a parser may strip around its tags."""
    if "stray" in kinds or "calls" in kinds[:-1]:
        return "".join(text.split())
    return text.strip() if {"tag", "calls"} & set(kinds) else text


def check_is_written(message, reply, parts, kinds, fields):
    """`message` has the model's text and calls, as far as the request asks for them."""
    reasoning, content, calls = message
    if fields["include_stop_str_in_output"]:
        content = unspaced(content.removesuffix(END_OF_TURN), kinds)
    shown = ["reasoning"] * fields["include_reasoning"] + ["content"]
    if "stray" in kinds:
        # The parser chooses the field for text among misplaced tags.
        for kind, text, _ in parts:
            if kind in shown and fields["include_reasoning"]:
                assert unspaced(text, kinds) in reasoning + content, "text is lost"
        return

    written = {
        field: unspaced("".join(t for k, t, _ in parts if k == field), kinds)
        for field in shown
    }
    assert reasoning == written.get("reasoning", ""), "wrong reasoning"
    if "calls" not in kinds:
        assert (content, calls) == (written["content"], []), "wrong content"
    elif fields["tool_choice"] == "none" or not parts[-1][2] and kinds[-1] == "calls":
        before = next(
            (t for k, t, _ in parts[: kinds.index("calls")] if k == "content"), ""
        )
        assert content.startswith(unspaced(before, kinds)), "wrong text before a call"
    else:
        assert content == written["content"], "wrong content beside a call"
        expected = reply.calls[: None if fields["parallel_tool_calls"] else 1]
        assert [(name, json.loads(text)) for name, text in calls] == expected, (
            "wrong calls"
        )


def check(case):
    chat, outputs = case.setup.chat, [reply.ids for reply in case.replies]
    options = case.fields | case.pace
    streams = chat.streamed(*outputs, stop=case.stop, **options)
    responses = chat.unstreamed(*outputs, stop=case.stop, **options)
    unstopped = chat.streamed(*outputs, **options) if case.stop else streams
    include_stop = case.fields["include_stop_str_in_output"]

    for i, reply in enumerate(case.replies):
        text, stop = cut_at_stop(reply.text, case.stop, include_stop)
        parts = reply.upto(len(text))
        kinds = [kind for kind, _, _ in parts]
        stream, response, without_stop = (
            (unspaced(reasoning, kinds), unspaced(content, kinds), calls)
            for reasoning, content, calls in (streams[i], responses[i], unstopped[i])
        )
        cut = next((kind for kind, _, whole in parts if not whole), None)
        # What a call that is cut off looks like is the parser's choice.
        fields = slice(1 if cut == "calls" else 3)
        assert stream[fields] == response[fields], "the stream is not the response"
        if stop is None:
            assert stream[fields] == without_stop[fields], "an unmet stop changed it"
        if cut != "tag":
            for message in stream, response:
                check_is_written(message, reply, parts, kinds, case.fields)


@pytest.mark.parametrize("index", range(len(SETUPS)), ids=list(SETUPS))
def test_stream_equals_response(index):
    for seed in range(index, CASES, len(SETUPS)):
        case = make_case(seed)
        try:
            check(case)
        except AssertionError as error:
            texts = [reply.text for reply in case.replies]
            error.add_note(f"seed {seed}: {texts}, stop {case.stop}, {case.pace}")
            raise
