"""A new token does not copy the text so far."""

from vllm.v1.engine.detokenizer import IncrementalDetokenizer

from ..support.detokenizing import make_request
from ..support.vocabularies import gpt2, spell
from ..support.work import bytes_allocated, trace_memory


def test_token_does_not_copy_the_output_text():
    request = make_request(spell(gpt2(), "Hi"), stop=["never"])
    detokenizer = IncrementalDetokenizer.from_new_request(gpt2(), request)
    word = spell(gpt2(), " word")

    def add_word():
        detokenizer.update(word, False)
        detokenizer.get_next_output_text(finished=False, delta=True)

    with trace_memory():
        detokenizer.update(spell(gpt2(), "🌶") + word * 5000, False)
        add_word()
        # The text takes 100 kB. The median leaves out a buffer that grows now and then.
        assert sorted(bytes_allocated(add_word) for _ in range(9))[4] < 10_000
    assert (
        detokenizer.get_next_output_text(finished=True, delta=False)
        == "🌶" + " word" * 5010
    )
