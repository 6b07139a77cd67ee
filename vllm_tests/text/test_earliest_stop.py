"""Several tokens in one step stop where one token a step would."""

import pytest

from vllm.v1.engine.detokenizer import IncrementalDetokenizer

from ..support.detokenizing import feed, make_request
from ..support.vocabularies import gpt2, spell


@pytest.mark.parametrize("step", [1, 4])
@pytest.mark.parametrize(
    "stop, include, text",
    [
        (["d", "b"], False, " a "),
        (["d", "b"], True, " a b"),
        (["a b c", "b"], False, " a "),
        (["x", "d"], True, " a b c d"),
    ],
)
def test_stop_string_that_completes_first_wins(step, stop, include, text):
    request = make_request(
        spell(gpt2(), "Hi"), stop=stop, include_stop_str_in_output=include
    )
    detokenizer = IncrementalDetokenizer.from_new_request(gpt2(), request)
    assert "".join(feed(detokenizer, spell(gpt2(), " a b c d"), step)) == text
