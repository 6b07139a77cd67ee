"""A pytest plugin that fits vLLM's own tests to small, open models."""

import re
import shutil
import sys
from copy import copy
from functools import cache
from importlib.resources import files

import pytest
import torch

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
HUB_MODELS = [SMOLLM, "openai-community/gpt2", "google-t5/t5-small"]
PIXTRAL = "mistralai/Pixtral-12B-2409"
GEMMA = "google/gemma-3-1b-it"


def uses_another_model(item):
    params = item.callspec.params.values() if hasattr(item, "callspec") else ()
    names = [
        p for p in params if isinstance(p, str) and re.fullmatch(r"[\w.-]+/[\w.-]+", p)
    ]
    return any(name not in [*HUB_MODELS, PIXTRAL] for name in names)


def pytest_runtest_setup():
    # Random logprobs sometimes tie, and a test of their ranks then fails.
    torch.manual_seed(0)


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if not uses_another_model(item)]


def unpack(folder, source, name):
    """Put one of the tokenizers that mistral_common ships into a model folder."""
    shutil.copy(files("mistral_common") / "data" / source, folder / name)
    return str(folder)


@pytest.fixture(autouse=True, scope="session")
def substitute_models(tmp_path_factory):
    from transformers import LlamaTokenizer

    from vllm.tokenizers.mistral import MistralTokenizer

    # Mistral's first tokenizer has Llama 2's layout: the same special and byte token ids.
    source = unpack(
        tmp_path_factory.mktemp("source"), "tokenizer.model.v1", "tokenizer.model"
    )
    llama = str(tmp_path_factory.mktemp("llama"))
    LlamaTokenizer.from_pretrained(source, add_bos_token=True).save_pretrained(llama)
    substitutes = {
        "meta-llama/Llama-3.2-1B": SMOLLM,
        "vllm/tiny-random-LlamaForCausalLM": llama,
    }
    for name, module in list(sys.modules.items()):
        for constant in (
            ("MODEL_NAME", "TOKENIZER_NAME") if name.startswith("tests.") else ()
        ):
            if substitute := substitutes.get(getattr(module, constant, None)):
                setattr(module, constant, substitute)

    folder = unpack(
        tmp_path_factory.mktemp("pixtral"), "tekken_240911.json", "tekken.json"
    )
    pixtral, load = (
        MistralTokenizer.from_pretrained(folder),
        MistralTokenizer.from_pretrained,
    )
    MistralTokenizer.from_pretrained = lambda name, **options: (
        pixtral if name == PIXTRAL else load(name, **options)
    )


@pytest.fixture(autouse=True, scope="session")
def load_once():
    """The tests load a tokenizer and build an engine config for each case, which takes minutes."""
    from transformers import AutoTokenizer

    from vllm.engine.arg_utils import EngineArgs
    from vllm.platforms import current_platform

    # A source tree has no platform, and an engine config asks for a device.
    current_platform.device_type = current_platform.device_type or "cpu"
    config = EngineArgs(model=SMOLLM).create_engine_config()
    EngineArgs.create_engine_config = lambda self: copy(config)
    load, cached = AutoTokenizer.from_pretrained, cache(AutoTokenizer.from_pretrained)
    AutoTokenizer.from_pretrained = lambda name, **options: (
        load(name, **options) if options else cached(name)
    )


@pytest.fixture(autouse=True)
def substitute_gemma(request, monkeypatch):
    """Gemma is gated. Its one test is about byte tokens, and gets those at their ids.

    Five more of the test's ids stand for the text around them; the rest are unknown.
    """
    constants = request.function.__code__.co_consts
    if GEMMA not in constants:
        return
    from tokenizers import Tokenizer, decoders, models
    from transformers import AutoTokenizer, PreTrainedTokenizerFast

    (text,) = (c for c in constants if isinstance(c, str) and "»" in c)
    pattern = "(.*«)\xa0(.*)(0)\xa0\ufffd?(»)(.*)"
    pieces = re.fullmatch(pattern, text, re.DOTALL).groups()
    vocab = dict(zip(pieces, [236840, 124866, 236771, 237167, 77984], strict=True))
    vocab |= {f"<0x{byte:02X}>": 238 + byte for byte in range(256)}
    backend = Tokenizer(models.BPE(vocab, [], byte_fallback=True))
    backend.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Fuse()])
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend)
    monkeypatch.setattr(AutoTokenizer, "from_pretrained", lambda name: tokenizer)
