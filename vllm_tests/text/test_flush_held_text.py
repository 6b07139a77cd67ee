"""Text that is held back at the end of a generation goes through the stop check."""

from copy import deepcopy

import pytest

from vllm.outputs import STREAM_FINISHED
from vllm.sampling_params import RequestOutputKind
from vllm.v1.engine import EngineCoreOutput, FinishReason
from vllm.v1.engine.detokenizer import FastIncrementalDetokenizer as Fast
from vllm.v1.engine.detokenizer import SlowIncrementalDetokenizer as Slow
from vllm.v1.engine.output_processor import RequestOutputCollector

from ..support.detokenizer_test_utils import (
    CHILI,
    DASH_AND_A_PART,
    gpt2,
    make_processor,
    make_request,
    spell,
)

LENGTH, STOP, ABORT = FinishReason.LENGTH, FinishReason.STOP, FinishReason.ABORT
EOS = "<|endoftext|>"


class Session:
    def __init__(self, cls, prompt="Hi", tokenizer=None, resumable=False, **params):
        self.tokenizer, self.params = tokenizer or gpt2(), params
        self.processor = make_processor(self.tokenizer)
        self.queue = RequestOutputCollector(RequestOutputKind.DELTA, "request")
        request = self.add_input(prompt, resumable)
        state = self.processor.request_states["request"]
        state.detokenizer = cls(self.tokenizer, request)

    def add_input(self, prompt, resumable):
        ids, kind = spell(self.tokenizer, prompt), RequestOutputKind.DELTA
        request = make_request(ids, output_kind=kind, **self.params)
        request.resumable = resumable
        self.processor.add_request(request, None, queue=self.queue)
        return request

    def send(self, parts, reason=None):
        ids = spell(self.tokenizer, *parts)
        output = EngineCoreOutput("request", ids, finish_reason=reason)
        self.processor.process_outputs([output])
        return self.receive()

    def receive(self):
        return self.queue.get_nowait().outputs[0]


@pytest.mark.parametrize("cls", [Fast, Slow])
@pytest.mark.parametrize(
    "output, reason, params, expected",
    [
        ([" caf\ufffd"], LENGTH, {}, (" caf\ufffd", "length", None)),
        ([DASH_AND_A_PART], LENGTH, {}, ("ー\ufffd", "length", None)),
        ([DASH_AND_A_PART, " a"], STOP, {}, ("ー\ufffd", "stop", None)),
        ([" a", DASH_AND_A_PART], LENGTH, {"stop": ["aー"]}, (" ", "stop", "aー")),
        ([" a b", DASH_AND_A_PART], LENGTH, {"stop": ["b"]}, (" a ", "stop", "b")),
        (
            [DASH_AND_A_PART],
            LENGTH,
            {"stop": ["ー"], "min_tokens": 1},
            ("ー\ufffd", "length", None),
        ),
    ],
)
def test_last_output_has_the_held_text(cls, output, reason, params, expected):
    choice = Session(cls, **params).send(output, reason)
    assert (choice.text, choice.finish_reason, choice.stop_reason) == expected


@pytest.mark.parametrize("cls", [Fast, Slow])
def test_held_run_of_any_length(cls):
    for count in range(60):
        choice = Session(cls).send([DASH_AND_A_PART] * count, LENGTH)
        assert choice.text == "ー\ufffd" * count


@pytest.mark.parametrize("cls", [Fast, Slow])
def test_unfinished_prompt_alone_is_not_output(cls):
    assert Session(cls, CHILI[:2]).send([EOS], STOP).text == ""
    assert Session(cls, CHILI[:2]).send([EOS], LENGTH).text == ""
    assert Session(cls, CHILI[:2]).send([], ABORT).text == ""


@pytest.mark.parametrize("reason, resumable", [(STOP, False), (ABORT, True)])
def test_finish_without_tokens(reason, resumable):
    session = Session(Fast, resumable=resumable)
    assert session.send([CHILI[:2]]).text == ""
    assert session.send([], reason).text == "\ufffd"


@pytest.mark.parametrize("resumable", [False, True])
def test_abort(resumable):
    session = Session(Fast, resumable=resumable)
    assert session.send([CHILI[:2]]).text == ""
    session.processor.abort_requests(["request"], internal=True)
    assert session.receive().text == "\ufffd"


def test_character_spans_the_chunks_of_a_streaming_input():
    session, deltas = Session(Fast, resumable=True), []
    for byte in CHILI:
        deltas.append(session.send([bytes([byte])], LENGTH).text)
        session.add_input("Hi", resumable=True)
    assert deltas == ["", "", "", "🌶"]


@pytest.mark.parametrize("part, text", [(CHILI[:2], "\ufffd"), (" a", None)])
def test_streaming_input_closed_after_its_last_output(part, text):
    session = Session(Fast, resumable=True)
    session.send([part], LENGTH)
    session.add_input("Hi", resumable=False)
    last = session.queue.get_nowait()
    assert last.finished
    assert (None if last is STREAM_FINISHED else last.outputs[0].text) == text


def test_added_token_that_is_written_raw_appears_once():
    tokenizer = deepcopy(gpt2())
    tokenizer.add_tokens(["<think>", "café"])
    params = {"skip_special_tokens": False, "spaces_between_special_tokens": False}
    for output, text in [
        ("<think>café", "<think>café"),
        ("<think>café ok", "<think>café ok"),
        # The decoder cannot spell this token, but what it gave is not lost.
        ("café<think> ok", tokenizer.decode(spell(tokenizer, "café<think> ok"))),
    ]:
        session = Session(Fast, tokenizer=tokenizer, **params)
        assert session.send([output], LENGTH).text == text
