"""Drives vLLM's `OnlineDerenderer`, which turns generated tokens into text."""

import asyncio
import inspect
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from unittest.mock import MagicMock

import pytest
from transformers import AutoTokenizer

from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.entrypoints.openai.completion.protocol import CompletionRequest
from vllm.entrypoints.scale_out.token_in_token_out import protocol
from vllm.renderers.base import BaseRenderer
from vllm.renderers.online_derenderer import OnlineDerenderer
from vllm.tokenizers.hf import get_cached_tokenizer

STATE = getattr(protocol, "DerenderStreamState", None)
needs_derender_ids = pytest.mark.skipif(
    STATE is None or "prev_token_ids" not in STATE.model_fields,
    reason="this release keeps no window of ids in derender",
)


@cache
def load(name):
    return get_cached_tokenizer(AutoTokenizer.from_pretrained(name))


@cache
def make_derenderer(tokenizer, reasoning_parser=None):
    """A real derenderer. Its renderer and model config only hand it the tokenizer."""
    renderer = MagicMock(tokenizer=tokenizer, chat_template_config=None)
    renderer.is_mistral_tokenizer = False
    renderer.get_tokenizer = lambda: tokenizer
    renderer.get_eos_token_id = lambda: tokenizer.eos_token_id
    renderer._executor = ThreadPoolExecutor(max_workers=1)
    if resolve := getattr(BaseRenderer, "resolve_chat_params", None):
        renderer.resolve_chat_params = resolve.__get__(renderer)
    config = MagicMock(model="model", try_get_generation_config=dict)
    options = {"request_logger": None, "reasoning_parser": reasoning_parser}
    if "chat_template" in inspect.signature(OnlineDerenderer).parameters:
        options |= {"chat_template": None, "chat_template_content_format": "auto"}
    return OnlineDerenderer(config, renderer, **options)


def derender(
    tokenizer, prompt, output, finish_reason="length", stop_reason=None, **params
):
    """The text of /v1/completions/derender."""
    choice = {
        "index": 0,
        "token_ids": output,
        "finish_reason": finish_reason,
        "stop_reason": stop_reason,
    }
    call = make_derenderer(tokenizer).derender_completion(
        [protocol.GenerateTokensResponse(request_id="request", choices=[choice])],
        completion_request=CompletionRequest(model="model", prompt="unused", **params),
        prompt_token_ids=[prompt],
    )
    return asyncio.run(call)[0][0].text


def derender_chunks(method, prompt, chunks, finish_reason, **request):
    """What a streaming method gives for each chunk. The state travels as JSON."""

    async def run():
        choices, state = [], None
        for count, ids in enumerate(chunks, 1):
            reason = finish_reason if count == len(chunks) else None
            choice = {"index": 0, "token_ids": ids, "finish_reason": reason}
            chunk = protocol.GenerateTokensStreamResponse(
                request_id="request", choices=[choice]
            )
            response, state = await method(
                "model", chunk, state, prompt_token_ids=prompt, **request
            )
            state = protocol.DerenderStreamState.model_validate_json(
                state.model_dump_json()
            )
            choices += response.choices
        return choices

    return asyncio.run(run())


def derender_stream(tokenizer, prompt, chunks, finish_reason="length", **params):
    """The joined text of a streamed /v1/completions/derender."""
    method = make_derenderer(tokenizer).derender_completion_stream
    request = CompletionRequest(model="model", prompt="unused", **params)
    choices = derender_chunks(
        method, prompt, chunks, finish_reason, completion_request=request
    )
    return "".join(choice.text for choice in choices)


def derender_chat_stream(tokenizer, prompt, chunks, reasoning_parser=None):
    """The reasoning and content of a streamed /v1/chat/completions/derender."""
    method = make_derenderer(tokenizer, reasoning_parser).derender_chat_stream
    request = ChatCompletionRequest(
        model="model", messages=[{"role": "user", "content": "Hi"}]
    )
    choices = derender_chunks(method, prompt, chunks, "length", chat_request=request)
    return "".join((c.delta.reasoning or "") + (c.delta.content or "") for c in choices)
