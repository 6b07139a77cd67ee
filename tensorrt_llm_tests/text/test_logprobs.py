"""Logprobs follow the text, however many tokens a response carries."""

import pytest
from openai_test_utils import (
    CHAT,
    COMPLETION,
    byte_level_tokenizer,
    encode,
    engine_responses,
    receive,
    start_request,
)
from tokenizers import Tokenizer, decoders, models
from transformers import PreTrainedTokenizerFast

from tensorrt_llm.tokenizer.tokenizer import TransformersTokenizer

pytestmark = pytest.mark.cpu_only

WORDS = ["A", " wonderful", " day"]
BYTE_LEVEL = byte_level_tokenizer(*WORDS)


def sentencepiece(*pieces):
    """Like Llama 2's tokenizer, with the ids 0, 1, ... for `pieces`."""
    pieces = [*pieces, "a", *(f"<0x{byte:02X}>" for byte in range(256))]
    vocab = {piece: i for i, piece in enumerate(dict.fromkeys(pieces))}
    backend = Tokenizer(models.BPE(vocab, [], byte_fallback=True))
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    backend.decoder = decoders.Sequence([*steps, decoders.Strip(" ", 1)])
    inner = PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="</s>")
    return TransformersTokenizer(inner)


@pytest.fixture(params=[1, 3, None], ids=["one token", "three tokens", "unstreamed"])
def logprobs(request):
    def run(body, tokenizer, *candidates):
        body = body | {"logprobs": 1, "stream": bool(request.param), "n": len(candidates)}
        choices = receive(body, tokenizer, *candidates, stream_interval=request.param or 1)
        return choices[-1].logprobs

    return run


@pytest.mark.parametrize("echo, offsets", [(False, [0, 1, 11]), (True, [5, 6, 16])])
def test_offset_is_where_the_token_starts(logprobs, echo, offsets):
    got = logprobs(COMPLETION | {"echo": echo}, BYTE_LEVEL, encode(BYTE_LEVEL, *WORDS))
    assert got["text_offset"] == offsets


def test_each_choice_has_its_own_offsets(logprobs):
    got = logprobs(COMPLETION, BYTE_LEVEL, encode(BYTE_LEVEL, " day"), encode(BYTE_LEVEL, *WORDS))
    assert got["text_offset"] == [0, 1, 11]


@pytest.mark.parametrize(
    "tokenizer, ids",
    [
        (BYTE_LEVEL, encode(BYTE_LEVEL, "A", "é!", "</s>")),
        (sentencepiece("▁A", "<0xC3>", "<0xA9>", "!", "</s>"), [0, 1, 2, 3, 4]),
    ],
)
def test_bytes_join_to_the_text(logprobs, tokenizer, ids):
    content = logprobs(CHAT, tokenizer, ids)["content"]
    assert [bytes(entry["bytes"]) for entry in content] == [b"A", b"\xc3", b"\xa9", b"!", b""]
    assert content[-1]["token"] == "</s>"
    assert logprobs(COMPLETION, tokenizer, ids)["text_offset"] == [0, 1, 1, 2, 3]


def test_tokens_keep_their_spaces(logprobs):
    tokenizer = sentencepiece("▁A", "▁wonderful", "▁day")
    got = logprobs(COMPLETION, tokenizer, [0, 1, 2])
    assert got["tokens"] == [token for top in got["top_logprobs"] for token in top] == WORDS
    content = logprobs(CHAT | {"top_logprobs": 1}, tokenizer, [0, 1, 2])["content"]
    assert [entry["top_logprobs"][0]["token"] for entry in content] == WORDS


def test_offsets_after_an_unfinished_character(logprobs):
    ids = [*encode(BYTE_LEVEL, "好")[:2], *encode(BYTE_LEVEL, "A")]
    assert logprobs(COMPLETION, BYTE_LEVEL, ids)["text_offset"] == [0, 0, 1]
    # With byte fallback, each invalid byte is a U+FFFD of its own.
    tokenizer = sentencepiece("<0xE5>", "<0xA5>", "A")
    assert logprobs(COMPLETION, tokenizer, [0, 1, 2])["text_offset"] == [0, 0, 2]


def test_special_tokens_count_if_they_are_kept(logprobs):
    body = CHAT | {"skip_special_tokens": False}
    [entry] = logprobs(body, BYTE_LEVEL, encode(BYTE_LEVEL, "</s>"))["content"]
    assert bytes(entry["bytes"]) == b"</s>"


def test_an_unstreamed_response_can_be_built_again():
    result, handler, args = start_request(COMPLETION | {"logprobs": 1}, BYTE_LEVEL)
    result._handle_response(next(engine_responses(result, [encode(BYTE_LEVEL, *WORDS)])))
    assert handler(result, args).choices == handler(result, args).choices


def test_a_tokenizers_own_decode_is_used():
    class Shouting(TransformersTokenizer):
        def decode(self, *args, **kwargs):
            return super().decode(*args, **kwargs).upper()

    body = COMPLETION | {"logprobs": 1, "stream": False}
    [got] = receive(body, Shouting(BYTE_LEVEL.tokenizer), encode(BYTE_LEVEL, *WORDS))
    assert "".join(got.logprobs["tokens"]) == got.text == "A WONDERFUL DAY"
