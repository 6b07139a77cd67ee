"""A stream and the unstreamed response both have all that the model wrote."""

import logging

import pytest

from ..support.chat_test_utils import Chat, make_tokenizer

BEGIN, SEP, END = "<｜tool▁call▁begin｜>", "<｜tool▁sep｜>", "<｜tool▁call▁end｜>"
BEGIN_ALL, END_ALL = "<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>"
TAGS = (
    *("<think>", "</think>", "<tool_call>", "</tool_call>", "<|channel>", "<channel|>"),
    *("[TOOL_CALLS]", "[ARGS]", BEGIN, SEP, END, BEGIN_ALL, END_ALL),
    *("<|tool_call>", "<tool_call|>"),
)
NOW = [("now", "{}")]
HERMES = '<tool_call>{"name": "now", "arguments": '


def check(reasoning, tool, output, expected, prompt="Hi", **options):
    chat = Chat(make_tokenizer(TAGS), reasoning, tool, prompt, enable_thinking=True)
    ids = chat.encode(output)
    assert chat.streamed(ids, **options) == [expected]
    assert chat.unstreamed(ids, **options) == [expected]


@pytest.mark.parametrize(
    ("tool", "output"),
    [
        ("hermes", "a <"),
        ("hermes", '<tool_call>{"name": "Bo", "age": 3}</tool_call>'),
        ("hermes", "Use <tool_call> and </tool_call> for that"),
        ("llama3_json", '{"a": 1}'),
        ("llama3_json", '{"name": "Bo", "age": 3}'),
        ("pythonic", "[1, 2] it is"),
        ("pythonic", "[sqrt(2)] it is"),
        ("pythonic", "[see"),
    ],
)
def test_answer_that_begins_like_a_call_is_content(tool, output):
    check(None, tool, output, ("", output, []))


def test_json_answer_to_a_request_without_tools_is_not_held():
    chat = Chat(make_tokenizer(TAGS), None, "llama3_json")
    ids = chat.encode('{"name": "now", "parameters": {}}')
    assert len(chat.events(ids, tools=None)) > len(ids)


@pytest.mark.parametrize(
    ("tool", "call", "content"),
    [
        ("glm47", "<tool_call>now</tool_call>", "Done"),
        ("hermes", HERMES + "{}}</tool_call>", "Done"),
        ("deepseek_v31", f"{BEGIN_ALL}{BEGIN}now{SEP}{{}}{END}{END_ALL}", "Done"),
        ("llama3_json", '{"name": "now", "parameters": {}}', "Done"),
        ("pythonic", "[now()]", "Done"),
        ("mistral", "[TOOL_CALLS]now[ARGS]{}", ""),
    ],
)
def test_text_after_a_call(tool, call, content):
    check(None, tool, call + "Done", ("", content, NOW))


@pytest.mark.parametrize(
    ("reasoning", "output", "expected"),
    [
        ("deepseek_r1", "Hm.</think>Use <think> here", ("Hm.", "Use <think> here")),
        ("deepseek_r1", "a<think>b<think>c</think>d", ("ab<think>c", "d")),
        ("qwen3", "Hm.</think>Yes</think>", ("Hm.", "Yes")),
        ("glm45", "a <", ("a <", "")),
        ("gemma4", "<|channel>though", ("though", "")),
    ],
)
def test_tags_and_their_beginnings_in_text(reasoning, output, expected):
    check(reasoning, None, output, (*expected, []))


@pytest.mark.parametrize("step", [1, 100])
@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("<|channel>thought\na<channel|>b<|channel>thought", ("athought", "b")),
        ("<|channel>thought\n<channel|>b<|channel>thought", ("thought", "b")),
    ],
)
def test_channel_that_opens_after_content(output, expected, step):
    check("gemma4", "gemma4", output, (*expected, []), step=step)


def test_content_in_the_delta_that_opens_a_channel():
    output = "<|tool_call>call:now{}<tool_call|>b<|channel>thought"
    check("gemma4", "gemma4", output, ("", "b", NOW), step=6)


def test_json_answer_ends_like_any_other_when_calls_are_off():
    options = {"tool_choice": "none", "include_stop_str_in_output": True}
    for output in "Hi", '{"a": 1}':
        check(None, "llama3_json", output, ("", output, []), **options)


def test_section_without_a_call_is_content():
    output = f"So{BEGIN_ALL}now{SEP}{{}}{END_ALL}"
    check(None, "deepseek_v3", output, ("", output, []))


@pytest.mark.parametrize("step", [1, 100])
@pytest.mark.parametrize(
    ("tool", "output", "arguments"),
    [
        ("hermes", HERMES + '{"a":"\\u00e9"}}</tool_call>', '{"a":"\\u00e9"}'),
        ("hermes", '<tool_call>{"name": "now"}</tool_call>', "{}"),
        (
            "hermes",
            '<tool_call>{"arguments":{"name":"a"},"name":"now"}',
            '{"name":"a"}',
        ),
        ("llama3_json", '{"parameters":{"name":"a"},"name":"now"}', '{"name":"a"}'),
        ("pythonic", "[now(a='C:\\Users\n')]", '{"a": "C:\\\\Users\\n"}'),
        ("hermes", HERMES + '{"a": "b STOP', '{"a": "b'),
        ("deepseek_v31", f'{BEGIN_ALL}{BEGIN}now{SEP}{{"a": "b STOP', '{"a": "b'),
        ("pythonic", "[now(a='b STOP", '{"a": "b'),
        ("qwen3_xml", "<tool_call><function=now><parameter=a>b STOP", '{"a": "b'),
        ("mistral", "[TOOL_CALLS]now[ARGS] STOP", "{}"),
    ],
)
def test_arguments_are_as_written(tool, output, arguments, step):
    check(None, tool, output, ("", "", [("now", arguments)]), stop=" STOP", step=step)


def test_required_call_keeps_its_spacing():
    output = '[{"name":"now","parameters":{"a":1}}]'
    expected = "", "", [("now", '{"a":1}')]
    check(None, "pythonic", output, expected, tool_choice="required")


def test_call_cut_before_its_name_is_no_error(monkeypatch):
    logged = []
    monkeypatch.setattr(
        logging.Logger, "handle", lambda _, r: logged.append(r.exc_info)
    )
    check(None, "hermes", '<tool_call>{"na', ("", '<tool_call>{"na', []))
    assert not any(logged)


@pytest.mark.parametrize("step", [1, 100])
@pytest.mark.parametrize(
    ("reasoning", "prompt", "output", "expected"),
    [
        ("deepseek_r1", "<think>a</think>", "Yes", ("", "Yes")),
        ("deepseek_v3", "<think>a</think>", "<think>b</think>Yes", ("b", "Yes")),
        ("gemma4", "<|channel>thought\n", "Hm.", ("Hm.", "")),
        ("gemma4", "<|channel>thought\n", "Hm.<channel|>Yes", ("Hm.", "Yes")),
        ("gemma4", "Hi", "Hm.<channel|>Yes", ("", "Hm.Yes")),
        ("gemma4", "Hi", "thought\nHm.<channel|>Yes", ("Hm.", "Yes")),
        ("gemma4", "Hi", "thought so", ("", "thought so")),
        ("gemma4", "Hi", "thought", ("", "thought")),
    ],
)
def test_where_the_output_starts(reasoning, prompt, output, expected, step):
    check(reasoning, None, output, (*expected, []), prompt, step=step)
