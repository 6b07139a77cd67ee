"""A stream and the unstreamed response both have all that the model wrote."""

import json

import pytest

from vllm.entrypoints.anthropic.serving import AnthropicServingMessages

from ..support.chat_test_utils import Chat, make_tokenizer, run

TAGS = (
    *("<think>", "</think>", "<tool_call>", "</tool_call>", "<|channel>", "<channel|>"),
    *("[TOOL_CALLS]", "[ARGS]", "<|tool_call>", "<tool_call|>"),
)
NOW = [("now", "{}")]
XML = "<tool_call><function=now>{}</function></tool_call>"


def check(reasoning, tool, output, expected, prompt="Hi", **options):
    chat = Chat(make_tokenizer(TAGS), reasoning, tool, prompt, enable_thinking=True)
    ids = chat.encode(output)
    assert chat.streamed(ids, **options) == [expected]
    assert chat.unstreamed(ids, **options) == [expected]


@pytest.mark.parametrize(
    ("tool", "output"),
    [
        ("hermes", "a <"),
        ("hermes", "Use <tool_call> and </tool_call> for that"),
        ("llama3_json", '{"a": 1}'),
        ("llama3_json", '{"name": "Bo", "age": 3}'),
        ("pythonic", "[1, 2] it is"),
        ("pythonic", "[see"),
    ],
)
def test_answer_that_begins_like_a_call_is_content(tool, output):
    check(None, tool, output, ("", output, []))


def test_tag_that_is_the_stop_string_is_not_released():
    output = "Hm.</think>So<tool_call>"
    check("qwen3", "hermes", output, ("Hm.", "So", []), stop="<tool_call>", step=100)


def test_json_answer_to_a_request_without_tools_is_not_held():
    chat = Chat(make_tokenizer(TAGS), None, "llama3_json")
    ids = chat.encode('{"name": "now", "parameters": {}}')
    assert len(chat.events(ids, tools=None)) > len(ids)


@pytest.mark.parametrize(
    ("tool", "call", "content"),
    [
        ("glm47", "<tool_call>now</tool_call>", "Done"),
        ("llama3_json", '{"name": "now", "parameters": {}}', "Done"),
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


@pytest.mark.parametrize("step", [1, 100])
@pytest.mark.parametrize(
    ("tool", "output", "arguments"),
    [
        ("llama3_json", '{"parameters":{"name":"a"},"name":"now"}', '{"name":"a"}'),
        ("qwen3_xml", "<tool_call><function=now><parameter=a>b STOP", '{"a": "b'),
        ("qwen3_xml", XML.format("<parameter=a>b"), '{"a": "b"}'),
        ("mistral", "[TOOL_CALLS]now[ARGS] STOP", "{}"),
    ],
)
def test_arguments_are_as_written(tool, output, arguments, step):
    check(None, tool, output, ("", "", [("now", arguments)]), stop=" STOP", step=step)


@pytest.mark.parametrize("step", [1, 100])
@pytest.mark.parametrize("between", ["", "<parameter=n>1</parameter>"])
def test_last_value_of_a_repeated_parameter_counts(between, step):
    chat = Chat(make_tokenizer(TAGS), None, "qwen3_xml")
    schema = {"properties": {"s": {"type": "string"}, "n": {"type": "integer"}}}
    tools = [{"type": "function", "function": {"name": "now", "parameters": schema}}]
    parameters = f"<parameter=s>a</parameter>{between}<parameter=s>b</parameter>"
    ids = chat.encode(XML.format(parameters))
    for mode in chat.streamed, chat.unstreamed:
        [(_, _, [(_, arguments)])] = mode(ids, tools=tools, step=step)
        assert arguments.endswith("}")
        assert json.loads(arguments) == {"s": "b"} | ({"n": 1} if between else {})


def test_last_value_counts_also_if_a_stream_holds_it_back():
    chat = Chat(make_tokenizer(TAGS), None, "gemma4")
    ids = chat.encode("<|tool_call>call:now{n:1,m:[2],n:3}<tool_call|>")
    for mode in chat.streamed, chat.unstreamed:
        [(_, _, [(_, arguments)])] = mode(ids)
        assert arguments.endswith("}")
        assert json.loads(arguments) == {"n": "3", "m": ["2"]}


def test_response_leaves_out_a_value_that_max_tokens_cuts():
    chat = Chat(make_tokenizer(TAGS), None, "qwen3_xml")
    output = "<tool_call><function=now><parameter=a>b</parameter><parameter=c>d"
    ids = chat.encode(output)[:-1]
    assert chat.unstreamed(ids) == [("", "", [("now", '{"a": "b"}')])]


@pytest.mark.parametrize(
    ("end", "reason"), [(" STOP", "stop_sequence"), ("", "end_turn")]
)
def test_messages_api_returns_an_unfinished_call_as_text(end, reason):
    chat = Chat(make_tokenizer(TAGS), None, "qwen3_xml")
    ids = chat.encode("<tool_call><function=now><parameter=a>b" + end)
    parser, args = chat._start([ids], False, stop=" STOP")
    response = run(chat.server.chat_completion_full_generator(*args, parser))
    message = AnthropicServingMessages.messages_full_converter(None, response)
    assert message.stop_reason == reason
    assert [block.text for block in message.content] == ['now({"a": "b)']


@pytest.mark.parametrize("reasoning", ["deepseek_r1", "kimi_k2"])
def test_end_tag_of_an_earlier_turn_does_not_end_this_reasoning(reasoning):
    chat = Chat(make_tokenizer(TAGS), reasoning, prompt="a</think>b\nAssistant:")
    assert chat.unstreamed(chat.encode("Hm.</think>Yes")) == [("Hm.", "Yes", [])]


@pytest.mark.parametrize("step", [1, 100])
@pytest.mark.parametrize(
    ("reasoning", "prompt", "output", "expected"),
    [
        ("deepseek_r1", "<think>a</think>", "Yes", ("", "Yes")),
        ("deepseek_r1", "<think>a</think>\n", "b</think>c", ("", "b</think>c")),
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


def test_start_tag_among_other_tokens_after_a_closed_prompt():
    chat = Chat(make_tokenizer(TAGS), "deepseek_r1", None, "<think>a</think>")
    [(reasoning, content, _)] = chat.streamed(chat.encode("\n<think>Hm."), interval=10)
    assert (reasoning, content.strip()) == ("Hm.", "")
