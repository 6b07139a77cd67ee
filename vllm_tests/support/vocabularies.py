"""The tokenizers under test, and a way to spell token ids with them."""

import shutil
import string
import tempfile
from functools import cache
from importlib.resources import files

from tokenizers import Tokenizer, decoders, models, normalizers
from transformers import AutoTokenizer, PreTrainedTokenizerFast
from transformers.convert_slow_tokenizer import bytes_to_unicode

from vllm.tokenizers.hf import get_cached_tokenizer

CHILI = "🌶".encode()


@cache
def gpt2():
    """Byte-level BPE. Splits Thai, Burmese, most CJK and emoji into several tokens."""
    return get_cached_tokenizer(AutoTokenizer.from_pretrained("openai-community/gpt2"))


@cache
def smollm():
    """Byte-level BPE with special tokens that `all_special_ids` does not list."""
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    return get_cached_tokenizer(AutoTokenizer.from_pretrained(name))


@cache
def t5():
    """Metaspace: a token loses its leading space at the start of the text."""
    return get_cached_tokenizer(AutoTokenizer.from_pretrained("google-t5/t5-small"))


@cache
def fallback():
    """Llama 2's layout: a few pieces, and one token a byte for everything else."""
    pieces = ["<unk>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    pieces += ["▁", "▁o", "▁ok", "é", "\ufffd", *string.ascii_letters]
    vocab = {piece: i for i, piece in enumerate(pieces)}
    backend = Tokenizer(
        models.BPE(vocab, [("▁", "o"), ("▁o", "k")], byte_fallback=True)
    )
    backend.normalizer = normalizers.Replace(" ", "▁")
    backend.decoder = decoders.Sequence(
        [
            decoders.Replace("▁", " "),
            decoders.ByteFallback(),
            decoders.Fuse(),
            decoders.Strip(" ", 1, 0),
        ]
    )
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="</s>")
    return get_cached_tokenizer(tokenizer)


def load_mistral(source, name):
    from vllm.tokenizers.mistral import MistralTokenizer

    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(files("mistral_common") / "data" / source, f"{folder}/{name}")
        return MistralTokenizer.from_pretrained(folder)


@cache
def tekken():
    """Not a Hugging Face tokenizer: a token that is part of a character is a `bytes`."""
    return load_mistral("tekken_240911.json", "tekken.json")


@cache
def sentencepiece():
    """Not a Hugging Face tokenizer: byte fallback by SentencePiece itself."""
    return load_mistral(
        "mistral_instruct_tokenizer_240323.model.v3", "tokenizer.model.v3"
    )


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
