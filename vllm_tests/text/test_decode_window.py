"""The slow detokenizer keeps a few tokens that have text, and nothing else."""

from copy import deepcopy
from importlib.resources import files
from shutil import copy

import pytest

from vllm.tokenizers.detokenizer_utils import detokenize_incrementally
from vllm.tokenizers.mistral import MistralTokenizer
from vllm.v1.engine.detokenizer import SlowIncrementalDetokenizer as Slow

from ..support.detokenizer_test_utils import (
    CHILI,
    fallback,
    gpt2,
    make_request,
    smollm,
    spell,
    stream,
    t5,
    trace_memory,
)


@pytest.mark.parametrize("skip, text", [(True, " a b"), (False, " a<repo_name> b")])
def test_special_token_that_the_config_does_not_name(skip, text):
    prompt, output = spell(smollm(), "Hi"), spell(smollm(), " a<repo_name> b")
    assert smollm().decode(output, skip_special_tokens=skip) == text
    assert stream(smollm(), prompt, output, Slow, skip_special_tokens=skip) == text
    delta = detokenize_incrementally(smollm(), output[:2], None, 0, 0, skip)[1]
    assert delta == ("" if skip else "<repo_name>")


@pytest.mark.parametrize("cls", [Slow, None])
def test_token_that_becomes_special_after_a_request(cls):
    tokenizer = deepcopy(fallback())
    prompt, output = spell(tokenizer, "Hi"), spell(tokenizer, "aéb")
    assert stream(tokenizer, prompt, output, cls) == "aéb"
    tokenizer.add_special_tokens({"additional_special_tokens": ["é"]})
    assert stream(tokenizer, prompt, output, cls) == "ab"


@pytest.mark.parametrize("count", [1, 7, 300])
def test_leading_space_after_special_tokens(count):
    prompt = spell(t5(), "Hi", *[t5().eos_token_id] * count)
    assert stream(t5(), prompt, spell(t5(), "world"), Slow) == " world"


def test_mistral_has_no_text_for_special_tokens_that_it_keeps(tmp_path):
    source = "mistral_instruct_tokenizer_240323.model.v3"
    copy(files("mistral_common") / "data" / source, tmp_path / "tokenizer.model.v3")
    tokenizer = MistralTokenizer.from_pretrained(str(tmp_path))
    prompt = spell(tokenizer, "Hi", *[tokenizer.eos_token_id] * 7)
    output = spell(tokenizer, "world")
    assert stream(tokenizer, prompt, output, skip_special_tokens=False) == " world"


def test_space_token_is_not_taken_for_a_skipped_one():
    prompt, output = spell(fallback(), "Hi"), spell(fallback(), "  a")
    assert stream(fallback(), prompt, output, Slow) == "  a"


@pytest.mark.parametrize("unknown", [1000, -1])
def test_ids_outside_the_vocabulary(unknown):
    prompt = spell(fallback(), "Hi", *[1000] * 7)
    output = spell(fallback(), " ok", CHILI[:2], unknown, CHILI[2:], " ok")
    assert stream(fallback(), prompt, output, Slow) == " ok🌶 ok"


def test_memory_does_not_grow_with_the_prompt_or_each_token():
    request = make_request(spell(gpt2(), " word") * 100_000)
    detokenizer, output = Slow(gpt2(), request), spell(gpt2(), " a") * 5000
    with trace_memory() as bytes_allocated:
        assert bytes_allocated(Slow, gpt2(), request) < 50_000
        # An id and its text take some 20 bytes; a string takes over 50.
        assert bytes_allocated(detokenizer.update, output, False) < 40 * len(output)
    assert detokenizer.output_token_ids == output
    assert detokenizer.output_text == " a" * 5000
