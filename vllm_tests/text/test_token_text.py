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


def test_a_parser_that_reads_only_text_gets_a_step_whole():
    chat = Chat(make_tokenizer(("<tool_calls>", "</tool_calls>")), None, "hunyuan_a13b")
    call = '{"name": "now", "arguments": {"a": "b c d"}}'
    ids = chat.encode(f"<tool_calls>[{call}]</tool_calls>")
    assert chat.streamed(ids, step=3) == [("", "", [("now", '{"a": "b c d"}')])]


@pytest.mark.parametrize(
    ("stop", "content"), [("t is so", "Yes i"), ("ink>", "Yes it is so</th")]
)
def test_a_stop_string_suits_a_parser_that_takes_one_token(stop, content):
    chat = Chat(make_tokenizer(TAGS), "hunyuan_a13b")
    ids = chat.encode("Yes it is so</think>")
    assert chat.streamed(ids, stop=[stop]) == [("", content, [])]
