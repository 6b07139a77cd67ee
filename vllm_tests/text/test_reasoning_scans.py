"""A parsed chat stream neither copies nor searches its earlier output."""

import json
import tracemalloc
from unittest.mock import Mock

import pytest

from vllm.entrypoints.generate.base.protocol import RequestResponseMetadata
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.outputs import CompletionOutput, RequestOutput
from vllm.parser import ParserManager
from vllm.parser.engine.adapters import make_adapters
from vllm.parser.qwen3 import Qwen3Parser

from ..support.chat_test_utils import Chat, make_tokenizer, run

TAGS = "<think>", "</think>", "<tool_call>", "</tool_call>", "<|im_start|>"
TAGS += "<|channel>", "<channel|>", "<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>"
USAGE = {"stream_options": {"include_usage": True, "continuous_usage_stats": True}}
THINKING_OFF = "<think></think>"


class Id(int):
    comparisons = 0
    __hash__ = int.__hash__

    def __eq__(self, other):
        Id.comparisons += 1
        return int(self) == other


@pytest.mark.parametrize(
    ("parsers", "prompt", "start"),
    [
        (["deepseek_r1"], "<think>", "Hm"),
        (["deepseek_r1"], "Hi", "<think>Hm"),
        (["deepseek_r1"], "Hi", "<think>Hm</think>Yes"),
        (["qwen3", "hermes"], "Hi", "<think>Hm"),
        (["qwen3", "qwen3_coder"], THINKING_OFF, "Yes"),
        (["gemma4", "gemma4"], "Hi", "Yes"),
        ([None, "deepseek_v3"], "Hi", "<｜tool▁calls▁begin｜>"),
    ],
)
def test_a_step_does_not_touch_earlier_output(parsers, prompt, start):
    chat = Chat(make_tokenizer(TAGS), *parsers, prompt=prompt)
    request = ChatCompletionRequest(messages=[], stream=True, **chat.fields, **USAGE)
    [word] = map(Id, chat.tokenizer.encode(" something"))
    steps = [[i] for i in chat.tokenizer.encode(start)]
    steps += [[word]] * 40 + [[word] * 5000] + [[word]] * 5
    work = []

    async def results():
        for ids in steps:
            output = CompletionOutput(0, chat.tokenizer.decode(ids), ids, None, None)
            Id.comparisons = 0
            tracemalloc.reset_peak()
            before, _ = tracemalloc.get_traced_memory()
            yield RequestOutput("id", None, chat.prompt, None, [output], False)
            work.append((Id.comparisons, tracemalloc.get_traced_memory()[1] - before))

    async def read():
        metadata = RequestResponseMetadata(request_id="id")
        async for frame in chat.server.chat_completion_stream_generator(
            request, results(), "id", "model", [], chat.tokenizer, metadata
        ):
            assert "error" not in frame

    tracemalloc.start()
    try:
        run(read())
    finally:
        tracemalloc.stop()
    comparisons, allocated = work[-1]
    assert comparisons < 50
    assert allocated < 20_000


@pytest.mark.parametrize("step", [1, 4])
def test_parsers_get_the_history_of_their_own_phase(step, monkeypatch):
    tokenizer = make_tokenizer(TAGS)
    parser = ParserManager.get_parser("hermes", "deepseek_r1", True)(tokenizer)
    request = ChatCompletionRequest(
        messages=[], **Chat(tokenizer, None, "hermes").fields
    )

    def spy(owner, name):
        extract, seen = getattr(owner, name), ["", []]

        def check(before, after, text, ids_before, ids_after, ids, *args):
            assert [before, ids_before] == seen
            seen[:] = before + text, [*ids_before, *ids]
            assert [after, ids_after] == seen
            for i in seen[1] + [0]:
                assert (i in ids_after) == (i in seen[1])
                assert ids_after.count(i) == seen[1].count(i)
            return extract(before, after, text, ids_before, ids_after, ids, *args)

        monkeypatch.setattr(owner, name, check)
        return seen

    spy(parser.reasoning_parser, "extract_reasoning_streaming")
    content = spy(parser.tool_parser, "extract_tool_calls_streaming")
    answer = "Yes, yes é\\ and so on. " * 8
    ids = tokenizer.encode(f'<think>{"so " * 50}"é"\n</think>{answer}')
    for start in range(0, len(ids), step):
        delta = ids[start : start + step]
        parser.parse_delta(tokenizer.decode(delta), delta, request, [], finished=False)
    assert content[0] == answer


@pytest.mark.parametrize("plugin", ["reasoning_parser_cls", "tool_parser_cls"])
def test_a_plugin_can_keep_the_token_ids(plugin):
    chat = Chat(make_tokenizer(TAGS), "deepseek_r1", "hermes")
    base, kept = getattr(chat.server.parser_cls, plugin), []

    def keeping(name):
        def method(self, *args):
            kept.extend((a, a[:]) for a in args if isinstance(a, (list, tuple)))
            return getattr(base, name)(self, *args)

        return method

    names = ["extract_reasoning_streaming", "count_reasoning_tokens"]
    names += ["extract_tool_calls_streaming"]
    methods = {name: keeping(name) for name in names if hasattr(base, name)}
    setattr(chat.server.parser_cls, plugin, type("Plugin", (base,), methods))
    chat.events(chat.encode(f"{'so ' * 50}</think>{' so' * 50}"), **USAGE)
    assert len(kept) > 100
    assert all(type(ids) in (list, tuple) and ids == copy for ids, copy in kept)


