"""Builds /v1/completions responses with `echo` from the output of vLLM's `OutputProcessor`."""

import asyncio
import json

from vllm.entrypoints.openai.completion import serving
from vllm.entrypoints.openai.completion.protocol import CompletionRequest
from vllm.sampling_params import RequestOutputKind

from .detokenizing import make_request
from .engine import generate


def echo(tokenizer, prompt, output, streamed, max_tokens=16):
    """The text of the response. Like the renderer, this decodes the prompt on its own."""
    # Building a response needs these settings, and no engine.
    server = object.__new__(serving.OpenAIServingCompletion)
    server.enable_force_include_usage = server.enable_prompt_tokens_details = False
    server.enable_per_request_metrics = server.enable_log_outputs = False
    server.system_fingerprint = server.request_logger = None

    kind = RequestOutputKind.DELTA if streamed else RequestOutputKind.FINAL_ONLY
    results = generate(tokenizer, make_request(prompt, output_kind=kind), [output])
    for result in results:
        result.prompt = tokenizer.decode(prompt)
    common = {
        "request": CompletionRequest(prompt=prompt, echo=True, max_tokens=max_tokens),
        "request_id": "request",
        "created_time": 0,
        "model_name": "model",
        "tokenizer": tokenizer,
        "request_metadata": serving.RequestResponseMetadata(request_id="request"),
    }
    if not streamed:
        return (
            server.request_output_to_completion_response(results, **common)
            .choices[0]
            .text
        )

    async def replay():
        for result in results:
            yield 0, result

    async def collect():
        events = server.completion_stream_generator(
            engine_inputs=[], result_generator=replay(), num_prompts=1, **common
        )
        return [event.removeprefix("data: ") async for event in events]

    *chunks, _done = asyncio.run(collect())
    return "".join(json.loads(chunk)["choices"][0]["text"] for chunk in chunks)
