"""Plays scripted token ids through `OutputProcessor` and the chat generators."""

import json
from copy import copy
from functools import cache
from types import SimpleNamespace
from unittest.mock import MagicMock

from transformers import AutoTokenizer

from vllm.entrypoints.openai.chat_completion import serving
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.tokenizers.hf import get_cached_tokenizer
from vllm.v1.engine import EngineCoreOutput, EngineCoreRequest, FinishReason
from vllm.v1.engine.output_processor import OutputProcessor, RequestOutputCollector
from vllm.v1.engine.parallel_sampling import ParentRequest

TOOLS = [{"type": "function", "function": {"name": "now"}}]


@cache
def make_tokenizer(tags: tuple[str, ...], special: tuple[str, ...] = (), **options):
    """GPT-2's tokenizer, with a token for each tag."""
    tokenizer = AutoTokenizer.from_pretrained("openai-community/gpt2", **options)
    tokenizer.add_tokens(list(tags))
    tokenizer.add_special_tokens({"additional_special_tokens": list(special)})
    return get_cached_tokenizer(tokenizer)


def run(coroutine):
    """The result of a coroutine that never waits."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        return done.value
    raise AssertionError("The coroutine waited.")


async def play(tokenizer, params, prompt, outputs, step=1, merge=1, interval=1):
    """Yield what `AsyncLLM.generate` does when its choices generate `outputs`.

    The engine gives `step` tokens a time, and the consumer wakes every `merge` steps.
    An output ends at the end-of-sequence token, or else by its length.
    """
    request = EngineCoreRequest(
        "id", prompt, None, params, None, 0.0, None, None, None, external_req_id="id"
    )
    processor = OutputProcessor(
        tokenizer, collect_stats=False, stream_interval=interval
    )
    queue = RequestOutputCollector(params.output_kind, "id")
    parent = ParentRequest(request) if len(outputs) > 1 else None
    children = [copy(request) for _ in outputs]
    for i, child in enumerate(children):
        if parent:
            child.request_id, child.sampling_params = parent.get_child_info(i)
        processor.add_request(child, None, parent, i, queue)

    for steps, end in enumerate(range(step, max(map(len, outputs)) + step, step), 1):
        batch = []
        for child, output in zip(children, outputs, strict=True):
            if ids := output[end - step : end]:
                batch.append(EngineCoreOutput(child.request_id, ids))
                if end >= len(output):
                    eos = ids[-1] == tokenizer.eos_token_id
                    reason = FinishReason.STOP if eos else FinishReason.LENGTH
                    batch[-1].finish_reason = reason
        processor.process_outputs(batch)
        if steps % merge == 0 and (result := queue.get_nowait()):
            yield result
    if result := queue.get_nowait():
        yield result


class Chat:
    """`OpenAIServingChat` with the given parsers, and no model."""

    def __init__(self, tokenizer, reasoning=None, tool=None, prompt="Hi", **template):
        self.tokenizer, self.template = tokenizer, template
        self.prompt = tokenizer.encode(prompt, add_special_tokens=False)
        self.fields = {"tools": TOOLS} if tool else {}
        engine = MagicMock(vllm_config=None)
        engine.renderer = SimpleNamespace(tokenizer=tokenizer)
        engine.model_config = SimpleNamespace(
            model="model",
            hf_config=SimpleNamespace(model_type="model"),
            hf_text_config=SimpleNamespace(model_type="model"),
            generation_config="vllm",
            get_diff_sampling_param=dict,
        )
        self.server = serving.OpenAIServingChat(
            engine,
            MagicMock(),
            "assistant",
            online_renderer=MagicMock(),
            request_logger=None,
            reasoning_parser=reasoning or "",
            tool_parser=tool,
            enable_auto_tools=tool is not None,
        )
        self.server._effective_chat_template_kwargs = lambda request: template

    def encode(self, text):
        """The ids of `text`, and the end-of-sequence token."""
        ids = self.tokenizer.encode(text, add_special_tokens=False)
        return [*ids, self.tokenizer.eos_token_id]

    def _start(self, outputs, stream, step=1, merge=1, interval=1, **fields):
        fields = {"messages": [], "n": len(outputs), **self.fields, **fields}
        request, parser = ChatCompletionRequest(stream=stream, **fields), None
        if self.server.parser_cls:
            parser = self.server._make_parser(request, self.tokenizer, self.template)
            request = parser.adjust_request(request)
        params = request.to_sampling_params(max(map(len, outputs)), {})
        pace = step, merge, interval
        results = play(self.tokenizer, params, self.prompt, outputs, *pace)
        metadata = serving.RequestResponseMetadata(request_id="id")
        return parser, (request, results, "id", "model", [], self.tokenizer, metadata)

    def events(self, *outputs, **options):
        """The SSE strings. `options` are `play`'s, and fields of the request."""
        _, args = self._start(outputs, True, **options)
        events = self.server.chat_completion_stream_generator(*args, self.template)

        async def collect():
            return [event async for event in events]

        return run(collect())

    def streamed(self, *outputs, **options):
        """Each choice's joined deltas: reasoning, content, [(name, arguments)]."""
        choices = [["", "", {}] for _ in outputs]
        for event in self.events(*outputs, **options)[:-1]:
            for choice in json.loads(event.removeprefix("data: "))["choices"]:
                joined, delta = choices[choice["index"]], choice["delta"]
                joined[0] += delta.get("reasoning") or ""
                joined[1] += delta.get("content") or ""
                for call in delta.get("tool_calls", ()):
                    name, arguments = joined[2].get(call["index"], ("", ""))
                    new = call.get("function") or {}
                    name += new.get("name") or ""
                    arguments += new.get("arguments") or ""
                    joined[2][call["index"]] = name, arguments
        return [(r, c, [calls[i] for i in sorted(calls)]) for r, c, calls in choices]

    def unstreamed(self, *outputs, **options):
        """Each choice's message, in the form that `streamed` gives."""
        parser, args = self._start(outputs, False, **options)
        response = run(self.server.chat_completion_full_generator(*args, parser))
        return [
            (
                message.reasoning or "",
                message.content or "",
                [(c.function.name, c.function.arguments) for c in message.tool_calls],
            )
            for message in (choice.message for choice in response.choices)
        ]
