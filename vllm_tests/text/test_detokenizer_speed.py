"""A new token does not copy the text so far."""

from vllm.v1.engine.detokenizer import IncrementalDetokenizer

from ..support.detokenizer_test_utils import gpt2, make_request, spell, trace_memory


def test_token_does_not_copy_the_output_text():
    request = make_request(spell(gpt2(), "Hi"), stop=["never"])
    detokenizer = IncrementalDetokenizer.from_new_request(gpt2(), request)
    word = spell(gpt2(), " word")

    def add_word():
        detokenizer.update(word, False)
        detokenizer.get_next_output_text(finished=False, delta=True)

    with trace_memory() as bytes_allocated:
        detokenizer.update(spell(gpt2(), '🌶"\\\n') + word * 5000, False)
        add_word()
        # The text takes 100 kB. The median leaves out a buffer that grows at times.
        assert sorted(bytes_allocated(add_word) for _ in range(9))[4] < 10_000
    text = detokenizer.get_next_output_text(finished=True, delta=False)
    assert text == '🌶"\\\n' + " word" * 5010


def test_text_that_was_handed_out_does_not_change():
    request = make_request(spell(gpt2(), "Hi"))
    detokenizer = IncrementalDetokenizer.from_new_request(gpt2(), request)
    texts = []
    for token_id in spell(gpt2(), " a b c"):
        detokenizer.update([token_id], False)
        texts.append(detokenizer.get_next_output_text(finished=False, delta=False))
    assert texts == [" a", " a b", " a b c"]
