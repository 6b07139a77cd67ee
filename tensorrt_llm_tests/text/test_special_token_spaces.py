"""A Python tokenizer's special tokens are spaced the same streamed and unstreamed."""

import pytest

from ..support.text_engine import run_request
from ..support.text_tokenizers import encode_each, python_bytes


@pytest.mark.parametrize("spaces", [True, False])
def test_stream_adds_spaces_only_if_decode_does(spaces):
    options = {"skip_special_tokens": False, "spaces_between_special_tokens": spaces}
    ids = encode_each(python_bytes(), "a</s></s>b")
    _, [client] = run_request(python_bytes(), [ids], **options)
    assert client.text == python_bytes().decode(ids, **options)
