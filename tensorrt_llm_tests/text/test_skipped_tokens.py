"""A stream skips the special tokens that decode skips, and does not keep them."""

from unittest import mock

import pytest
from tokenizers.decoders import DecodeStream

from tensorrt_llm.tokenizer import tokenizer as tokenizer_module

from ..support.text_engine import run_request
from ..support.text_tokenizers import BACKENDS, byte_level, encode_each, metaspace, use_backend


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("skip, text", [(True, "a ok"), (False, "a<turn></s> ok")])
def test_special_token_outside_all_special_ids(backend, skip, text):
    ids = encode_each(metaspace(), "a", "<turn>", "</s>", "ok")
    with use_backend(backend):
        _, [client] = run_request(metaspace(), [ids], skip_special_tokens=skip)
    assert client.text == metaspace().decode(ids, skip_special_tokens=skip) == text


def test_run_of_skipped_tokens_does_not_pile_up_in_the_decode_stream():
    stream = mock.Mock(wraps=DecodeStream(skip_special_tokens=True))
    ids = encode_each(byte_level(), "a", "<|endoftext|>" * 100, " b")
    with (
        use_backend("HF"),
        mock.patch.object(tokenizer_module, "DecodeStream", return_value=stream),
    ):
        _, [client] = run_request(byte_level(), [ids])
    assert client.text == "a b"
    assert stream.step.call_count <= 2
