"""A character that the prompt starts and the output completes is the output's."""

import asyncio
import json

import pytest

from vllm.entrypoints.openai.completion import serving
from vllm.entrypoints.openai.completion.protocol import CompletionRequest
from vllm.outputs import CompletionOutput, RequestOutput
from vllm.v1.engine.detokenizer import SlowIncrementalDetokenizer as Slow

from ..support.detokenizer_test_utils import (
    CHILI,
    DASH_AND_A_PART,
    count_decoded,
    fallback,
    gpt2,
    spell,
    stream,
)


def test_token_that_holds_a_space_and_the_start_of_a_character():
    ids = spell(gpt2(), "Hello world 🌶")
    for cut in (-2, -1):
        assert stream(gpt2(), ids[:cut], ids[cut:], Slow) == "🌶"


@pytest.mark.parametrize("load", [gpt2, fallback])
@pytest.mark.parametrize(
    "prompt, output, text",
    [
        *((["Hi", CHILI[:cut]], [CHILI[cut:], " ok"], "🌶 ok") for cut in (1, 2, 3)),
        (["Hiက", CHILI[:2]], [CHILI[2:], " ok"], "🌶 ok"),
        (["Hi\ufffd", CHILI[:2]], [CHILI[2:], " ok"], "🌶 ok"),
        (["Hi", CHILI[:1]], [" ok"], "\ufffd ok"),
        # No later byte can change the last character of these prompts.
        (["Hi", "\ufffd".encode()], [" ok"], " ok"),
        (["Hi", b"\x80"], [" ok"], " ok"),
        # The context starts inside a character.
        (["Hiကခဂ"], ["ဃ ok"], "ဃ ok"),
        (["Hi🌶🌶"], ["\n ok"], "\n ok"),
        # Only the invalid bytes are replaced.
        (["Hi"], [b"\n\xe1", " ok then"], "\n\ufffd ok then"),
        (["Hi"], [b"\xe1\n", " ok"], "\ufffd\n ok"),
        (["Hi", b"\xff"], ["က ok"], "က ok"),
    ],
)
def test_output_starts_at_the_unfinished_character(load, prompt, output, text):
    tokenizer = load()
    prompt, output = spell(tokenizer, *prompt), spell(tokenizer, *output)
    assert stream(tokenizer, prompt, output, Slow) == text


@pytest.mark.parametrize(
    "load, part, text",
    [
        (gpt2, DASH_AND_A_PART, "ー\ufffd"),
        (gpt2, "\ufffd", "\ufffd"),
        (fallback, b"\xe1", "\ufffd"),
        (fallback, b"\x80", "\ufffd"),
    ],
)
def test_work_per_held_token_is_bounded(load, part, text):
    tokenizer = load()
    prompt = spell(tokenizer, "Hi")
    output = spell(tokenizer, part) * 500 + spell(tokenizer, " ok")
    with count_decoded(tokenizer) as counter:
        assert stream(tokenizer, prompt, output, Slow) == text * 500 + " ok"
    assert counter.num_tokens < 50 * len(output)


def echo(tokenizer, prompt, output, streamed, max_tokens=16, stop=None):
    """The text of a completion with `echo`, whose prompt is decoded on its own."""
    # Building a response needs these settings, and no engine.
    server = object.__new__(serving.OpenAIServingCompletion)
    server.enable_force_include_usage = server.enable_prompt_tokens_details = False
    server.enable_per_request_metrics = server.enable_log_outputs = False
    server.system_fingerprint = server.request_logger = None

    def result(start, end):
        before, text = (
            stream(tokenizer, prompt, output[:n], Slow, stop=stop) for n in (start, end)
        )
        choice = CompletionOutput(0, text[len(before) :], output[start:end], None, None)
        choice.finish_reason = "length" if end == len(output) else None
        if stop and choice.finished():
            choice.finish_reason, choice.stop_reason = "stop", stop
        text = tokenizer.decode(prompt)
        return RequestOutput("", text, prompt, None, [choice], choice.finished())

    request = CompletionRequest(prompt=prompt, echo=True, max_tokens=max_tokens)
    options = dict(request=request, request_id="", created_time=0, model_name="")
    metadata = serving.RequestResponseMetadata(request_id="")
    options.update(tokenizer=tokenizer, request_metadata=metadata)
    if not streamed:
        respond = server.request_output_to_completion_response
        return respond([result(0, len(output))], **options).choices[0].text

    async def results():
        yield 0, result(0, 1)
        if len(output) > 1:
            yield 0, result(1, len(output))

    async def collect():
        events = server.completion_stream_generator(
            engine_inputs=[], result_generator=results(), num_prompts=1, **options
        )
        return [event.removeprefix("data: ") async for event in events]

    *chunks, _done = asyncio.run(collect())
    return "".join(json.loads(chunk)["choices"][0]["text"] for chunk in chunks)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("load", [gpt2, fallback])
def test_echo(load, streamed):
    def run(prompt, output, **options):
        prompt, output = spell(load(), *prompt), spell(load(), *output)
        return echo(load(), prompt, output, streamed, **options)

    for cut in (1, 2, 3):
        assert run(["Hiက", CHILI[:cut]], [CHILI[cut:], " ok"]) == "Hiက🌶 ok"
    assert run(["Hi", CHILI[:3]], [CHILI[3:]]) == "Hi🌶"
    assert run(["Hi", CHILI[:3]], [CHILI[3:]], stop="🌶") == "Hi"
    assert run(["caf\ufffd"], [" ok"]) == "caf\ufffd ok"
    # With no output to complete it, the character stays in the prompt.
    assert run(["Hi", CHILI[:1]], [load().eos_token_id]) == "Hi\ufffd"
    assert run(["Hi", CHILI[:1]], [" ok"], max_tokens=0) == "Hi\ufffd"


def test_echo_is_the_same_streamed_when_no_token_has_text():
    prompt, output = spell(gpt2(), "Hi", CHILI[:1]), [gpt2().eos_token_id] * 2
    assert echo(gpt2(), prompt, output, True) == echo(gpt2(), prompt, output, False)
