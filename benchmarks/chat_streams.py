"""Times vLLM's chat streams, from the engine's output to the SSE string."""

import random
import time
from collections.abc import AsyncIterator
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


def reply(setup: Setup, part: str, tokens: int) -> list[int]:
    """The ids of a reply with about `tokens` of `part`: reasoning, content or argument."""
    long = text(tokens)
    parts = {"calls": [("now", {"text": long})]} if part == "argument" else {part: long}
    return _encode(setup.chat.tokenizer, setup.write(**parts))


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


def _least(setup: Setup, steps: list[list[int]], first: int, **options: Any) -> float:
    """The least time a token, in a quarter of a second of tries."""
    deadline = time.process_time() + 0.25
    times = [time_steps(setup, steps, first, **options)]
    while time.process_time() < deadline:
        times.append(time_steps(setup, steps, first, **options))
    return min(times) / sum(map(len, steps[first:]))


def time_reply(setup: Setup, part: str, tokens: int, **options: Any) -> float:
    """Seconds a token for a whole reply, with what it costs to start and finish one."""
    return _least(setup, [[i] for i in reply(setup, part, tokens)], 0, **options)


def time_window(setup: Setup, part: str, tokens: int, **options: Any) -> float:
    """Seconds a token once `part` is `tokens` long.

    What comes before is sent in large steps, or the unpatched code would take minutes.
    """
    # Cut off what closes the part, to stay inside it.
    ids = reply(setup, part, tokens + WINDOW // 2 + RUN_UP)[:-RUN_UP]
    near = len(ids) - WINDOW - RUN_UP
    cuts = sorted({*range(RUN_UP), *range(RUN_UP, near, 1024), *range(near, len(ids) + 1)})
    steps = [ids[start:end] for start, end in pairwise(cuts)]
    return _least(setup, steps, len(steps) - WINDOW, **options)
