"""The cases of the bug report, on whichever vLLM is imported."""

from .detokenizer_test_utils import gpt2, spell, stream


def rows() -> list[tuple[str, str, str, str]]:
    """Report, case, what the imported code gives, and what is expected."""
    tokenizer = gpt2()
    emoji, thai = spell(tokenizer, "Hello world 🌶"), spell(tokenizer, "สวัสดี")
    cases = [
        ("prompt cut inside an emoji", emoji[:-1], emoji[-1:], "🌶"),
        ("prompt cut inside a Thai vowel", thai[:-1], thai[-1:], "ี"),
        ("clean prompt (control)", emoji[:2], emoji[2:], " 🌶"),
    ]
    return [
        ("vLLM #48853", case, repr(stream(tokenizer, prompt, output)), repr(expected))
        for case, prompt, output, expected in cases
    ]