@pytest.mark.parametrize(
    ("start", "before_run"), [("<think>a", "a"), ("<think></think>", "")]
)
def test_a_run_of_whitespace_is_not_read_again(start, before_run):
    chat = Chat(make_tokenizer(TAGS), "nemotron_v3", "qwen3_coder")
    request = ChatCompletionRequest(messages=[], **chat.fields)
    parser = chat.server.parser_cls(chat.tokenizer)

    def feed(text):
        return parser.parse_delta(text, [], request, [], finished=False)

    tracemalloc.start()
    try:
        deltas = [feed(text) for text in (start, " " * 50_000, *"\n" * 50)]
        tracemalloc.reset_peak()
        before, _ = tracemalloc.get_traced_memory()
        deltas.append(feed(" "))
        assert tracemalloc.get_traced_memory()[1] - before < 20_000
    finally:
        tracemalloc.stop()
    deltas = [delta for delta in (*deltas, feed("b")) if delta]
    found = "".join((d.reasoning or "") + (d.content or "") for d in deltas)
    assert found == before_run + " " * 50_000 + "\n" * 50 + " b"


def running_counts(chat, text):
    """`text` is encoded in pieces, which an underscore separates."""
    ids = [i for piece in text.split("_") for i in chat.tokenizer.encode(piece)]
    frames = chat.events(ids, return_token_ids=True, **USAGE)
    usages = [
        json.loads(frame.removeprefix("data: "))["usage"] for frame in frames[1:-2]
    ]
    return [usage["completion_tokens_details"]["reasoning_tokens"] for usage in usages]


def test_running_count_resumes():
    chat = Chat(make_tokenizer(TAGS), "deepseek_r1")
    counts = running_counts(chat, "a<think>b<think>c</think>d</think>e")
    assert counts == [0, 0, 1, 1, 2, 2, 3, 3, 3]


def test_a_list_that_was_changed_is_counted_afresh():
    tokenizer = make_tokenizer(TAGS)
    parser = ParserManager.get_parser(reasoning_parser_name="deepseek_r1")(tokenizer)
    ids = tokenizer.encode("<think>a b")
    assert parser.count_reasoning_tokens(ids) == 2
    ids.reverse()
    assert parser.count_reasoning_tokens(ids) == 0


@pytest.mark.parametrize(
    ("parsers", "thinking", "text"),
    [
        (["deepseek_v4", "deepseek_v4"], False, "a<think>b c</think>d"),
        (["deepseek_v4", "deepseek_v4"], True, "a b</think>c"),
        (["gemma4", "gemma4"], False, "a b<channel|>c"),
        (["gemma4", "gemma4"], False, "a b<channel_|>"),
        (["gemma4", "gemma4"], False, "a<|channel>b c"),
        (["gemma4", "gemma4"], False, "thought\n"),
    ],
)
def test_counts_after_a_closed_prompt_are_those_of_a_parse(
    parsers, thinking, text, monkeypatch
):
    template = {"thinking": thinking, "enable_thinking": thinking}
    chat = Chat(make_tokenizer(TAGS), *parsers, prompt=THINKING_OFF, **template)
    counts = running_counts(chat, text)
    engine = chat.server.parser_cls.reasoning_parser_cls._parser_engine_cls
    monkeypatch.setattr(engine, "may_find_reasoning", lambda *_: True, raising=False)
    assert counts == running_counts(chat, text)


@pytest.mark.parametrize("fields", [USAGE, {"stream_options": {"include_usage": True}}])
def test_a_plugin_engine_is_asked_for_its_count(fields):
    class Engine(Qwen3Parser):
        def count_reasoning_tokens(self, token_ids):
            return 7

    chat = Chat(
        make_tokenizer(TAGS), "qwen3", "hermes", THINKING_OFF, enable_thinking=False
    )
    chat.server.parser_cls.reasoning_parser_cls, _ = make_adapters(Engine)
    assert '"reasoning_tokens":7' in chat.events(chat.encode("a b"), **fields)[-2]


def test_gemma4_counts_a_whole_output_as_its_parse_does():
    tokenizer = make_tokenizer(TAGS)
    parser_cls = ParserManager.get_parser(reasoning_parser_name="gemma4")
    parser, reference = parser_cls(tokenizer), parser_cls(tokenizer)
    reference.reasoning_parser._parser_engine.may_find_reasoning = lambda ids: True
    for each in parser, reference:
        each.set_prompt_token_ids(tokenizer.encode("<|channel>thought\n"))
    ids = tokenizer.encode("a b")
    assert parser.count_reasoning_tokens(ids) == reference.count_reasoning_tokens(ids)


def test_the_whole_text_is_still_logged():
    chat = Chat(make_tokenizer(TAGS))
    chat.server.enable_log_outputs, chat.server.request_logger = True, Mock()
    chat.events(chat.encode("a b c"))
    assert chat.server.request_logger.log_outputs.call_args.kwargs["outputs"] == "a b c"
