"""Drives vLLM's detokenizer classes."""

from vllm.sampling_params import SamplingParams
from vllm.v1.engine import EngineCoreRequest
from vllm.v1.engine.detokenizer import IncrementalDetokenizer


def make_request(prompt, **params):
    return EngineCoreRequest(
        request_id="request",
        external_req_id="external",
        prompt_token_ids=prompt,
        mm_features=None,
        sampling_params=SamplingParams(**params),
        pooling_params=None,
        arrival_time=0.0,
        lora_request=None,
        cache_salt=None,
        data_parallel_rank=None,
    )


def feed(detokenizer, output, step=1):
    """The deltas of `output`, given `step` tokens at a time, up to a stop string."""
    deltas = []
    for start in range(0, len(output), step):
        stopped = detokenizer.update(output[start : start + step], False) is not None
        finished = stopped or start + step >= len(output)
        deltas.append(detokenizer.get_next_output_text(finished, delta=True))
        if stopped:
            break
    return deltas


def stream(
    tokenizer, prompt, output, make=IncrementalDetokenizer.from_new_request, **params
):
    """The text that a client gets for `output`."""
    return "".join(feed(make(tokenizer, make_request(prompt, **params)), output))
