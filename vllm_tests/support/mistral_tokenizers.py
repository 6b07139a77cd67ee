"""The tokenizers that mistral_common ships, which take vLLM's slow path."""

import shutil
import tempfile
from functools import cache
from importlib.resources import files

from vllm.tokenizers.mistral import MistralTokenizer


def load_mistral(source, name):
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(files("mistral_common") / "data" / source, f"{folder}/{name}")
        return MistralTokenizer.from_pretrained(folder)


@cache
def tekken():
    """Byte-level: a token that is part of a character is a `bytes`."""
    return load_mistral("tekken_240911.json", "tekken.json")


@cache
def sentencepiece():
    """Byte fallback by SentencePiece itself."""
    source = "mistral_instruct_tokenizer_240323.model.v3"
    return load_mistral(source, "tokenizer.model.v3")
