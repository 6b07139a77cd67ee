"""Plays scripted tokens and logprobs through `OutputProcessor` and the generators."""

import json
from copy import copy
from functools import cache
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import torch

from vllm.entrypoints.generate.base.protocol import RequestResponseMetadata
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.entrypoints.openai.chat_completion.serving import OpenAIServingChat
from vllm.entrypoints.openai.completion.protocol import CompletionRequest
from vllm.entrypoints.openai.completion.serving import OpenAIServingCompletion
from vllm.v1.engine import EngineCoreOutput, EngineCoreRequest, FinishReason
from vllm.v1.engine.output_processor import OutputProcessor, RequestOutputCollector
from vllm.v1.engine.parallel_sampling import ParentRequest
from vllm.v1.outputs import LogprobsLists, LogprobsTensors


def score(ids, num_top):
    """The engine's rows: each token has rank 1, and the ids after it follow."""
    ranks = np.array([0, *range(num_top)])
    rows = np.array(ids, dtype=np.int32)[:, None] + ranks
    return rows, np.tile(-0.5 - ranks, (len(ids), 1)), np.ones(len(ids), dtype=int)


def play(tokenizer, params, prompt, text, outputs, step=1, merge=1, interval=1):
    """Yield what `AsyncLLM.generate` does when its choices generate `outputs`.

    The engine gives `step` tokens a time, and the consumer wakes every `merge` steps.
    Choice `i` starts at step `i`, and ends at a stop token or by its length.
    """
    request = EngineCoreRequest(
        "id", prompt, None, params, None, 0.0, None, None, None, external_req_id="id"
    )
    processor = OutputProcessor(
        tokenizer, collect_stats=False, stream_interval=interval
    )
    queue = RequestOutputCollector(params.output_kind, "id")
    parent = ParentRequest(request) if len(outputs) > 1 else None
    children = [copy(request) for _ in outputs]
    for i, child in enumerate(children):
        if parent:
            child.request_id, child.sampling_params = parent.get_child_info(i)
        processor.add_request(child, text, parent, i, queue)

    for now in range(max(map(len, outputs)) // step + len(outputs)):
        for i, (child, output) in enumerate(zip(children, outputs, strict=True)):
            start = (now - i) * step
            if not 0 <= start < len(output):
                continue
            new = EngineCoreOutput(
                child.request_id, ids := output[start : start + step]
            )
            if start + step >= len(output):
                new.finish_reason = FinishReason.LENGTH
                if ids[-1] in params.stop_token_ids:
                    new.finish_reason, new.stop_reason = FinishReason.STOP, ids[-1]
                if ids[-1] == tokenizer.eos_token_id:
                    new.finish_reason, new.stop_reason = FinishReason.STOP, None
            if start == 0 and params.prompt_logprobs is not None and prompt[1:]:
                rows = map(torch.from_numpy, score(prompt[1:], params.prompt_logprobs))
                new.new_prompt_logprobs_tensors = LogprobsTensors(*rows)
            rows = LogprobsLists(*score(ids, params.logprobs or 0), [0])
            processor.process_outputs([new], packed_logprobs=rows)
        if (now + 1) % merge == 0 and (result := queue.get_nowait()):
            yield result
    if result := queue.get_nowait():
        yield result


@cache
def make_server(cls, tokenizer, *args):
    engine = MagicMock(vllm_config=None, renderer=SimpleNamespace(tokenizer=tokenizer))
    engine.model_config.get_diff_sampling_param = dict
    return cls(engine, MagicMock(), *args, online_renderer=None, request_logger=None)


async def _iterate(items):
    for item in items:
        yield item


async def _collect(events):
    return [event async for event in events]


def _run(coroutine):
    try:
        coroutine.send(None)
    except StopIteration as done:
        return done.value
    raise AssertionError("The coroutine waited.")


def respond(tokenizer, prompt, *outputs, chat=False, pace=(), **fields):
    """The SSE strings, or the response. `pace` is `play`'s step, merge and interval."""
    is_text = isinstance(prompt, str)
    ids = tokenizer.encode(prompt) if is_text else prompt
    text = prompt if is_text else tokenizer.decode(ids) if fields.get("echo") else None
    cls, body = (
        (ChatCompletionRequest, {"messages": []})
        if chat
        else (CompletionRequest, {"prompt": prompt})
    )
    request = cls(n=len(outputs), **body, **fields)
    params = request.to_sampling_params(max(map(len, outputs)), {})
    results = play(tokenizer, params, ids, text, outputs, *pace)
    last = tokenizer, RequestResponseMetadata(request_id="id")
    if chat:
        server = make_server(OpenAIServingChat, tokenizer, "assistant")
        args = request, _iterate(results), "id", "model", [], *last
        if request.stream:
            return _run(_collect(server.chat_completion_stream_generator(*args)))
        return _run(server.chat_completion_full_generator(*args))

    server = make_server(OpenAIServingCompletion, tokenizer)
    if request.stream:
        inputs = [{"type": "token", "prompt_token_ids": ids}]
        args = request, inputs, _iterate((0, r) for r in results), "id", 0, "model", 1
        return _run(_collect(server.completion_stream_generator(*args, *last)))
    args = list(results), request, "id", 0, "model"
    return server.request_output_to_completion_response(*args, *last)


def receive(tokenizer, prompt, *outputs, **options):
    """Each choice as a client joins it: `text`, and the lists in its logprobs."""
    response = respond(tokenizer, prompt, *outputs, **options)
    if options.get("stream"):
        chunks = [json.loads(event.removeprefix("data: ")) for event in response[:-1]]
    else:
        chunks = [response.model_dump()]
    choices = [{"text": ""} for _ in outputs]
    for choice in (choice for chunk in chunks for choice in chunk["choices"]):
        joined = choices[choice["index"]]
        message = choice.get("delta") or choice.get("message") or {}
        joined["text"] += choice.get("text") or message.get("content") or ""
        for name, values in (choice.get("logprobs") or {}).items():
            joined.setdefault(name, []).extend(values or ())
    return choices
