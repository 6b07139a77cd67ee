"""An invalid byte costs one U+FFFD, and the text around it survives, in every mode."""

from unittest import mock

import pytest
from result_test_utils import encode_each, run_request, word_tokenizer
from tokenizers import Tokenizer, decoders, models
from transformers import PreTrainedTokenizerFast

from tensorrt_llm.tokenizer import tokenizer as tokenizer_module

pytestmark = pytest.mark.cpu_only


@pytest.fixture(autouse=True, params=["HF", "TRTLLM"])
def backend(request, monkeypatch):
    monkeypatch.setattr(tokenizer_module, "TLLM_INCREMENTAL_DETOKENIZATION_BACKEND", request.param)


def spelled(data):
    return [f"<0x{byte:02X}>" for byte in data]


def byte_fallback_tokenizer(known_bytes=range(256)):
    """Built like Llama 2's."""
    pieces = [*spelled(known_bytes), "a", "▁", "▁ok", "��", "one", "two"]
    backend = Tokenizer(models.BPE({piece: i for i, piece in enumerate(pieces)}, []))
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    backend.decoder = decoders.Sequence([*steps, decoders.Strip(" ", 1)])
    inner = PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="</s>")
    return tokenizer_module.TransformersTokenizer(inner)


@pytest.mark.parametrize("streaming, step", [(True, 1), (True, 4), (False, 1)])
@pytest.mark.parametrize(
    "pieces, text",
    [
        ([*spelled(b"\n\xe1"), "▁ok"], "\n� ok"),
        ([*spelled(b"\xe1\n"), "▁ok"], "�\n ok"),
        ([*spelled(b"\xe1" + "\nข้อ".encode()), "▁ok"], "�\nข้อ ok"),
        (spelled("ข้อ".encode()[:-1]), "ข้��"),
        (["a", *spelled("ข".encode() + b"\xe1"), "▁", "▁ok"], "aข�  ok"),
        (spelled("ข�".encode()), "ข�"),
        (spelled("ข�".encode() + b"\xe1"), "ข��"),
        ([*spelled(b"\xff" * 5 + b"\xe0\xb8"), "</s>", *spelled(b"\x82")], "�����ข"),
        (spelled(("ข้อ🌶" * 10).encode()[:-1]), "ข้อ🌶" * 9 + "ข้อ���"),
    ],
)
def test_valid_characters_survive(streaming, step, pieces, text):
    tokenizer = byte_fallback_tokenizer()
    ids = tokenizer.convert_tokens_to_ids(pieces)
    result, [client] = run_request(tokenizer, [ids], step, streaming=streaming)
    assert client.text == result.outputs[0].text == text


def test_decode_still_takes_a_single_id():
    tokenizer = byte_fallback_tokenizer()
    assert tokenizer.decode(tokenizer.convert_tokens_to_ids("��")) == "��"


def test_late_special_token_and_unknown_id_give_no_text_after_invalid_bytes():
    tokenizer = byte_fallback_tokenizer()
    run_request(tokenizer, [tokenizer.convert_tokens_to_ids(["a"])])
    tokenizer.tokenizer.add_special_tokens({"pad_token": "<late>"})
    ids = tokenizer.convert_tokens_to_ids([*spelled(b"\xff" * 5), "<late>", "▁", "a"])
    assert run_request(tokenizer, [[*ids, 9999]])[1][0].text == "����� a"


@pytest.mark.parametrize("step", [1, 20])
def test_run_of_invalid_bytes_is_decoded_at_a_flat_cost(step):
    tokenizer = word_tokenizer()
    ids = encode_each(tokenizer, "ข")[:1] * 200
    backend, sizes = tokenizer.tokenizer.backend_tokenizer, []

    class Spy:
        def decode_chain(self, tokens):
            sizes.append(len(tokens))
            return [decoders.ByteLevel().decode(tokens)]

    backend.decoder = decoders.Decoder.custom(Spy())
    _, [client] = run_request(tokenizer, [ids], step)
    assert client.text == "�" * 200
    assert max(sizes) <= step + 8


@pytest.mark.parametrize(
    "pieces, stop, step, interval",
    [
        (["one", "two", *spelled("🌶".encode())], "two🌶", 4, 24),
        (["one", "▁", "two"], " t", 1, 24),
        (["one", *spelled(b"\xff" * 5), "two"], "�����t", 1, 1),
    ],
)
def test_start_of_a_stop_string_still_waits(pieces, stop, step, interval):
    tokenizer = byte_fallback_tokenizer()
    ids = tokenizer.convert_tokens_to_ids(pieces)
    _, [client] = run_request(tokenizer, [ids], step, stream_interval=interval, stop=stop)
    assert client.text == "one"


@pytest.mark.parametrize("streaming", [True, False])
def test_character_spans_unknown_ids(streaming):
    tokenizer = byte_fallback_tokenizer()
    first, *rest = tokenizer.convert_tokens_to_ids(spelled("ข".encode()))
    _, [client] = run_request(tokenizer, [[first, *[9999] * 9, *rest]], streaming=streaming)
    assert client.text == "ข"


@pytest.mark.parametrize("streaming, interval", [(True, 1), (True, 32), (False, 1)])
def test_vocabulary_that_cannot_spell_the_replacement_character(streaming, interval):
    tokenizer = byte_fallback_tokenizer(range(0xE2, 0xEF))
    ids = tokenizer.convert_tokens_to_ids(["a", "<0xE2>", "▁ok"])
    _, [client] = run_request(tokenizer, [ids], streaming=streaming, stream_interval=interval)
    assert client.text == "a� ok"


def test_decode_stream_takes_over_again_after_invalid_bytes():
    tokenizer = word_tokenizer()
    ids = encode_each(tokenizer, "ข")[:1] * 50 + encode_each(tokenizer, "abc")
    with mock.patch.object(tokenizer_module, "DecodeStream", wraps=decoders.DecodeStream) as new:
        text, states = "", None
        for tid in ids:
            text, states = tokenizer.hf_decode_incrementally([tid], text, states)
    assert (text, new.call_count) == ("�" * 50 + "abc", 2)
