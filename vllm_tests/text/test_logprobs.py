"""Logprobs follow the text of a completion or a chat, streamed or not."""

from functools import cache
from importlib.resources import files
from shutil import copy

import pytest
from tokenizers import Tokenizer, decoders, models
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from vllm.tokenizers.mistral import MistralTokenizer

from ..support.logprobs_test_utils import receive

EOS = "<|endoftext|>"
DASH_AND_A_PART = 12045  # "ー" and the first two bytes of another character

pytestmark = pytest.mark.parametrize(
    "delivery",
    [{}, {"stream": True}, {"stream": True, "pace": [3], "stop": ["never met"]}],
    ids=["unstreamed", "streamed", "held-back"],
)


@cache
def load(**options):
    return AutoTokenizer.from_pretrained("openai-community/gpt2", **options)


@pytest.fixture
def gpt2():
    return load()


@pytest.mark.parametrize(
    "text, offsets",
    [
        ("A wonderful day", [0, 1, 11]),
        (f"A{EOS} day{EOS}", [0, 1, 1, 5]),
        ("A 🌶 day", [0, 1, 2, 2, 3]),
        ("A\ufffd day", [0, 1, 2]),
    ],
)
@pytest.mark.parametrize("as_ids", [False, True])
def test_text_offset_is_where_the_token_starts(gpt2, delivery, text, offsets, as_ids):
    options = {"logprobs": 1, "return_tokens_as_token_ids": as_ids, **delivery}
    [choice] = receive(gpt2, "Hi", gpt2.encode(text), **options)
    assert choice["text_offset"] == offsets


def test_echo_leaves_no_room_for_an_added_token(delivery):
    tokenizer = load(add_bos_token=True)
    output = tokenizer.encode(" you all", add_special_tokens=False)
    [choice] = receive(tokenizer, "Hi to", output, logprobs=0, echo=True, **delivery)
    assert choice["tokens"] == [EOS, "Hi", " to", " you", " all"]
    assert choice["text_offset"] == [0, 0, 2, 5, 9]


def test_each_choice_echoes_the_logprobs_of_the_prompt(gpt2, delivery):
    options = {**delivery, "logprobs": 0, "echo": True, "pace": [1, 2]}
    for choice in receive(gpt2, "Hi to", *[gpt2.encode(" you all")] * 3, **options):
        assert choice["token_logprobs"] == [None, -0.5, -0.5, -0.5]


@pytest.mark.parametrize("skip", [False, True])
def test_bytes_join_to_the_text(gpt2, delivery, skip):
    output = [*gpt2.encode(f"A{EOS} 🌶"), DASH_AND_A_PART, *gpt2.encode(f" ok{EOS}")]
    options = {"logprobs": True, "skip_special_tokens": skip, **delivery}
    [choice] = receive(gpt2, "Hi", output, chat=True, top_logprobs=2, **options)
    joined = bytes(byte for entry in choice["content"] for byte in entry["bytes"])
    assert joined.decode() == choice["text"]
    assert choice["content"][-1]["token"] == EOS
    for entry in choice["content"]:
        assert entry["top_logprobs"][0]["bytes"] == entry["bytes"]


@pytest.mark.parametrize("include, last", [(False, b""), (True, b" day")])
def test_stop_token_has_bytes_if_it_is_in_the_text(gpt2, delivery, include, last):
    output = gpt2.encode("A day")
    options = {"stop_token_ids": output[1:], "include_stop_str_in_output": include}
    options |= {"chat": True, "logprobs": True, **delivery}
    [choice] = receive(gpt2, "Hi", output, **options)
    assert [bytes(entry["bytes"]) for entry in choice["content"]] == [b"A", last]


def test_token_does_not_take_the_entry_of_a_candidate(delivery):
    # The first token is a space and a part of the emoji. The id after it is a space.
    vocab = {"H": 0, "i": 1, "ĠðŁ": 2, "Ġ": 3, "Į": 4, "¶": 5, "a": 6}
    backend = Tokenizer(models.BPE(vocab, []))
    backend.decoder = decoders.ByteLevel()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend)
    [choice] = receive(tokenizer, "Hi", [2, 4, 5], logprobs=2, **delivery)
    assert "".join(choice["tokens"]) == choice["text"] == " 🌶"
    assert choice["top_logprobs"][0] == {"": -0.5, " ": -1.5}


def test_echoed_text_has_no_raw_pieces(delivery, tmp_path):
    source = "mistral_instruct_tokenizer_240323.model.v3"
    copy(files("mistral_common") / "data" / source, tmp_path / "tokenizer.model.v3")
    tokenizer = MistralTokenizer.from_pretrained(str(tmp_path))
    output = tokenizer.encode("all", add_special_tokens=False)
    options = {"logprobs": 0, "echo": True, **delivery}
    [choice] = receive(tokenizer, "Hi to\nyou", output, **options)
    assert choice["tokens"] == ["<s>", " Hi", " to", "\n", "you", " all"]
    assert choice["text_offset"] == [0, 0, 2, 5, 6, 9]
