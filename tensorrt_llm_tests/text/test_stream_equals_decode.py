"""decode_incrementally leaves out and spaces the tokens that decode does."""

import string
from unittest import mock

import pytest
from result_test_utils import encode_each, run_request, word_tokenizer
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers
from transformers import ByT5Tokenizer, PreTrainedTokenizerFast

from tensorrt_llm.tokenizer import tokenizer as tokenizer_module

pytestmark = pytest.mark.cpu_only


@pytest.fixture(autouse=True, params=["HF", "TRTLLM"])
def backend(request, monkeypatch):
    monkeypatch.setattr(tokenizer_module, "TLLM_INCREMENTAL_DETOKENIZATION_BACKEND", request.param)


def metaspace_tokenizer():
    """Built like T5's. It has a special token, <turn>, that is not in all_special_ids."""
    pieces = ["▁", "▁ok", "▁fine", *string.ascii_letters, *string.punctuation]
    backend = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces]))
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    backend.add_special_tokens([AddedToken("<turn>", normalized=False)])
    inner = PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="</s>")
    return tokenizer_module.TransformersTokenizer(inner)


def stream(tokenizer, *texts, step=1, **options):
    return run_request(tokenizer, [encode_each(tokenizer, *texts)], step, **options)[1][0]


@pytest.mark.parametrize("skip, text", [(True, "a ok"), (False, "a<turn></s> ok")])
def test_special_token_outside_all_special_ids(skip, text):
    client = stream(metaspace_tokenizer(), "a", "<turn>", "</s>", "ok", skip_special_tokens=skip)
    assert client.text == text


def test_special_token_that_is_added_after_a_first_request():
    tokenizer = metaspace_tokenizer()
    assert stream(tokenizer, "a", "</s>", "ok").text == "a ok"
    tokenizer.tokenizer.add_special_tokens({"pad_token": "<late>"})
    assert stream(tokenizer, "a", "<late>", "ok").text == "a ok"


def test_run_of_skipped_tokens_does_not_pile_up_in_the_decode_stream():
    spy = mock.Mock(wraps=decoders.DecodeStream(skip_special_tokens=True))
    with mock.patch.object(tokenizer_module, "DecodeStream", return_value=spy):
        assert stream(metaspace_tokenizer(), "ok", "</s>" * 100, "ok").text == "ok ok"
    assert spy.step.call_count <= 2


@pytest.mark.parametrize("spaces", [True, False])
def test_special_tokens_are_spaced_only_if_decode_does_it(spaces):
    tokenizer = tokenizer_module.TransformersTokenizer(ByT5Tokenizer())
    options = {"skip_special_tokens": False, "spaces_between_special_tokens": spaces}
    text = tokenizer.decode(encode_each(tokenizer, "a</s></s>b"), **options)
    assert stream(tokenizer, "a</s></s>b", **options).text == text


@pytest.mark.parametrize("skip", [True, False])
def test_token_that_the_tokenizers_own_decode_drops(skip):
    class Timed(PreTrainedTokenizerFast):
        def decode(self, *args, **options):
            return super().decode(*args, **options).replace("<|0.00|>", "").strip()

    inner = Timed(
        tokenizer_object=word_tokenizer("ok").tokenizer.backend_tokenizer, eos_token="</s>"
    )
    inner.add_tokens(["<|0.00|>", "<think>", "\n\n"])
    tokenizer = tokenizer_module.TransformersTokenizer(inner)
    client = stream(tokenizer, "<|0.00|>ok<think>\n\nok<|0.00|>", skip_special_tokens=skip)
    assert client.text == "ok<think>\n\nok"


def test_whitespace_that_starts_a_stop_string_is_not_sent():
    client = stream(word_tokenizer("ok"), " ok", "\n", "ok", stream_interval=24, stop="\no")
    assert client.text == " ok"
