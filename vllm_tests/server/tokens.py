"""What token ids say, from /tokenize and /detokenize, which decode whole lists in one call."""

import functools
import itertools
from dataclasses import dataclass

import pytest

from streamfix.check.characters import BROKEN, squeeze
from tests.shared.client import Server

# Each has characters rare enough that large vocabularies split them too.
SAMPLES = {
    "thai": "สวัสดี ข้อ ๑๒ ฃฅ",
    "burmese": "မင်္ဂလာပါ ဪ၌",
    "cjk": "你好，データーー 𠮷野家 龘",
    "emoji": "Hi 🌶 👩‍🔬🫠 ok",
}


@dataclass(frozen=True)
class Cut:
    """A text's tokens up to some point, and the token that comes next."""

    prompt: list[int]
    next_id: int
    complete: str  # the prompt's complete characters
    is_split: bool  # whether part of a character follows them
    next_text: (
        str  # what the next token completes, and U+FFFD if it leaves a character open
    )


def tokenize(server: Server, text: str) -> list[int]:
    return list(
        server.post("/tokenize", prompt=text, add_special_tokens=False)["tokens"]
    )


def word_id(server: Server) -> int:
    """The token of " the"."""
    return tokenize(server, "It is the")[-1]


def decode(server: Server, token_ids: list[int]) -> str:
    """The text of the tokens, with U+FFFD for invalid bytes alone.

    Byte-fallback decoders garble a whole run of byte tokens if any part of it is invalid, so such
    runs are made valid first.
    """
    if (zero := _byte_zero(server)) is not None:
        runs = itertools.groupby(token_ids, lambda token_id: 0 <= token_id - zero < 256)
        token_ids = []
        for is_bytes, run in runs:
            if is_bytes:
                text = bytes(token_id - zero for token_id in run).decode(
                    errors="replace"
                )
                token_ids += [zero + byte for byte in text.encode()]
            else:
                token_ids += run
    return squeeze(server.post("/detokenize", tokens=token_ids)["prompt"])


def output_text(server: Server, prompt: list[int], output: list[int]) -> str:
    """The decode of prompt and output together, less the prompt's complete characters."""
    complete = decode(server, prompt).removesuffix(BROKEN)
    return decode(server, prompt + output).removeprefix(complete)


@functools.cache
def cuts(server: Server, text: str) -> list[Cut]:
    token_ids = tokenize(server, text)
    decoded = [decode(server, token_ids[:end]) for end in range(1, len(token_ids) + 1)]
    result = []
    for end, (before, after) in enumerate(itertools.pairwise(decoded), start=1):
        complete = before.removesuffix(BROKEN)
        next_text = after.removeprefix(complete)
        result.append(
            Cut(
                token_ids[:end], token_ids[end], complete, before != complete, next_text
            )
        )
    return result


def split_cuts(server: Server) -> list[Cut]:
    """The cuts of all samples that fall inside a character and after some text."""
    every = [cut for text in SAMPLES.values() for cut in cuts(server, text)]
    if not (split := [cut for cut in every if cut.is_split and cut.complete.strip()]):
        pytest.fail(
            "the model's tokenizer splits no character of the samples", pytrace=False
        )
    return split


def last_split(server: Server) -> Cut:
    """A cut whose next token completes a character and opens no other."""
    return [cut for cut in split_cuts(server) if BROKEN not in cut.next_text][-1]


@functools.cache
def _byte_zero(server: Server) -> int | None:
    """The id of <0x00>, if the tokenizer has byte tokens."""
    reply = server.post("/tokenize", prompt="\U0010fffd", return_token_strs=True)
    for token_id, token in zip(reply["tokens"], reply["token_strs"], strict=True):
        if token == "<0xF4>":
            return int(token_id) - 0xF4
    return None
