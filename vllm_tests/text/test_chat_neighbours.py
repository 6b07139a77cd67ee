"""What shares chat's way to a parser: Responses and derender. And what that way costs."""

import json
from copy import copy
from unittest.mock import MagicMock

import pytest

pytest.importorskip("vllm", minversion="0.36.0")

from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.entrypoints.openai.responses import context, protocol, serving
from vllm.logprobs import Logprob
from vllm.outputs import CompletionOutput

from ..support.chat_cases import SENTENCEPIECE, encode
from ..support.chat_setups import SETUPS
from ..support.chat_test_utils import play, run
from ..support.derender_test_utils import derender_chunks, make_derenderer

CALLS = [("now", {"a": "b c"})] * 2


def respond(setup, text, step, **fields):
    """The events of a streamed /v1/responses, with logprobs."""
    chat = setup.chat
    tools = [{"type": "function", "name": "now"}] if setup.calls else []
    include = ["message.output_text.logprobs"]
    request = protocol.ResponsesRequest(
        input="Hi", stream=True, tools=tools, include=include, **fields
    )
    parser = chat.server.parser_cls(chat.tokenizer, request.tools)
    params = copy(parser.adjust_request(request).to_sampling_params(1000))
    params.logprobs = None
    state = context.SimpleContext(response_parser=parser)
    server = object.__new__(serving.OpenAIServingResponses)
    server.use_harmony = server.return_tokens_as_token_ids = False

    async def states():
        outputs = [chat.encode(text)]
        async for result in play(chat.tokenizer, params, chat.prompt, outputs, step):
            [output] = result.outputs
            output.logprobs = [
                {i: Logprob(-1.0, 1, chat.tokenizer.decode(i))}
                for i in output.token_ids
            ]
            state.append_output(result)
            yield state

    async def collect():
        arguments = request, params, states(), state, "model", chat.tokenizer
        events = server._process_simple_streaming_events(
            *arguments, MagicMock(), 0, lambda event: event
        )
        return [event async for event in events]

    return run(collect())


def deltas(events, kind):
    return [event for event in events if event.type == f"response.{kind}.delta"]


@pytest.mark.parametrize("step", [1, 2, 100])
def test_responses_text_and_logprobs_under_an_unmet_stop(step):
    events = respond(
        SETUPS["deepseek_r1"], "Easy.</think>Yes, it is", step, stop="####"
    )
    assert "".join(e.delta for e in deltas(events, "reasoning_text")) == "Easy."
    texts = deltas(events, "output_text")
    assert "".join(e.delta for e in texts) == "Yes, it is"
    for event in texts:
        tokens = "".join(entry.token for entry in event.logprobs)
        assert tokens.removesuffix("<|eot_id|>") == event.delta


def test_responses_builds_no_logprobs_for_reasoning(monkeypatch):
    built = MagicMock(return_value=[])
    monkeypatch.setattr(
        serving.OpenAIServingResponses, "_create_response_logprobs", built
    )
    events = respond(SETUPS["deepseek_r1"], "so " * 20 + "</think>Yes", 1)
    assert built.call_count == len(deltas(events, "output_text")) > 0


@pytest.mark.parametrize("step", [1, 2, 5, 100])
@pytest.mark.parametrize("name", ["glm45+glm47", "deepseek_r1+deepseek_v3"])
def test_responses_calls_under_an_unmet_stop(name, step):
    setup = SETUPS[name]
    events = respond(setup, setup.write(calls=CALLS) + "Done", step, stop="####")
    items = [e.item for e in events if e.type == "response.output_item.done"]
    calls = [item for item in items if item.type == "function_call"]
    assert [(call.name, json.loads(call.arguments)) for call in calls] == CALLS
    assert "".join(e.delta for e in deltas(events, "output_text")).strip() == "Done"


@pytest.mark.parametrize("step", [1, 2, 3, 100])
def test_derender_parses_a_chunk_of_several_tokens(step):
    chat = SETUPS["deepseek_r1"].chat
    ids = chat.encode("<think>Easy 🌶</think>Yes")[:-1]
    choices = derender_chunks(
        make_derenderer(chat.tokenizer, "deepseek_r1").derender_chat_stream,
        chat.encode("Hi")[:-1],
        [ids[start : start + step] for start in range(0, len(ids), step)],
        "length",
        chat_request=ChatCompletionRequest(
            messages=[{"role": "user", "content": "Hi"}]
        ),
    )
    assert "".join(choice.delta.reasoning or "" for choice in choices) == "Easy 🌶"
    assert "".join(choice.delta.content or "" for choice in choices) == "Yes"


def test_a_chunk_has_one_entry_for_each_call():
    setup = SETUPS["deepseek_v3+deepseek_v31"]
    ids = setup.chat.encode(setup.write(calls=CALLS))
    _role, event, _done = setup.chat.events(ids, step=len(ids))
    [choice] = json.loads(event.removeprefix("data: "))["choices"]
    assert [call["index"] for call in choice["delta"]["tool_calls"]] == [0, 1]


def record_deltas(monkeypatch, chat, ids, **options):
    seen, parse = [], chat.server.parser_cls.parse_delta

    def record(self, delta_text, delta_token_ids, **rest):
        seen.append((delta_text, delta_token_ids))
        return parse(self, delta_text, delta_token_ids, **rest)

    with monkeypatch.context() as patch:
        patch.setattr(chat.server.parser_cls, "parse_delta", record)
        chat.events(ids, **options)
    return seen


