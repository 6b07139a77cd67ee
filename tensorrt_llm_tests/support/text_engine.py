"""A scripted engine, and a client that reads the result after each response.

The engine answers as the PyTorch executor does. Each candidate has its own responses, which carry
only its new ids; a stop word is matched by id and sent with the rest; `is_final` is set on the
response that finishes the last candidate. A beam response carries every beam, whole.
"""

from dataclasses import dataclass, field
from types import SimpleNamespace

from tensorrt_llm.bindings.executor import FinishReason
from tensorrt_llm.executor.result import DetokenizedGenerationResultBase
from tensorrt_llm.sampling_params import SamplingParams

from .text_sampler import sample_until_stop


def new_params(tokenizer, stream_interval=1, **options):
    params = SamplingParams(temperature=1.0, **options)
    params._setup(tokenizer, None, None)
    params._stream_interval = stream_interval
    return params


def new_result(tokenizer, streaming=True, hook=None, **options):
    params = new_params(tokenizer, **options)
    return DetokenizedGenerationResultBase(
        0, params, tokenizer, streaming, post_processor_hook=hook
    )


def logprobs_of(ids):
    return [-float(i) for i in ids]


def new_response(sequences, reasons, final, index=0, scores=None, logprobs=True):
    result = SimpleNamespace(
        output_token_ids=sequences,
        finish_reasons=[getattr(FinishReason, reason or "NOT_FINISHED") for reason in reasons],
        is_final=final,
        sequence_index=index,
        cum_log_probs=scores,
        log_probs=[logprobs_of(ids) for ids in sequences] if logprobs else None,
        decoding_iter=1,
        additional_context_outputs=None,
        additional_generation_outputs=None,
        avg_decoded_tokens_per_iter=None,
        context_logits=None,
        context_phase_params=None,
        generation_logits=None,
        per_pos_accepted=None,
        per_pos_drafted=None,
        request_perf_metrics=None,
        spec_dec_totals=None,
        time_breakdown_metrics=None,
    )
    return SimpleNamespace(has_error=lambda: False, result=result)


def error_response():
    return SimpleNamespace(has_error=lambda: True, error_msg="out of memory")


def generate(result, candidates, step=1, ends=None, score=None):
    """The responses to a request whose model would write `candidates`, lists of ids.

    A candidate that meets no stop word finishes for the reason in `ends`, by default LENGTH.
    `score(index, length)` gives its cumulative logprob.
    """
    stop_words = result.sampling_params._get_stop_words()
    events = []
    for index, ids in enumerate(candidates):
        ids, stop = sample_until_stop(ids, stop_words)
        reason = "STOP_WORDS" if stop is not None else ends[index] if ends else "LENGTH"
        start = 0
        for end in range(step, len(ids), step) if result._streaming else ():
            events.append((end, index, ids[start:end], None))
            start = end
        events.append((len(ids), index, ids[start:], reason))
    events.sort(key=lambda event: event[:2])
    return [
        new_response([ids], [reason], count == len(events), index, score and [score(index, end)])
        for count, (end, index, ids, reason) in enumerate(events, 1)
    ]


def search_beams(steps, last, reasons):
    """The responses of a beam search. Each of `steps`, and `last`, lists the beams, best first."""
    logprobs = len(last) > 1  # A single beam's logprobs come only once each, unlike its ids.
    early = [new_response(beams, [None] * len(beams), False, logprobs=logprobs) for beams in steps]
    return [*early, new_response(last, reasons, True, logprobs=logprobs)]


@dataclass
class Received:
    """What a client has been told about one output."""

    deltas: list = field(default_factory=list)
    token_ids: list = field(default_factory=list)
    logprobs: list = field(default_factory=list)
    text_at_finish: str | None = None

    @property
    def text(self):
        return "".join(self.deltas)


def steps_of(result, responses):
    """Handles one response a step, until the result is done, as iterating over a result does."""
    for response in responses:
        result._handle_response(response)
        yield response
        if result._done:
            return


def receive(result, responses):
    received = [Received() for _ in range(result.sampling_params.n)]
    for _ in steps_of(result, responses):
        for output in result.outputs:
            client = received[output.index]
            client.deltas.append(output.text_diff)
            client.token_ids += output.token_ids_diff
            client.logprobs += output.logprobs_diff
            if output.finish_reason and client.text_at_finish is None:
                client.text_at_finish = client.text
    return received


def run_request(tokenizer, candidates, step=1, **options):
    """The finished result of a request for `candidates`, and what its client received."""
    result = new_result(tokenizer, n=len(candidates), **options)
    return result, receive(result, generate(result, candidates, step))
