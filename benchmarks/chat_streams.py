"""Times vLLM's chat streams, from the engine's output to the SSE string."""

import inspect
import json
import math
import random
import time
from collections.abc import AsyncIterator, Callable
from functools import cache
from itertools import pairwise
from pydoc_data.topics import topics
from typing import Any

from vllm_tests.support.chat_setups import Setup
from vllm_tests.support.chat_test_utils import make_tokenizer, run

# isort: split
from vllm.entrypoints.generate.base.protocol import RequestResponseMetadata
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.outputs import RequestOutput
from vllm.v1.engine import EngineCoreOutput, EngineCoreRequest, FinishReason
from vllm.v1.engine.output_processor import OutputProcessor, RequestOutputCollector

CONTINUOUS_USAGE = {"stream_options": {"include_usage": True, "continuous_usage_stats": True}}
OTHER_SCRIPTS = ["Voilà, ça a été réglé.", "“Así es”, dijo.", "这是一个例子。", "Done 🎉"]
WINDOW = 128
# Tokens that come one a step before a window, and at the start of a reply, where its tags are.
RUN_UP = 48


@cache
def manual() -> list[int]:
    """Shuffled paragraphs of Python's manual, with its code, and now and then another script."""
    paragraphs = [p for _, topic in sorted(topics.items()) for p in topic.split("\n\n")]
    # Tables and underlines are mostly one repeated character.
    paragraphs = [" ".join(p.split()) for p in paragraphs if "+--" not in p and "***" not in p]
    paragraphs += OTHER_SCRIPTS * 20
    random.Random(0).shuffle(paragraphs)
    return list(make_tokenizer(()).encode("\n\n".join(paragraphs[:1200]), verbose=False))


def text(tokens: int) -> str:
    """The last `tokens` of the manual, so that texts of all lengths end alike."""
    return str(make_tokenizer(()).decode(manual()[-tokens:]))


@cache
def _encode(tokenizer: Any, output: str) -> list[int]:
    return list(tokenizer.encode(output, verbose=False))


@cache
def _words(count: int) -> list[str]:
    """The last words of the manual, so that lists of all lengths end alike."""
    return [word for word in text(len(manual())).split() * 2 if word.isalpha()][-count:]


def _numbered(count: int) -> dict[str, str]:
    return {f"key{99_999 - count + i}": word for i, word in enumerate(_words(count))}


def _source_code(size: int) -> str:
    source = inspect.getsource(json.encoder)
    return (source * (size // len(source) + 1))[-size:]


def _call(**arguments: Any) -> dict[str, Any]:
    return {"calls": [("now", arguments)]}


# What can make a reply long: the arguments of `Setup.write`, for some number of items.
SHAPES: dict[str, Callable[[int], dict[str, Any]]] = {
    "reasoning": lambda n: {"reasoning": text(n)},
    "content": lambda n: {"content": text(n)},
    "argument": lambda n: _call(text=text(n)),
    "blank reasoning": lambda n: {"reasoning": "Hm" + " " * n},
    "blank content": lambda n: {"content": " " * n},
    "blank argument": lambda n: _call(text="a" + " " * n),
    "source code": lambda n: _call(text=_source_code(n)),
    "list of numbers": lambda n: _call(rows=[len(word) * 17 for word in _words(n)]),
    "list of strings": lambda n: _call(rows=[f"<b>{word}</b>" for word in _words(n)]),
    "list of dicts": lambda n: _call(rows=[{"a": w, "b": [1.5, True]} for w in _words(n)]),
    "dict with many keys": lambda n: _call(rows=_numbered(n)),
    "many parameters": lambda n: _call(**_numbered(n)),
    "many calls": lambda n: {"calls": [("now", {"city": w, "days": len(w)}) for w in _words(n)]},
}


def reply(setup: Setup, shape: str, tokens: int) -> list[int]:
    """The ids of a reply in which `shape` takes about `tokens`."""

    def encode(items: int) -> list[int]:
        return _encode(setup.chat.tokenizer, setup.write(**SHAPES[shape](items)))

    tokens_an_item = (len(encode(400)) - len(encode(200))) / 200
    return encode(math.ceil(tokens / tokens_an_item))


def time_steps(
    setup: Setup, steps: list[list[int]], first: int = 0, interval: int = 1, **fields: Any
) -> float:
    """CPU seconds for the engine's `steps`, from `first` on.

    From 0, that is a whole request. Otherwise the stream is left unfinished.
    """
    chat, server = setup.chat, setup.chat.server
    request = ChatCompletionRequest(messages=[], stream=True, **chat.fields, **fields)
    if server.parser_cls:
        parser = server._make_parser(request, chat.tokenizer, chat.template)
        request = parser.adjust_request(request)
    params = request.to_sampling_params(sum(map(len, steps)), {})
    core_request = EngineCoreRequest(
        "id", chat.prompt, None, params, None, 0.0, None, None, None, external_req_id="id"
    )
    processor = OutputProcessor(chat.tokenizer, collect_stats=False, stream_interval=interval)
    queue = RequestOutputCollector(params.output_kind, "id")
    batches = [[EngineCoreOutput("id", ids)] for ids in steps]
    batches[-1][0].finish_reason = None if first else FinishReason.LENGTH
    clock = []

    async def results() -> AsyncIterator[RequestOutput]:
        processor.add_request(core_request, None, None, 0, queue)
        for number, batch in enumerate(batches):
            if number == first:
                clock.append(time.process_time())
            processor.process_outputs(batch)
            if result := queue.get_nowait():
                yield result
        clock.append(time.process_time())

    async def read() -> None:
        metadata = RequestResponseMetadata(request_id="id")
        async for event in server.chat_completion_stream_generator(
            request, results(), "id", "model", [], chat.tokenizer, metadata, chat.template
        ):
            assert not event.startswith('data: {"error"'), event

    start = time.process_time()
    run(read())
    return clock[1] - clock[0] if first else time.process_time() - start


def _least(
    setup: Setup, steps: list[list[int]], first: int, seconds: float = 0.25, **options: Any
) -> float:
    """The least time a token, in `seconds` of tries."""
    deadline = time.process_time() + seconds
    times = [time_steps(setup, steps, first, **options)]
    while time.process_time() < deadline:
        times.append(time_steps(setup, steps, first, **options))
    return min(times) / sum(map(len, steps[first:]))


def time_reply(setup: Setup, shape: str, tokens: int, step: int = 1, **options: Any) -> float:
    """Seconds a token for a whole reply, with what it costs to start and finish one."""
    ids = reply(setup, shape, tokens)
    return _least(setup, [ids[i : i + step] for i in range(0, len(ids), step)], 0, **options)


def time_window(setup: Setup, shape: str, tokens: int, **options: Any) -> float:
    """Seconds a token once `shape` is `tokens` long.

    What comes before is sent in large steps, or the unpatched code would take minutes.
    """
    # Cut off what closes it, to stay inside it.
    ids = reply(setup, shape, tokens + WINDOW // 2 + RUN_UP)[:-RUN_UP]
    near = max(0, len(ids) - WINDOW - RUN_UP)
    cuts = sorted({*range(RUN_UP), *range(RUN_UP, near, 1024), *range(near, len(ids) + 1)})
    steps = [ids[start:end] for start, end in pairwise(cuts)]
    return _least(setup, steps, len(steps) - WINDOW, **options)
