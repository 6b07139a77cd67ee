"""Beam search obeys stop strings, and decodes its text as other requests do."""

from functools import cache

import pytest
from tokenizers import decoders
from transformers import AutoTokenizer, WhisperTokenizer

from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.entrypoints.openai.completion.protocol import CompletionRequest

from ..support.beam_search_test_utils import Offline, Online, following

load = cache(AutoTokenizer.from_pretrained)
GPT2, T5 = "openai-community/gpt2", "google-t5/t5-small"

pytestmark = pytest.mark.parametrize("engine", [Online, Offline])


def search(engine, name, text, num_prompt=1, request=None, **fields):
    """The beams of a model that wants `text`, whose first tokens are the prompt."""
    tokenizer = load(name)
    ids = tokenizer.encode(text, add_special_tokens=False)
    prompt, script = ids[:num_prompt], ids[num_prompt:]
    model = following(script, tokenizer.encode(" so", add_special_tokens=False)[0])
    request = request or CompletionRequest(prompt=prompt, **fields)
    params = request.to_beam_search_params(len(script), {})
    return engine(tokenizer, prompt, model).search(params)


def echoed(engine, prompt):
    return prompt if engine is Offline else ""


@pytest.mark.parametrize(
    "stop, include, expected",
    [
        (" END", False, " one two"),
        ("o EN", False, " one tw"),
        ("EN", True, " one two EN"),
    ],
)
def test_beam_ends_at_a_stop_string(engine, stop, include, expected):
    fields = {"stop": stop, "include_stop_str_in_output": include}
    [beam] = search(engine, GPT2, "Say one two END three", **fields)
    assert beam.text == echoed(engine, "Say") + expected
    assert (beam.finish_reason, beam.stop_reason) == ("stop", stop)
    assert len(beam.logprobs) == 3


def test_search_goes_on_without_the_stopped_beam(engine):
    request = ChatCompletionRequest(messages=[], n=2, stop=[" two"])
    beams = search(engine, GPT2, "Say one two three", request=request)
    texts = [beam.text.removeprefix("Say") for beam in beams]
    assert texts == [" one", " one so so"]


def test_stop_string_is_not_matched_in_the_prompt(engine):
    [beam] = search(engine, GPT2, "Say one two", stop=["Say", "y o"])
    assert beam.text == echoed(engine, "Say") + " one two"


@pytest.mark.parametrize(
    "name, prompt, num_prompt, output",
    [(T5, "Say", 1, " one two"), (GPT2, "Say ", 2, "🌶 now")],
)
def test_text_continues_the_prompt(engine, name, prompt, num_prompt, output):
    [beam] = search(engine, name, prompt + output, num_prompt)
    assert beam.text == echoed(engine, prompt) + output


def test_runner_up_of_a_stopped_beam_can_win(engine):
    say, one, two = load(GPT2).encode("Say one two")
    params = CompletionRequest(prompt=[say], stop=" one").to_beam_search_params(3, {})

    def model(output):
        return {two: 0.0} if output else {one: -1.0, two: -1.5}

    [beam] = engine(load(GPT2), [say], model).search(params)
    assert beam.text == echoed(engine, "Say") + " two two two"


def test_stop_string_is_found_before_an_unfinished_character(engine):
    say, space_and_a_part, *_ = load(GPT2).encode("Say 🌶")
    params = CompletionRequest(prompt=[say], stop=" ").to_beam_search_params(1, {})
    [beam] = engine(load(GPT2), [say], lambda _: {space_and_a_part: 0}).search(params)
    assert (beam.text, beam.stop_reason) == (echoed(engine, "Say"), " ")


@pytest.mark.parametrize(
    "prompt, start, stop",
    [
        ([25515], [12520, 234, 114], "🌶"),
        ([25515], [12045, 64], "ー"),  # Held back until the "a" after it.
        ([25515, 12520], [64], "\ufffd"),  # The "a" cuts a character short.
    ],
)
def test_beam_ends_as_soon_as_its_text_has_the_stop(engine, prompt, start, stop):
    script = start + load(GPT2).encode(" one two")
    request = CompletionRequest(prompt=prompt, stop=stop)
    params = request.to_beam_search_params(len(script), {})
    [beam] = engine(load(GPT2), prompt, following(script, 0)).search(params)
    assert (beam.stop_reason, len(beam.logprobs)) == (stop, len(start))


def test_runner_up_does_not_decode_the_whole_beam_again(engine, monkeypatch):
    tokenizer = load(GPT2)
    say, one, colon = tokenizer.encode("Say one:")
    sizes, decode = [], decoders.ByteLevel.decode

    def counting_decode(self, tokens):
        sizes.append(len(tokens))
        return decode(self, tokens)

    def model(output):
        return {one: -9.0} if colon in output[-1:] else {one: -0.1, colon: -1.0}

    monkeypatch.setattr(decoders.ByteLevel, "decode", counting_decode)
    request = CompletionRequest(prompt=[say], n=2, stop="User:")
    beams = engine(tokenizer, [say], model).search(
        request.to_beam_search_params(200, {})
    )
    assert beams[0].text == echoed(engine, "Say") + " one" * 200
    assert 0 < max(sizes, default=0) < 50


def test_transcript_has_no_timestamps(engine):
    tokenizer = WhisperTokenizer.from_pretrained(GPT2)
    tokenizer.add_tokens(["<|0.00|>", "<|1.00|>"])
    text = "Say<|0.00|> one two<|1.00|>"
    say, *script = tokenizer.encode(text, add_special_tokens=False)
    params = CompletionRequest(prompt=[say]).to_beam_search_params(len(script), {})
    [beam] = engine(tokenizer, [say], following(script, say)).search(params)
    assert beam.text == echoed(engine, "Say") + " one two"
