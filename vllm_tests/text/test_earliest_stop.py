"""Several tokens in one step stop where one token a step would."""

import pytest

from ..support.detokenizer_test_utils import gpt2, spell, stream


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
    prompt, output = spell(gpt2(), "Hi"), spell(gpt2(), " a b c d")
    params = {"stop": stop, "include_stop_str_in_output": include}
    assert stream(gpt2(), prompt, output, step=step, **params) == text
