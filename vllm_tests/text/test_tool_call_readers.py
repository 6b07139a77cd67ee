"""A legacy tool parser reads an output alike, streamed or not."""

import logging

import pytest

from ..support.chat_test_utils import Chat, make_tokenizer

BEGIN, SEP, END = "<｜tool▁call▁begin｜>", "<｜tool▁sep｜>", "<｜tool▁call▁end｜>"
BEGIN_ALL, END_ALL = "<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>"
TAGS = "<tool_call>", "</tool_call>", BEGIN, SEP, END, BEGIN_ALL, END_ALL
NOW = [("now", "{}")]
HERMES = '<tool_call>{"name": "now", "arguments": '
DEEPSEEK = f"{BEGIN_ALL}{BEGIN}now{SEP}"


def check(tool, output, content, calls, **options):
    chat = Chat(make_tokenizer(TAGS), None, tool)
    ids, expected = chat.encode(output), [("", content, calls)]
    for step in 1, 100:
        assert chat.streamed(ids, step=step, **options) == expected
    assert chat.unstreamed(ids, **options) == expected


@pytest.mark.parametrize(
    ("tool", "output"),
    [
        ("hermes", '<tool_call>{"name": "Bo", "age": 3}</tool_call>'),
        ("deepseek_v3", f"So{BEGIN_ALL}now{SEP}{{}}{END_ALL}"),
        ("pythonic", "[print()](https://docs.python.org) prints"),
        ("pythonic", "[dict(a=1) for _ in x]"),
        ("pythonic", "[now(a=b)] fails"),
        ("pythonic", "[sqrt(2)] it is"),
    ],
)
def test_answer_that_begins_like_a_call_is_content(tool, output):
    check(tool, output, output, [])


def test_pythonic_call_of_a_tool_that_the_request_lacks():
    check("pythonic", "[later(a=1)]", "", [("later", '{"a": 1}')])


@pytest.mark.parametrize(
    ("tool", "output", "content"),
    [
        ("hermes", HERMES + "{}}</tool_call>Done", "Done"),
        ("hermes", f"Use <tool_call> so:{HERMES}{{}}}}", "Use <tool_call> so:"),
        ("deepseek_v31", f"{DEEPSEEK}{{}}{END}{END_ALL}Done", "Done"),
        ("pythonic", "[now()]Done", "Done"),
        ("pythonic", "[now()]# Done", "# Done"),
        ("pythonic", "[now(), 3]", "3]"),
    ],
)
def test_text_beside_a_call(tool, output, content):
    check(tool, output, content, NOW)


@pytest.mark.parametrize(
    ("tool", "output", "arguments"),
    [
        ("hermes", HERMES + '{"a":"\\u00e9"}}</tool_call>', '{"a":"\\u00e9"}'),
        ("hermes", HERMES + '{"a":"</tool_call>"}}', '{"a":"</tool_call>"}'),
        ("hermes", HERMES + '{"a":"b\n</tool_call>', '{"a":"b\n'),
        ("hermes", '<tool_call>{"name": "now"}</tool_call>', "{}"),
        (
            "hermes",
            '<tool_call>{"arguments":{"name":"a"},"name":"now"}',
            '{"name":"a"}',
        ),
        ("pythonic", "[now(a='C:\\Users\n')]", '{"a": "C:\\\\Users\\n"}'),
        ("hermes", HERMES + '{"a": "b STOP', '{"a": "b'),
        ("deepseek_v31", DEEPSEEK + '{"a": "b STOP', '{"a": "b'),
        ("pythonic", "[now(a='b STOP", '{"a": "b'),
    ],
)
def test_arguments_are_as_written(tool, output, arguments):
    check(tool, output, "", [("now", arguments)], stop=" STOP")


def test_required_call_keeps_its_spacing():
    output = '[{"name":"now","parameters":{"a":1}}]'
    check("pythonic", output, "", [("now", '{"a":1}')], tool_choice="required")


@pytest.mark.parametrize(
    ("tool", "output", "content", "calls"),
    [
        ("hermes", HERMES + '{"a', HERMES + '{"a', []),
        ("hermes", HERMES + "{}}</tool_call>" + HERMES + '{"a', "", NOW),
        ("deepseek_v31", "So" + DEEPSEEK + '{"a', "So", []),
        ("pythonic", "[now(a='b", "[now(a='b", []),
    ],
)
def test_response_leaves_out_a_call_that_max_tokens_cuts(tool, output, content, calls):
    chat = Chat(make_tokenizer(TAGS), None, tool)
    assert chat.unstreamed(chat.encode(output)[:-1]) == [("", content, calls)]


def test_call_cut_before_its_name_is_no_error(monkeypatch):
    logged = []
    monkeypatch.setattr(
        logging.Logger, "handle", lambda _, r: logged.append(r.exc_info)
    )
    check("hermes", '<tool_call>{"na', '<tool_call>{"na', [])
    assert not any(logged)
