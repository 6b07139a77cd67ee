"""A pytest plugin that gives vLLM's parser tests stand-in tokenizers.

A Mistral model gets a tokenizer that mistral_common ships, at the model's version. Any other
model that is not at hand gets GPT-2's, with a token for each tag that the parsers spell out.
"""

import gc
import json
import os
import re
import shutil
from copy import deepcopy
from functools import cache
from importlib.resources import files
from pathlib import Path

from mistral_common.tokens.tokenizers.base import SpecialTokens
from mistral_common.tokens.tokenizers.tekken import Tekkenizer
from transformers import AutoTokenizer

GPT2 = "openai-community/gpt2"
TAG = re.compile(r'(?<=")(?:<[^\s<>"=\\{(]+>|\[/?[A-Z_]+\])(?=")|<｜[\w▁]+｜>')
SPELLED = "</function>", "</parameter>", "</invoke>"


def tags():
    sources = Path(os.environ["STREAMFIX_UNPATCHED"], "vllm")
    paths = [*sources.glob("parser/*.py"), *sources.glob("*/*_parser.py")]
    found = {tag for path in paths for tag in TAG.findall(path.read_text("utf-8"))}
    return sorted(found.difference(SPELLED))


def write_mistral(name):
    """A folder with a tokenizer of the version that the model `name` has."""
    folder, data = Path(name).resolve(), files("mistral_common") / "data"
    folder.mkdir(parents=True, exist_ok=True)
    if "7B" in name:
        source = data / "mistral_instruct_tokenizer_240323.model.v3"
        shutil.copy(source, folder / "tokenizer.model.v3")
        return str(folder)

    model = json.loads((data / "tekken_240911.json").read_text("utf-8"))
    special = [token["token_str"] for token in Tekkenizer.DEPRECATED_SPECIAL_TOKENS]
    special += [SpecialTokens.args, SpecialTokens.call_id]
    model["config"]["version"] = "v13" if name.endswith("2509") else "v11"
    if name.endswith("2509"):
        special += [SpecialTokens.begin_think, SpecialTokens.end_think]
    model["special_tokens"] = [
        {"rank": rank, "token_str": token, "is_control": True}
        for rank, token in enumerate(special)
    ]
    (folder / "tekken.json").write_text(json.dumps(model))
    return str(folder)


def substitute_tokenizers():
    import vllm.tokenizers
    from vllm.tokenizers.hf import get_cached_tokenizer
    from vllm.tokenizers.mistral import MistralTokenizer

    load, load_mistral = AutoTokenizer.from_pretrained, MistralTokenizer.from_pretrained

    @cache
    def gpt2(tagged):
        tokenizer = load(GPT2)
        tokenizer.add_tokens(tags() if tagged else [])
        return tokenizer

    @cache
    def plain(name):
        return deepcopy(gpt2("gpt2" not in name))

    @cache
    def mistral(name):
        return load_mistral(write_mistral(name))

    @cache
    def wrapped(name):
        if name.startswith("mistralai/"):
            return mistral(name)
        return get_cached_tokenizer(gpt2("gpt2" not in name))

    AutoTokenizer.from_pretrained = lambda name, **_: plain(name)
    MistralTokenizer.from_pretrained = lambda name, **_: mistral(name)
    vllm.tokenizers.get_tokenizer = lambda tokenizer_name, **_: wrapped(tokenizer_name)


def pytest_configure():
    from vllm.platforms import current_platform

    # Harmony would download its vocabulary.
    os.environ.setdefault("TIKTOKEN_ENCODINGS_BASE", os.getcwd())
    # A source tree has no platform, and an engine config asks for a device.
    current_platform.device_type = current_platform.device_type or "cpu"
    substitute_tokenizers()

    # The replay tests refuse to load while any parser lacks samples, as two do.
    from tests.parser.engine import trace_builder

    for name in "ergo", "qwen4":
        trace_builder._BUILDERS.setdefault(name, trace_builder._BUILDERS["qwen3"])


def pytest_collection_finish():
    gc.freeze()
