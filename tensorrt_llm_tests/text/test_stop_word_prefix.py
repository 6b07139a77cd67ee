"""Streamed text does not keep the start of a stop word that the engine matched."""

import pytest

from ..support.text_engine import run_request
from ..support.text_reported import REPORTED_STOP_WORDS
from ..support.text_tokenizers import BACKENDS, byte_level, encode_each, use_backend


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("n", [1, 2])
@pytest.mark.parametrize("text, stop", REPORTED_STOP_WORDS)
def test_final_text_has_no_part_of_the_stop_word(backend, n, text, stop):
    kept = text.removesuffix(stop)
    ids = encode_each(byte_level(), kept, stop)
    longer_sibling = encode_each(byte_level(), " on" * (len(ids) + 2))

    with use_backend(backend):
        result, received = run_request(byte_level(), [ids, longer_sibling][:n], stop=stop)

    output = result.outputs[0]
    assert (output.text, output.finish_reason, output.stop_reason) == (kept, "stop", stop)
    assert "\N{REPLACEMENT CHARACTER}" not in received[0].deltas[-1]


def test_stop_word_is_kept_on_request():
    ids = encode_each(byte_level(), "ราคา ", "๓")
    result, _ = run_request(byte_level(), [ids], stop="๓", include_stop_str_in_output=True)
    assert result.outputs[0].text == "ราคา ๓"
