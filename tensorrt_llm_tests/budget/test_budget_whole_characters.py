"""A forced end tag never lands inside a UTF-8 character."""

import pytest

from ..support.budget_text import budget_tokenizer, budgeted_reply


@pytest.mark.parametrize("overlap", [False, True])
@pytest.mark.parametrize("name", ["byte-level+tags", "byte-fallback", "gpt2"])
@pytest.mark.parametrize("text", ["é๓🌶๓é🌶", "🌶🌶🌶🌶🌶🌶🌶🌶🌶"])
def test_tag_waits_for_no_byte(text, name, overlap):
    script = budget_tokenizer(name).encode(text, add_special_tokens=False)
    for budget in range(1, 9):
        reply = budgeted_reply(budget, "<think>", script, budget + 3, name=name, overlap=overlap)
        reasoning, tag, _ = reply.partition("</think>")
        assert tag
        assert "\ufffd" not in reasoning


def test_character_that_fits_is_kept():
    name = "byte-fallback+tags"
    script = budget_tokenizer(name).convert_tokens_to_ids([f"<0x{b:02X}>" for b in "🌶".encode()])
    assert budgeted_reply(4, "<think>", script, 6, name=name) == "🌶</think> OK"
