"""Wherever a prompt is cut, every path gives the text that the oracle works out from bytes."""

from copy import deepcopy
from functools import cache

import pytest
import torch
from tokenizers import decoders

from vllm.sampling_params import RequestOutputKind
from vllm.v1.engine import FinishReason
from vllm.v1.engine.detokenizer import (
    FastIncrementalDetokenizer,
    SlowIncrementalDetokenizer,
)

from ..support.cases import NUM_CASES, draw_requests, make_oracle
from ..support.derender_test_utils import (
    derender,
    derender_stream,
    needs_derender_ids,
)
from ..support.detokenizer_test_utils import (
    CHILI,
    fallback,
    gpt2,
    load,
    make_request,
    smollm,
    spell,
    t5,
)
from ..support.engine import generate
from ..support.mistral_tokenizers import sentencepiece, tekken
from .test_split_character import echo


@cache
def unusual_fallback():
    """The same text from a decoder that the fast path leaves to `DecodeStream`."""
    tokenizer = deepcopy(fallback())
    backend = tokenizer.backend_tokenizer
    backend.decoder = decoders.Sequence([decoders.Replace("Ġ", "G"), backend.decoder])
    return tokenizer


LOADERS = [gpt2, smollm, fallback, unusual_fallback, t5, tekken, sentencepiece]
CASES_EACH = -(-NUM_CASES // len(LOADERS))


@cache
def smollm_on_fastokens():
    return load.__wrapped__(smollm().name_or_path)


@pytest.fixture(params=[*LOADERS, smollm_on_fastokens])
def tokenizer(request):
    if request.param is not smollm_on_fastokens:
        yield request.param()
        return
    fastokens = pytest.importorskip(
        "fastokens", reason="the fastokens backend is not installed"
    )
    fastokens.patch_transformers()
    try:
        assert "fastokens" in type(request.param().backend_tokenizer).__module__
        yield request.param()
    finally:
        fastokens.unpatch_transformers()


@pytest.mark.parametrize(
    "cls", [FastIncrementalDetokenizer, SlowIncrementalDetokenizer]
)
def test_each_class(tokenizer, cls):
    """Also on the requests for which the output processor chooses the other."""
    is_fast = hasattr(tokenizer, "backend_tokenizer")
    if cls is FastIncrementalDetokenizer and not is_fast:
        pytest.skip("Mistral's tokenizers have no fast path")
    for _, case in draw_requests(tokenizer, CASES_EACH):
        case.ends_on_stop_token = False
        request = make_request(case.prompt, **case.params)
        *_, last = generate(
            tokenizer,
            request,
            case.outputs[:1],
            step=case.step,
            cls=cls,
        )
        assert last.outputs[0].text == case.expected(tokenizer, case.outputs[0])[0], (
            case
        )


def test_output_processor(tokenizer):
    for rng, case in draw_requests(tokenizer, CASES_EACH):
        kind = rng.choice(list(RequestOutputKind))
        logprobs = rng.choice([None, None, 0])
        if max(map(max, case.outputs)) >= len(tokenizer):
            logprobs = None  # 0.26.0 to 0.35.0 raise on the logprobs of an unknown id.
        request = make_request(
            case.prompt,
            n=len(case.outputs),
            output_kind=kind,
            logprobs=logprobs,
            **case.params,
        )
        reason = FinishReason.STOP if case.ends_on_stop_token else FinishReason.LENGTH
        results = generate(
            tokenizer,
            request,
            case.outputs,
            reason,
            case.step,
            stream_interval=rng.choice([1, 3]),
        )
        assert results[-1].finished, case
        for index, output in enumerate(case.outputs):
            text, stop = case.expected(tokenizer, output)
            parts = [
                part
                for result in results
                for part in result.outputs
                if part.index == index
            ]
            if kind != RequestOutputKind.DELTA:
                assert all(text.startswith(part.text) for part in parts), case
                parts = parts[-1:]
            assert "".join(part.text for part in parts) == text, case
            assert parts[-1].stop_reason == stop, case
            assert parts[-1].finish_reason == ("stop" if stop else str(reason)), case
            ids = [i for part in parts for i in part.token_ids]
            assert ids == (output[: len(ids)] if stop else output), case
            if logprobs is not None:
                assert [
                    next(iter(row)) for part in parts for row in part.logprobs
                ] == ids, case


@needs_derender_ids
def test_derender(tokenizer):
    for _, case in draw_requests(tokenizer, CASES_EACH):
        output, reason = case.outputs[0], "length"
        if case.ends_on_stop_token:
            output, reason = [*output, tokenizer.eos_token_id], "stop"
        text, stop = case.expected(tokenizer, output)
        got = derender(
            tokenizer,
            case.prompt,
            output,
            "stop" if stop else reason,
            stop,
            **case.params,
        )
        assert got == text, case

        case.params["stop"] = []  # A streamed derender takes no stop strings.
        text, _ = case.expected(tokenizer, output)
        chunks = [output[i : i + case.step] for i in range(0, len(output), case.step)]
        assert (
            derender_stream(tokenizer, case.prompt, chunks, reason, **case.params)
            == text
        ), case


@needs_derender_ids
@pytest.mark.parametrize("count", [0, 7, 300])
def test_derender_completes_a_character_behind_special_tokens(count):
    prompt = spell(gpt2(), "Hi", CHILI[:3], *[gpt2().eos_token_id] * count)
    output = spell(gpt2(), CHILI[3:], " ok")
    assert derender(gpt2(), prompt, output) == "🌶 ok"
    assert derender_stream(gpt2(), prompt, [[i] for i in output]) == "🌶 ok"


@pytest.mark.parametrize("tokenizer", [gpt2, smollm, fallback], indirect=True)
def test_echo(tokenizer):
    """Valid text comes back whole, wherever the prompt ends in it."""
    oracle, checked = make_oracle(tokenizer), 0
    for rng, case in draw_requests(tokenizer, CASES_EACH):
        ids = case.prompt + case.outputs[0]
        data = oracle.join(ids, skip_special_tokens=True)
        ordinary = all(i in oracle.table and i not in oracle.special_ids for i in ids)
        text = "".join(oracle.split(case.prompt, case.outputs[0]))
        valid = data.decode(errors="ignore").encode() == data
        # `echo` has no output processor to flush a last U+FFFD.
        if case.prompt and ordinary and valid and not text.endswith("\ufffd"):
            assert (
                echo(tokenizer, case.prompt, case.outputs[0], rng.random() < 0.5)
                == text
            ), case
            checked += 1
    assert checked >= CASES_EACH // 10


@pytest.mark.parametrize(
    "cls", [FastIncrementalDetokenizer, SlowIncrementalDetokenizer]
)
def test_prompt_embeds(cls):
    request = make_request(None)
    request.prompt_embeds = torch.zeros(3, 4)
    output = spell(gpt2(), CHILI[3:], " a", CHILI, CHILI[:2])
    choice = generate(gpt2(), request, [output], cls=cls)[-1].outputs[0]
    assert (choice.text, choice.token_ids) == ("\ufffd a🌶\ufffd", output)
