"""The cases of the bug report, on whichever vLLM is imported."""

from vllm.v1.engine.detokenizer import FastIncrementalDetokenizer as Fast

from .detokenizer_test_utils import gpt2, spell, stream


def rows() -> list[tuple[str, str, str, str]]:
    """Report, case, what the imported code gives, and what is expected."""
    tokenizer = gpt2()
    emoji, thai = spell(tokenizer, "Hello world 🌶"), spell(tokenizer, "สวัสดี")
    cases = [
        ("prompt cut inside an emoji", emoji[:-1], emoji[-1:], None, "🌶"),
        ("the same, on the fast class itself", emoji[:-1], emoji[-1:], Fast, "🌶"),
        ("prompt cut inside a Thai vowel", thai[:-1], thai[-1:], None, "ี"),
        ("clean prompt (control)", emoji[:2], emoji[2:], None, " 🌶"),
    ]
    return [
        ("vLLM #48853", case, repr(stream(tokenizer, prompt, output, cls)), repr(text))
        for case, prompt, output, cls, text in cases
    ]
