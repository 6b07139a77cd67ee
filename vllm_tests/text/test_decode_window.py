"""The slow detokenizer keeps no more of a request than it needs."""

from vllm.v1.engine.detokenizer import SlowIncrementalDetokenizer

from ..support.detokenizing import feed, make_request
from ..support.vocabularies import gpt2, spell
from ..support.work import bytes_allocated, trace_memory


def test_prompt_is_not_copied():
    tokenizer = gpt2()
    SlowIncrementalDetokenizer(tokenizer, make_request([0]))
    request = make_request(spell(tokenizer, " word") * 100_000)
    with trace_memory():
        assert (
            bytes_allocated(lambda: SlowIncrementalDetokenizer(tokenizer, request))
            < 50_000
        )


def test_no_string_is_kept_for_each_token():
    detokenizer = SlowIncrementalDetokenizer(gpt2(), make_request(spell(gpt2(), "Hi")))
    output = spell(gpt2(), " a") * 5000
    feed(detokenizer, output[:1])
    with trace_memory():
        # An id takes 8 bytes and its text 2; a string takes over 50.
        assert bytes_allocated(lambda: detokenizer.update(output, False)) < 30 * len(
            output
        )
    assert detokenizer.output_token_ids == output[:1] + output
    assert detokenizer.output_text == " a" * 5001
