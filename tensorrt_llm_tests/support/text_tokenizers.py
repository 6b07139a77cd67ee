"""Real tokenizers of each family, wrapped as the LLM API wraps them."""

import functools
import string
from unittest import mock

from tokenizers import AddedToken, Tokenizer, decoders, models, normalizers, pre_tokenizers
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from tensorrt_llm.tokenizer import tokenizer as tokenizer_module
from tests.shared.oracle import Oracle

BACKENDS = ["HF", "TRTLLM"]


def use_backend(backend):
    """A context in which TLLM_INCREMENTAL_DETOKENIZATION_BACKEND is `backend`."""
    return mock.patch.object(tokenizer_module, "TLLM_INCREMENTAL_DETOKENIZATION_BACKEND", backend)


@functools.cache
def text_of(tokenizer):
    """What ids read as, given whether to skip special tokens: by their bytes, if it has bytes."""
    inner = tokenizer.tokenizer
    if inner is byte_level().tokenizer or inner is byte_fallback().tokenizer:
        return Oracle.from_backend(inner.backend_tokenizer).text
    return lambda ids, skip: inner.decode(ids, skip_special_tokens=skip)


@functools.cache
def byte_level():
    """gpt2, which splits Thai, CJK and emoji characters over several tokens."""
    inner = AutoTokenizer.from_pretrained("openai-community/gpt2")
    return tokenizer_module.TransformersTokenizer(inner)


@functools.cache
def t5():
    """Metaspace, with space clean-up."""
    inner = AutoTokenizer.from_pretrained("google-t5/t5-small", clean_up_tokenization_spaces=True)
    return tokenizer_module.TransformersTokenizer(inner)


def with_special_tokens(backend):
    """Adds an end token, and a special token that is not in `all_special_ids`."""
    backend.add_special_tokens([AddedToken(text, normalized=False) for text in ("</s>", "<turn>")])
    inner = PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="</s>")
    return tokenizer_module.TransformersTokenizer(inner)


@functools.cache
def byte_fallback():
    """Built like Llama 2's: what is not in the vocabulary is spelled with a token a byte."""
    merges = [("▁", "a"), ("a", "b"), ("▁", "o"), ("▁o", "k"), ("▁", "E"), ("N", "D"), ("▁", "▁")]
    pieces = [f"<0x{byte:02X}>" for byte in range(256)]
    pieces += [*"▁ก好", *string.ascii_letters, *string.punctuation, *map("".join, merges)]
    vocab = {piece: i for i, piece in enumerate(pieces)}
    backend = Tokenizer(models.BPE(vocab, merges, byte_fallback=True))
    backend.normalizer = normalizers.Sequence(
        [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    )
    backend.decoder = decoders.Sequence(
        [
            decoders.Replace("▁", " "),
            decoders.ByteFallback(),
            decoders.Fuse(),
            decoders.Strip(" ", 1),
        ]
    )
    return with_special_tokens(backend)


@functools.cache
def metaspace():
    """Metaspace without space clean-up, with Thai, CJK and emoji in its vocabulary."""
    pieces = ["<unk>", "▁a", "ab", "▁ok", "▁E", "ND", "▁你", "ตอบ", *"▁\n你好世界ー🌶🙂"]
    pieces += [*string.ascii_letters, *string.punctuation, *map(chr, range(0xE01, 0xE5C))]
    backend = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=0))
    backend.pre_tokenizer = pre_tokenizers.Metaspace()
    backend.decoder = decoders.Metaspace()
    return with_special_tokens(backend)
