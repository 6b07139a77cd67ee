"""No end tag is forced into a tool call at which the parser ends the block."""

import pytest

from ..support.budget_text import budgeted_reply

ARGUMENTS = '{"name": "add", "arguments": {"a": 1, "b": 2, "c": 3, "d": 4, "e": 5, "f": 6}}'


@pytest.mark.parametrize("overlap", [False, True])
@pytest.mark.parametrize(
    ("parser", "marker"),
    [("nano-v3", "<tool_call>"), ("kimi_k25", "<|tool_calls_section_begin|>")],
)
def test_tool_call_ends_the_block(parser, marker, overlap):
    script = f" so{marker}{ARGUMENTS}"
    reply = budgeted_reply(40, "<think>", script, 64, parser=parser, overlap=overlap)
    assert reply.startswith(script)
    assert "</think>" not in reply


def test_tool_call_is_reasoning_to_other_parsers():
    reply = budgeted_reply(8, "<think>", f" so<tool_call>{ARGUMENTS}", 12, parser="deepseek-r1")
    assert reply.endswith("</think> OK")
