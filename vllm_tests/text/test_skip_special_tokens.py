"""The slow detokenizer skips the special tokens that `tokenizer.decode` skips."""

import pytest

from vllm.v1.engine.detokenizer import SlowIncrementalDetokenizer

from ..support.detokenizing import stream
from ..support.vocabularies import smollm, spell


@pytest.mark.parametrize("skip, text", [(True, " a b"), (False, " a<repo_name> b")])
def test_special_token_that_the_config_does_not_name(skip, text):
    prompt, output = spell(smollm(), "Hi"), spell(smollm(), " a<repo_name> b")
    assert smollm().decode(output, skip_special_tokens=skip) == text
    got = stream(
        smollm(), prompt, output, SlowIncrementalDetokenizer, skip_special_tokens=skip
    )
    assert got == text