def test_an_unmet_stop_is_invisible_to_a_parser_at_one_token_a_step(monkeypatch):
    chat = SETUPS["deepseek_r1"].chat
    ids = chat.encode("a, b 🌶 extraordinary</think>c.")
    plain = record_deltas(monkeypatch, chat, ids)
    assert [token_ids for _, token_ids in plain] == [[i] for i in ids]
    assert record_deltas(monkeypatch, chat, ids, stop=["</answer>"]) == plain


@pytest.mark.parametrize("name", ["qwen3+hermes", "glm45+glm47", "qwen3"])
def test_a_parser_is_called_about_once_a_step(monkeypatch, name):
    setup = SETUPS[name]
    ids = setup.chat.encode(setup.write("so " * 200, "it " * 200, CALLS * 10))
    seen = record_deltas(monkeypatch, setup.chat, ids, step=100, stop=["###"])
    # The reasoning's two tags each split a step.
    assert len(seen) <= len(ids) // 100 + 1 + 4


def check_both_modes(chat, ids, expected, **options):
    for step in 1, 100:
        assert chat.streamed(ids, step=step, **options) == [expected]
    assert chat.unstreamed(ids, **options) == [expected]


@pytest.mark.parametrize("call", ['{"name": "now"}', '{"name":"now","arguments":null}'])
def test_mistral_v3_call_without_arguments(call):
    chat = SENTENCEPIECE.chat
    ids = encode(chat.tokenizer, f"So[TOOL_CALLS] [{call}]")
    check_both_modes(chat, ids, ("", "So", [("now", "{}")]))


def test_mistral_v3_keeps_the_calls_as_text_when_they_are_off():
    chat, text = SENTENCEPIECE.chat, '[TOOL_CALLS][{"name":"a"}]'
    ids = encode(chat.tokenizer, text)
    check_both_modes(chat, ids, ("", text, []), tool_choice="none")


def test_hermes_keeps_text_beside_a_call_inside_its_tags():
    chat = SETUPS["hermes"].chat
    call = '{"name": "now", "arguments": {}}'
    ids = chat.encode(f"<tool_call>a {call}{call} b</tool_call>\n<tool_call>c")
    check_both_modes(chat, ids, ("", "a  b<tool_call>c", [("now", "{}")] * 2))


def test_a_stray_tag_stays_when_qwen3_does_not_think():
    chat = SETUPS["qwen3"].unthinking.chat
    check_both_modes(chat, chat.encode("a</think>b"), ("", "a</think>b", []))


@pytest.mark.parametrize(
    ("name", "prompt", "output", "count"),
    [
        ("kimi_k2+kimi_k2", "<think>a</think>", "Yes it is", 0),
        ("gemma4+gemma4", "Hi", "Hm<channel|>Yes", 0),
        ("gemma4+gemma4", "<|channel>thought\n", "Yes it is", 3),
    ],
)
def test_usage_counts_what_is_returned_as_reasoning(name, prompt, output, count):
    chat = SETUPS[name].chat
    parser = chat.server.parser_cls(chat.tokenizer, chat_template_kwargs=chat.template)
    parser.set_prompt_token_ids(chat.encode(prompt)[:-1])
    reasoning, _, _ = parser.parse(output, ChatCompletionRequest(messages=[]))
    assert bool(reasoning) == bool(count)
    assert parser.count_reasoning_tokens(chat.encode(output)[:-1]) == count


def test_hermes_numbers_its_calls():
    setup = SETUPS["hermes"]
    ids = setup.chat.encode(setup.write(calls=CALLS))
    check_both_modes(setup.chat, ids, ("", "", [("now", '{"a": "b c"}')] * 2))


def test_hermes_keeps_the_name_that_it_has_sent():
    chat = SETUPS["hermes"].chat
    ids = chat.encode('<tool_call>{"name": "now", "arguments": {}, "name": "Bo"}')
    check_both_modes(chat, ids, ("", "", [("now", "{}")]))


def test_mistral_v3_response_reads_what_only_pythons_json_accepts():
    chat = SENTENCEPIECE.chat
    ids = encode(chat.tokenizer, '[TOOL_CALLS][{"name":"now","arguments":{"x": NaN}}]')
    assert chat.unstreamed(ids) == [("", "", [("now", '{"x": NaN}')])]


def test_responses_and_derender_leave_out_a_call_that_max_tokens_cuts():
    chat, text = SETUPS["hermes"].chat, '<tool_call>{"name": "now", "arguments": {"a'
    ids = chat.encode(text)[:-1]
    server = object.__new__(serving.OpenAIServingResponses)
    server.enable_auto_tools, server.enable_log_outputs = True, False
    request = protocol.ResponsesRequest(
        input="Hi", tools=[{"type": "function", "name": "now"}]
    )
    output = CompletionOutput(0, text, ids, None, None, finish_reason="length")
    parser = chat.server.parser_cls(chat.tokenizer, request.tools)
    [item] = server._make_response_output_items(
        request, output, chat.tokenizer, parser=parser
    )
    assert item.content[0].text == text

    derenderer = make_derenderer(chat.tokenizer)
    derenderer.parser, derenderer.enable_auto_tools = chat.server.parser_cls, True
    request = ChatCompletionRequest(messages=[], **chat.fields)
    message, _ = derenderer._parse_and_assemble(
        chat.tokenizer,
        text,
        ids,
        request,
        {},
        None,
        "assistant",
        finish_reason="length",
    )
    assert (message.content, message.tool_calls) == (text, [])
