"""Text that is held back when a generation ends is released, through the stop check."""

import pytest

from vllm.sampling_params import RequestOutputKind
from vllm.v1.engine import FinishReason
from vllm.v1.engine.detokenizer import (
    FastIncrementalDetokenizer,
    SlowIncrementalDetokenizer,
)
from vllm.v1.engine.output_processor import RequestOutputCollector

from ..support.detokenizing import make_request, stream
from ..support.engine import generate, make_processor, send
from ..support.vocabularies import CHILI, gpt2, spell

DASH_AND_A_PART = 12045  # gpt2: "ー" and the first two bytes of another character


def finish(output, reason=FinishReason.LENGTH, step=1, **params):
    request = make_request(spell(gpt2(), "Hi"), **params)
    choice = generate(gpt2(), request, [spell(gpt2(), *output)], reason, step)[
        -1
    ].outputs[0]
    return choice.text, choice.finish_reason, choice.stop_reason


@pytest.mark.parametrize(
    "cls", [FastIncrementalDetokenizer, SlowIncrementalDetokenizer]
)
@pytest.mark.parametrize(
    "part, text", [(" caf\ufffd", " caf\ufffd"), (DASH_AND_A_PART, "ー\ufffd")]
)
def test_last_delta_has_the_held_text(cls, part, text):
    assert stream(gpt2(), spell(gpt2(), "Hi"), spell(gpt2(), part), cls) == text


def test_stop_string_in_the_held_text():
    assert finish([" a", DASH_AND_A_PART], stop=["aー"]) == (" ", "stop", "aー")


def test_stop_string_within_min_tokens():
    assert finish([DASH_AND_A_PART], stop=["ー"], min_tokens=1) == (
        "ー\ufffd",
        "length",
        None,
    )


def test_held_text_before_a_stop_token():
    assert finish([DASH_AND_A_PART, " a"], FinishReason.STOP) == (
        "ー\ufffd",
        "stop",
        None,
    )


def test_nothing_follows_a_stop_string():
    assert finish([" a b", DASH_AND_A_PART], step=3, stop=["b"]) == (" a ", "stop", "b")


@pytest.mark.parametrize("output, text", [([DASH_AND_A_PART], "ー\ufffd"), ([], "")])
def test_abort(output, text):
    processor = make_processor(gpt2())
    queue = RequestOutputCollector(RequestOutputKind.CUMULATIVE, "request")
    prompt = spell(gpt2(), "Hi") if output else spell(gpt2(), CHILI[:2])
    processor.add_request(make_request(prompt), None, queue=queue)
    send(processor, "request", output)
    processor.abort_requests(["request"], internal=True)
    assert queue.get_nowait().outputs[0].text == text


def test_character_spans_the_chunks_of_a_streaming_input():
    processor, deltas = make_processor(gpt2()), []
    for token_id in spell(gpt2(), CHILI):
        request = make_request(spell(gpt2(), "Hi"), output_kind=RequestOutputKind.DELTA)
        request.resumable = True
        processor.add_request(request, None)
        deltas += send(processor, "request", [token_id], FinishReason.LENGTH)
    assert [delta.outputs[0].text for delta in deltas] == ["", "", "", "🌶"]
