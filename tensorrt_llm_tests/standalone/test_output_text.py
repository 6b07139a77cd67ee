"""OutputText on its own, with a small byte-level tokenizer."""

import codecs
import re
from types import SimpleNamespace

import pytest

from tensorrt_llm.executor.output_text import OutputText

from ..support.text_cases import random_case, seeded_cases
from ..support.text_oracle import Expected, undecided

SPECIAL = "<end>"
WORDS = [SPECIAL.encode(), b" END", b"END", b"Obs", b"ation", b"ab", b" a", b"\n\n", b"\xe0\xb8"]
VOCABULARY = [*WORDS, *(bytes([byte]) for byte in range(256))]


class PlainTokenizer:
    """Can only decode a whole sequence."""

    def encode(self, text, add_special_tokens=False):
        pieces = re.findall(b"|".join(map(re.escape, WORDS)) + b"|.", text.encode(), re.DOTALL)
        return [VOCABULARY.index(piece) for piece in pieces]

    def join(self, ids, skip_special_tokens):
        return b"".join(VOCABULARY[i] for i in ids if i or not skip_special_tokens)

    def decode(self, ids, skip_special_tokens, **options):
        return self.join(ids, skip_special_tokens).decode(errors="replace")


class StreamingTokenizer(PlainTokenizer):
    ids_decoded = 0

    def decode_incrementally(self, ids, *, states=None, flush, skip_special_tokens, **options):
        self.ids_decoded += len(ids)
        data = (states["pending_bytes"] if states else b"") + self.join(ids, skip_special_tokens)
        text, size = codecs.utf_8_decode(data, "replace", flush)
        return text, {"pending_bytes": data[size:]}


def new_text(tokenizer, stop, include_stop=False, skip_special_tokens=True):
    params = SimpleNamespace(
        stop=stop,
        include_stop_str_in_output=include_stop,
        skip_special_tokens=skip_special_tokens,
        spaces_between_special_tokens=True,
        _stream_interval=1,
    )
    return OutputText(tokenizer, params, hasattr(tokenizer, "decode_incrementally"))


def stream(state, case, expected, step):
    """The text, with the ids handed over as the result class does it."""
    text = ""
    for count in range(step, len(expected.generated), step):
        ids = expected.generated[:count]
        held = 0 if case.include_stop else undecided(ids, expected.stop_ids)
        text += state.update(ids, count - held, False, None)
        if state.stop_reason:
            return text
        due, ended = expected.due(count)
        assert text.startswith(due) and not ended
    kept = expected.token_ids
    trimmed = expected.generated[len(kept) :] if isinstance(expected.engine_stop, str) else None
    return text + state.update(kept, len(kept), True, trimmed)


@pytest.mark.parametrize(
    "tokenizer", [PlainTokenizer(), StreamingTokenizer()], ids=["plain", "stream"]
)
def test_pieces_join_to_the_decoded_text(tokenizer):
    for seed, rng in seeded_cases(1000):
        case = random_case(rng, tokenizer, 1, [SPECIAL])
        expected = Expected(tokenizer, tokenizer.decode, case, case.candidates[0])
        for step in (case.step, 1000):
            state = new_text(tokenizer, case.stops, case.include_stop, case.skip_special_tokens)
            assert stream(state, case, expected, step) == expected.text, seed
            assert (state.stop_reason or expected.engine_stop) == expected.stop_reason, seed
            assert min(state.num_tokens, len(expected.token_ids)) == expected.length, seed


def test_each_id_is_decoded_once_and_no_text_is_kept():
    tokenizer = StreamingTokenizer()
    state = new_text(tokenizer, "ab END")
    ids = tokenizer.encode("ab EN, ข้อ " * 100)
    for count in range(1, len(ids) + 1):
        state.update(ids, count, False, None)
    assert tokenizer.ids_decoded == len(ids)
    assert not state.holds_text
