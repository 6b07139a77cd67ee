"""What TensorRT-LLM spends on awkward text: a completion, from engine responses to its JSON."""

import copy
import functools
import random
import time
from collections.abc import Callable
from pydoc_data.topics import topics
from typing import Any

from starlette.responses import JSONResponse

from tensorrt_llm_tests.support.text_tokenizers import byte_fallback, byte_level

# isort: split
from openai_test_utils import COMPLETION, encode, start_request
from result_test_utils import new_response
from tensorrt_llm.executor.postprocessor_hook import emit

from .case import Case

STOPS = ["\nObservation:", "</answer>", "\n\nUser:", "<|im_end|>"]
THAI = "วันนี้ อากาศ ดี มาก เรา ไป เดิน ริม ทะเล 🙂 แล้ว กิน ส้มตำ 🌶 ราคา ๔๐ บาท"
SECONDS = 0.2  # for which a case is tried


@functools.cache
def manual() -> list[int]:
    """Shuffled paragraphs of Python's manual."""
    paragraphs = [p for _, topic in sorted(topics.items()) for p in topic.split("\n\n")]
    paragraphs = [" ".join(p.split()) + "\n\n" for p in paragraphs if "+--" not in p]
    random.Random(0).shuffle(paragraphs)
    return list(encode(byte_level(), *paragraphs[:1200]))


def thai(tokenizer: Any, count: int) -> list[int]:
    words = random.Random(0).choices(THAI.split(), k=count)
    return list(encode(tokenizer, " ".join(words))[:count])


def repeated(text: str, count: int) -> list[int]:
    return list(encode(byte_level(), text) * count)


def with_stop(before: int, after: int, stop: str = "</answer>") -> list[int]:
    """Prose with a stop string in ids that the engine does not match."""
    return manual()[:before] + repeated(f" {stop}", 1) + manual()[:after]


def cost(
    ids: list[int],
    step: int = 1,
    skip: int = 0,
    load: Callable[[], Any] = byte_level,
    hook: Callable[[Any], Any] | None = None,
    **body: Any,
) -> float:
    """The least seconds for a request of `step` ids a response, or of one if it is unstreamed.

    The first `skip` ids are not timed.
    """
    body = COMPLETION | {"stream": True} | body
    model, handler, model_args = start_request(body, load(), step)
    params, stream = model.sampling_params, body["stream"]
    step = step if stream else len(ids)
    parts = [ids[i : i + step] for i in range(skip, len(ids), step)]
    responses = [new_response([part], [None], False, logprobs=False) for part in parts[:-1]]
    responses.append(new_response(parts[-1:], ["LENGTH"], True, logprobs=False))
    times: list[float] = []
    deadline = time.process_time() + SECONDS
    while len(times) < 2 or time.process_time() < deadline:
        args = copy.deepcopy(model_args, {id(load()): load()})
        result = type(model)(0, params, load(), stream, post_processor_hook=hook)
        if skip:
            result._handle_response(new_response([ids[:skip]], [None], False, logprobs=False))
        began = time.process_time()
        for response in responses:
            result._handle_response(response)
            if stream:
                handler(result, args)
            if result._done:
                break
        if not stream:
            JSONResponse(handler(result, args).model_dump())
        times.append(time.process_time() - began)
    return min(times)


def row(
    name: str, ids: Callable[[], list[int]], patch: str, unit: str = "token", **options: Any
) -> Case:
    def measure() -> float:
        tokens = ids()
        timed = len(tokens) - options.get("skip", 0) if unit == "token" else 1
        return cost(tokens, **options) / timed

    return Case(name, measure, unit, (patch,))


HOLD, BYTES = "hold-stop-text", "invalid-bytes"
FOUND: dict[str, Any] = {"patch": HOLD, "unit": "request", "stop": STOPS}
CASES = [
    row("Text, 4 stop strings, 128 tokens", lambda: manual()[:128], HOLD, stop=STOPS),
    row("Text, 4 stop strings, 4 tokens", lambda: manual()[:4], HOLD, "request", stop=STOPS),
    row(
        "Text, 4 stop strings, at 32k tokens",
        lambda: manual()[:32768],
        HOLD,
        skip=32256,
        stop=STOPS,
    ),
    row(
        "Text through a post-processor hook, at 32k tokens",
        lambda: manual()[:32768],
        HOLD,
        skip=32256,
        hook=lambda chunk: emit(chunk.text_diff),
    ),
    row(
        "Text, unstreamed, 4 stop strings, 1k tokens",
        lambda: manual()[:1024],
        HOLD,
        stream=False,
        stop=STOPS,
    ),
    row(
        "A stop found halfway in 1k tokens, unstreamed",
        lambda: with_stop(512, 512),
        stream=False,
        **FOUND,
    ),
    row(
        "A stop found halfway in 128 tokens, unstreamed",
        lambda: with_stop(64, 64),
        stream=False,
        **FOUND,
    ),
    row(
        "A stop that ends in a space, found halfway in 128 tokens, unstreamed",
        lambda: with_stop(64, 64, "Answer: "),
        HOLD,
        "request",
        stream=False,
        stop="Answer: ",
    ),
    row(
        "A stop found in the first response, 4 tokens a step",
        lambda: with_stop(0, 64),
        step=4,
        **FOUND,
    ),
    row(
        "A stop found after 128 tokens, stream_interval 32",
        lambda: with_stop(128, 64),
        step=32,
        **FOUND,
    ),
    row(
        "A stop found in the first response, stream_interval 32",
        lambda: with_stop(16, 64),
        step=32,
        **FOUND,
    ),
    row(
        "Text, 8k tokens inside one long stop prefix",
        lambda: repeated(" la", 8000),
        HOLD,
        stop="la " * 8000 + "!",
    ),
    row(
        "Text, Thai as fallback bytes, stream_interval 32",
        lambda: thai(byte_fallback(), 1024),
        BYTES,
        step=32,
        load=byte_fallback,
        stop=STOPS,
    ),
    row(
        "Text, unstreamed, 1k fallback bytes with adjacent invalid ones",
        lambda: [i for k, i in enumerate(thai(byte_fallback(), 1024)) if k % 100],
        BYTES,
        load=byte_fallback,
        stream=False,
    ),
    row(
        "Text, 2,000 U+FFFD, stream_interval 100", lambda: repeated("\ufffd", 2000), BYTES, step=100
    ),
    row("Text, 1,000 invalid bytes", lambda: repeated("🌶", 1)[-1:] * 1000, BYTES),
    row(
        "Text, 1,000 skipped end tokens",
        lambda: repeated("<|endoftext|>", 1000),
        "stream-equals-decode",
    ),
]
