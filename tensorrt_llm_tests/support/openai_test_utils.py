"""Plays scripted tokens through the result classes and the OpenAI handlers, with no engine."""

import json
from types import SimpleNamespace

from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from tensorrt_llm.bindings.executor import FinishReason
from tensorrt_llm.executor.result import DetokenizedGenerationResultBase, Logprob
from tensorrt_llm.serve import openai_protocol as protocol
from tensorrt_llm.serve import postprocess_handlers as handlers
from tensorrt_llm.tokenizer.tokenizer import TransformersTokenizer

CHAT = {"model": "model", "messages": [{"role": "user", "content": "Hi"}]}
COMPLETION = {"model": "model", "prompt": "Say: "}
UNUSED_NAMES = """
    additional_context_outputs additional_generation_outputs context_logits context_phase_params
    cum_log_probs generation_logits per_pos_accepted per_pos_drafted request_perf_metrics
    spec_dec_totals time_breakdown_metrics
"""
UNUSED_FIELDS = dict.fromkeys(UNUSED_NAMES.split())


def byte_level_tokenizer(*words):
    """A token for each byte and for each of `words`, and the end token `</s>`."""
    splitter = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    pieces = sorted(splitter.alphabet()) + [splitter.pre_tokenize_str(w)[0][0] for w in words]
    vocab = {piece: i for i, piece in enumerate(dict.fromkeys(pieces))}
    backend = Tokenizer(models.BPE(vocab, [], ignore_merges=True))
    backend.pre_tokenizer, backend.decoder = splitter, decoders.ByteLevel()
    inner = PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="</s>")
    return TransformersTokenizer(inner)


def encode(tokenizer, *texts):
    """The ids of `texts`, joined. No token spans two of them."""
    return [i for text in texts for i in tokenizer.encode(text, add_special_tokens=False)]


def start_request(body, tokenizer, stream_interval=1, **server_options):
    """The result, handler and handler's arguments for a chat or completions request."""
    if "messages" in body:
        request = protocol.ChatCompletionRequest(**body)
        args = handlers.ChatPostprocArgs.from_request(request)
        choices = handlers.chat_response_post_processor, handlers.chat_stream_post_processor
    else:
        request = protocol.CompletionRequest(**body)
        args = handlers.CompletionPostprocArgs.from_request(request)
        args.prompt = request.prompt
        choices = (
            handlers.completion_response_post_processor,
            handlers.completion_stream_post_processor,
        )
    vars(args).update(tokenizer=tokenizer, num_prompt_tokens=1, **server_options)
    params = request.to_sampling_params(backend="pytorch")
    params._setup(tokenizer, None, None)
    params._stream_interval = stream_interval
    result = DetokenizedGenerationResultBase(0, params, tokenizer, request.stream)
    return result, choices[request.stream], args


def engine_responses(result, candidates):
    """What the executor sends for a model that would write `candidates`, lists of ids."""
    params = result.sampling_params
    stop_words, step, events = params._get_stop_words(), params._stream_interval, []
    last_ids = {i for word in stop_words for i in word[-1:]}
    for index, ids in enumerate(candidates):
        ids, sent = ids[: params.max_tokens], 0
        for end in range(1, len(ids) + 1):
            reason = "LENGTH" if end == len(ids) else "NOT_FINISHED"
            if ids[end - 1] == params.end_id:
                reason = "END_ID"
            elif ids[end - 1] in last_ids and any(ids[:end][-len(w) :] == w for w in stop_words):
                reason = "STOP_WORDS"
            if reason != "NOT_FINISHED":
                events.append((end, index, ids[sent:end], reason))
                break
            if result._streaming and end % step == 0:
                events.append((end, index, ids[sent:end], reason))
                sent = end
    for count, (end, index, ids, reason) in enumerate(sorted(events), 1):
        fields = SimpleNamespace(
            **UNUSED_FIELDS,
            output_token_ids=[ids],
            log_probs=[[{i: Logprob(-i / 8, 1)} for i in ids]] if params.logprobs else None,
            finish_reasons=[getattr(FinishReason, reason)],
            sequence_index=index,
            is_final=count == len(events),
            decoding_iter=end,
            avg_decoded_tokens_per_iter=1.0,
        )
        yield SimpleNamespace(has_error=lambda: False, result=fields)


def serve(body, tokenizer, *candidates, **options):
    """The events of a streamed request, as strings, or else the response, as a dict."""
    result, handler, args = start_request(body, tokenizer, **options)
    events = []
    for response in engine_responses(result, candidates):
        result._handle_response(response)
        if result._streaming:
            events += handler(result, args)
        if result._done:
            break
    return events if result._streaming else handler(result, args).model_dump()


def without_nulls(fields):
    return {key: value for key, value in fields.items() if value is not None}


def parse(data):
    """JSON without its nulls."""
    return json.loads(data, object_hook=without_nulls if "null" in data else None)


def receive(body, tokenizer, *candidates, **options):
    """What a client has of each choice when the request is over, streamed or not."""
    reply = serve(body, tokenizer, *candidates, **options)
    events = reply if body["stream"] else [json.dumps(reply, check_circular=False)]
    chunks = [parse(event.removeprefix("data: ")) for event in events]
    received = [
        SimpleNamespace(text="", reasoning="", calls=[], logprobs={}, finish_reason=None)
        for _ in candidates
    ]
    for choice in (choice for chunk in chunks for choice in chunk["choices"]):
        client = received[choice["index"]]
        message = choice.get("delta") or choice.get("message") or {}
        client.text += choice.get("text") or message.get("content") or ""
        client.reasoning += message.get("reasoning_content") or ""
        client.finish_reason = choice.get("finish_reason") or client.finish_reason
        for call in message.get("tool_calls", []):
            index = call.get("index", len(client.calls))
            client.calls += [{"name": "", "arguments": ""}] * (index == len(client.calls))
            for key, text in call["function"].items():
                client.calls[index][key] += text
        for key, values in choice.get("logprobs", {}).items():
            client.logprobs.setdefault(key, []).extend(values)
    return received
