"""A scripted engine that answers as the PyTorch executor does, and a client for its results.

Each candidate has its own responses, which carry only its new ids. A stop word is matched by id
and sent with the rest. `is_final` is set on the response that finishes the last candidate.
"""

import json
from types import SimpleNamespace

from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from tensorrt_llm.bindings.executor import FinishReason
from tensorrt_llm.executor.result import DetokenizedGenerationResultBase
from tensorrt_llm.sampling_params import SamplingParams
from tensorrt_llm.tokenizer.tokenizer import TransformersTokenizer

UNUSED_FIELDS = """additional_context_outputs additional_generation_outputs context_logits
    avg_decoded_tokens_per_iter context_phase_params generation_logits per_pos_accepted
    per_pos_drafted request_perf_metrics spec_dec_totals time_breakdown_metrics""".split()  # noqa: SIM905


def word_tokenizer(words="", **options):
    """Byte-level, with a token for each of `words`, with and without a space before it."""
    split = pre_tokenizers.ByteLevel(add_prefix_space=False)
    pieces = sorted(split.alphabet()) + [p + word for word in words.split() for p in ("", "Ġ")]
    vocab = {piece: i for i, piece in enumerate(dict.fromkeys(pieces))}
    backend = Tokenizer(models.BPE(vocab, [], ignore_merges=True))
    backend.pre_tokenizer, backend.decoder = split, decoders.ByteLevel()
    inner = PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="</s>", **options)
    return TransformersTokenizer(inner)


def encode_each(tokenizer, *texts):
    """The ids of `texts`, joined. No token spans two of them."""
    return [i for text in texts for i in tokenizer.encode(text, add_special_tokens=False)]


def new_result(tokenizer, streaming=True, hook=None, stream_interval=1, **options):
    params = SamplingParams(temperature=1.0, **options)._setup(tokenizer, None, None)
    params._stream_interval = stream_interval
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
        **dict.fromkeys(UNUSED_FIELDS),
    )
    return SimpleNamespace(has_error=lambda: False, result=result)


def generate(result, candidates, step=1, ends=None, score=None):
    """The responses, `step` ids each, to a request whose model would write `candidates`.

    A candidate that meets no stop word finishes for the reason in `ends`, by default LENGTH.
    `score(index, length)` gives its cumulative logprob.
    """
    words = result.sampling_params._get_stop_words()
    events = []
    for index, ids in enumerate(candidates):
        reason, start = ends[index] if ends else "LENGTH", 0
        for end in range(1, len(ids) + 1):
            if any(word and ids[max(end - len(word), 0) : end] == word for word in words):
                ids, reason = ids[:end], "STOP_WORDS"
                break
        for end in range(step, len(ids), step) if result._streaming else ():
            events.append((end, index, ids[start:end], None))
            start = end
        events.append((len(ids), index, ids[start:], reason))
    events.sort(key=lambda event: event[:2])
    return [
        new_response([ids], [reason], count == len(events), index, score and [score(index, end)])
        for count, (end, index, ids, reason) in enumerate(events, 1)
    ]


def steps_of(result, responses):
    """Handles one response a step, until the result is done, as iterating over a result does."""
    for response in responses:
        result._handle_response(response)
        yield response
        if result._done:
            return


def receive(result, responses):
    """For each output, what a client that reads the diffs after each response is told."""
    clients = [
        SimpleNamespace(deltas=[], text="", token_ids=[], logprobs=[], text_at_finish=None)
        for _ in range(result.sampling_params.n)
    ]
    for _ in steps_of(result, responses):
        for output in result.outputs:
            client = clients[output.index]
            client.deltas.append(output.text_diff)
            client.text += output.text_diff
            client.token_ids += output.token_ids_diff
            client.logprobs += output.logprobs_diff
            if output.finish_reason and client.text_at_finish is None:
                client.text_at_finish = client.text
    return clients


def run_request(tokenizer, candidates, step=1, **options):
    """The finished result of a request for `candidates`, and what its client received."""
    result = new_result(tokenizer, n=len(candidates), **options)
    return result, receive(result, generate(result, candidates, step))


def streamed_choices(endpoint, result, responses, **options):
    """For each index, the choices of its "chat" or "completion" events. Each has a "text"."""
    from tensorrt_llm.serve import postprocess_handlers as handlers

    n = result.sampling_params.n
    options.update(model="model", num_choices=n, tokenizer=result.tokenizer, num_prompt_tokens=1)
    if endpoint == "chat":
        args = handlers.ChatPostprocArgs(role="assistant", **options)
    else:
        args = handlers.CompletionPostprocArgs(**options)
    choices = [[] for _ in range(n)]
    for _ in steps_of(result, responses):
        for event in getattr(handlers, f"{endpoint}_stream_post_processor")(result, args):
            for choice in json.loads(event.removeprefix("data: "))["choices"]:
                if endpoint == "chat":
                    choice["text"] = choice["delta"].get("content") or ""
                choices[choice["index"]].append(choice)
    return choices
