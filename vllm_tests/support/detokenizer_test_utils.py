"""Small tokenizers, and ways to run vLLM's detokenizers on scripted tokens."""

import inspect
import string
import tracemalloc
from contextlib import contextmanager
from functools import cache

from tokenizers import Tokenizer, decoders, models, normalizers
from transformers import AutoTokenizer, PreTrainedTokenizerFast
from transformers.convert_slow_tokenizer import bytes_to_unicode

from vllm.sampling_params import SamplingParams
from vllm.tokenizers.hf import get_cached_tokenizer
from vllm.v1.engine import EngineCoreRequest
from vllm.v1.engine.detokenizer import IncrementalDetokenizer
from vllm.v1.engine.output_processor import OutputProcessor

CHILI = "🌶".encode()
DASH_AND_A_PART = 12045  # gpt2: "ー" and the first two bytes of another character


@cache
def load(name):
    return get_cached_tokenizer(AutoTokenizer.from_pretrained(name))


def gpt2():
    """Byte-level BPE. Splits Thai, Burmese, most CJK and emoji into several tokens."""
    return load("openai-community/gpt2")


def smollm():
    """Byte-level BPE with special tokens that `all_special_ids` does not list."""
    return load("HuggingFaceTB/SmolLM2-135M-Instruct")


def t5():
    """Metaspace: a token loses its leading space at the start of the text."""
    return load("google-t5/t5-small")


@cache
def fallback():
    """Llama 2's layout: a few pieces, and one token a byte for everything else."""
    pieces = ["<unk>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    pieces += ["▁", "▁o", "▁ok", "é", "\ufffd", *string.ascii_letters]
    vocab = {piece: i for i, piece in enumerate(pieces)}
    merges = [("▁", "o"), ("▁o", "k")]
    backend = Tokenizer(models.BPE(vocab, merges, byte_fallback=True))
    backend.normalizer = normalizers.Replace(" ", "▁")
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    backend.decoder = decoders.Sequence([*steps, decoders.Strip(" ", 1, 0)])
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="</s>")
    return get_cached_tokenizer(tokenizer)


def spell(tokenizer, *parts):
    """Token ids: a str is encoded, bytes take one token each, and an int is an id."""
    ids = []
    for part in parts:
        if isinstance(part, str):
            ids += tokenizer.encode(part, add_special_tokens=False)
        elif isinstance(part, bytes):
            vocab, chars = tokenizer.get_vocab(), bytes_to_unicode()
            ids += [vocab.get(f"<0x{byte:02X}>") or vocab[chars[byte]] for byte in part]
        else:
            ids.append(part)
    return ids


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


def make_processor(tokenizer, **options):
    names = inspect.signature(OutputProcessor).parameters
    stats = "log_stats" if "log_stats" in names else "collect_stats"
    return OutputProcessor(tokenizer, **{stats: False}, **options)


def stream(tokenizer, prompt, output, cls=None, step=1, **params):
    """The joined deltas of `output`, `step` tokens at a time, up to a stop string."""
    make = cls or IncrementalDetokenizer.from_new_request
    detokenizer, text = make(tokenizer, make_request(prompt, **params)), ""
    for start in range(0, len(output), step):
        if detokenizer.update(output[start : start + step], False) is not None:
            break
        text += detokenizer.get_next_output_text(finished=False, delta=True)
    return text + detokenizer.get_next_output_text(finished=True, delta=True)


class CountingDecoder:
    def __init__(self, decoder):
        self.decoder = decoder
        self.num_tokens = 0

    def decode_chain(self, tokens):
        self.num_tokens += len(tokens)
        return [self.decoder.decode(tokens)]


@contextmanager
def count_decoded(tokenizer):
    """Counts the tokens that reach the tokenizer's decoder, from Python or Rust."""
    backend = tokenizer.backend_tokenizer
    counter = CountingDecoder(backend.decoder)
    backend.decoder = decoders.Decoder.custom(counter)
    try:
        yield counter
    finally:
        backend.decoder = counter.decoder


@contextmanager
def trace_memory():
    """Gives a function that measures how far memory use rises during a call."""

    def bytes_allocated(function, *args):
        tracemalloc.reset_peak()
        before, _ = tracemalloc.get_traced_memory()
        function(*args)
        return tracemalloc.get_traced_memory()[1] - before

    tracemalloc.start()
    try:
        yield bytes_allocated
    finally:
        tracemalloc.stop()
