"""A parser gets each token with its own text, however the engine batches them."""

import pytest

from ..support.chat_test_utils import Chat, make_tokenizer

BEGIN, SEP, END = "<｜tool▁call▁begin｜>", "<｜tool▁sep｜>", "<｜tool▁call▁end｜>"
BEGIN_ALL, END_ALL = "<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>"
TAGS = (
    *("<think>", "</think>", "<tool_call>", "</tool_call>"),
    *("[THINK]", "[/THINK]", "[TOOL_CALLS]", "[ARGS]"),
    *(BEGIN, SEP, END, BEGIN_ALL, END_ALL),
)
CALL = ("Hm.", "", [("now", "{}")])
PACES = [{}, {"step": 2}, {"step": 3, "merge": 2}, {"interval": 100}]


@pytest.mark.parametrize("pace", PACES, ids=str)
@pytest.mark.parametrize("stop", [[], ["###"], ["</answer>"]], ids=str)
@pytest.mark.parametrize(
    ("reasoning", "tool", "output", "expected"),
    [
        ("deepseek_r1", None, "Easy.</think>Yes", ("Easy.", "Yes", [])),
        ("glm45", "glm47", "Hm.</think><tool_call>now</tool_call>", CALL),
        ("mistral", "mistral", "[THINK]Hm.[/THINK][TOOL_CALLS]now[ARGS]{}", CALL),
        (
            "qwen3",
            "qwen3_coder",
            "Hm.</think>\n\n<tool_call>\n<function=now>\n</function>\n</tool_call>",
            CALL,
        ),
        (
            None,
            "deepseek_v31",
            f'{BEGIN_ALL}{BEGIN}now{SEP}{{"a": 1}}{END}{END_ALL}',
            ("", "", [("now", '{"a": 1}')]),
        ),
    ],
    ids=["deepseek_r1", "glm47", "mistral", "qwen3_coder", "deepseek_v31"],
)
def test_unmet_stop_and_step_size_change_nothing(
    reasoning, tool, output, expected, stop, pace
):
    chat = Chat(make_tokenizer(TAGS), reasoning, tool)
    ids = chat.encode(output)
    assert chat.streamed(ids, ids, stop=stop, **pace) == [expected] * 2


@pytest.mark.parametrize("pace", PACES, ids=str)
@pytest.mark.parametrize(
    ("stop", "expected"),
    [("es", ("Easy.", "Y", [])), ("ink>", ("Easy.</th", "", []))],
)
def test_stream_ends_where_a_stop_string_cuts_a_token(stop, expected, pace):
    chat = Chat(make_tokenizer(TAGS), "deepseek_r1")
    ids = chat.encode("Easy.</think>Yes it is")
    assert chat.streamed(ids, stop=[stop], **pace) == [expected]
    assert chat.unstreamed(ids, stop=[stop], **pace) == [expected]
