"""Plays scripted tokens through vLLM's `OutputProcessor`, as the engine core would."""

from copy import copy

import numpy as np

from vllm.v1.engine import EngineCoreOutput, FinishReason
from vllm.v1.engine.parallel_sampling import ParentRequest
from vllm.v1.outputs import LogprobsLists

from .detokenizer_test_utils import make_processor


def send(processor, request_id, ids, finish_reason=None, logprobs=False):
    """Process one engine output and return the `RequestOutput`s."""
    output = EngineCoreOutput(request_id, list(ids), finish_reason=finish_reason)
    extra = {}
    if logprobs:
        column = np.array(ids)[:, None]
        rows = LogprobsLists(
            column, np.zeros(column.shape), np.ones(len(ids), dtype=int)
        )
        if hasattr(output, "new_logprobs"):
            output.new_logprobs = rows
        else:
            extra["packed_logprobs"] = rows._replace(
                cu_num_generated_tokens=[0, len(ids)]
            )
    return processor.process_outputs([output], **extra).request_outputs


def generate(
    tokenizer,
    request,
    outputs,
    finish_reason=FinishReason.LENGTH,
    step=1,
    cls=None,
    **options,
):
    """The `RequestOutput`s of a request whose choices generate `outputs`, in turns.

    `cls` takes the place of the detokenizer that the processor would choose.
    """
    processor = make_processor(tokenizer, **options)
    parent = ParentRequest(request) if len(outputs) > 1 else None
    children = []
    for index in range(len(outputs)):
        child = copy(request)
        if parent:
            child.request_id, child.sampling_params = parent.get_child_info(index)
        processor.add_request(child, None, parent, index)
        if cls:
            state = processor.request_states[child.request_id]
            state.detokenizer = cls(tokenizer, child)
        children.append(child.request_id)

    results = []
    logprobs = request.sampling_params.logprobs is not None
    for start in range(0, max(map(len, outputs)), step):
        for request_id, output in zip(children, outputs, strict=True):
            if ids := output[start : start + step]:
                reason = finish_reason if start + step >= len(output) else None
                results += send(processor, request_id, ids, reason, logprobs)
    return results
