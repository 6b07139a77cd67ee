"""With byte fallback, an invalid byte does not damage the text around it in any mode."""

import pytest

from ..support.text_engine import run_request
from ..support.text_tokenizers import BACKENDS, byte_fallback, use_backend


def byte_pieces(data):
    return [f"<0x{byte:02X}>" for byte in data]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("streaming, step", [(True, 1), (True, 4), (False, 1)])
@pytest.mark.parametrize(
    "pieces, text",
    [
        ([*byte_pieces(b"\n\xe1"), "▁ok"], "\n� ok"),
        (byte_pieces("ข้อ".encode()[:-1]), "ข้��"),
        (["a", *byte_pieces("ข".encode() + b"\xe1"), "▁", "▁ok"], "aข�  ok"),
        (byte_pieces("ข�".encode()), "ข�"),
        (byte_pieces("ข�".encode() + b"\xe1"), "ข����"),
        (byte_pieces(("ข้อ" * 10).encode()[:-2]), "ข้อ" * 9 + "ข้�"),
    ],
)
def test_complete_characters_survive(backend, streaming, step, pieces, text):
    ids = byte_fallback().convert_tokens_to_ids(pieces)
    with use_backend(backend):
        result, [client] = run_request(byte_fallback(), [ids], step, streaming=streaming)
    assert client.text == result.outputs[0].text == text
