"""What TensorRT-LLM spends to turn engine responses into text, before any handler reads it."""

import functools
import random
import time
from collections.abc import Callable
from pydoc_data.topics import topics
from typing import Any

from tensorrt_llm_tests.support.text_tokenizers import byte_fallback, byte_level

# isort: split
from result_test_utils import encode_each, new_response, new_result

from .case import Case

STOPS = ["\nObservation:", "</answer>", "\n\nUser:", "<|im_end|>"]
THAI = "วันนี้ อากาศ ดี มาก เรา ไป เดิน ริม ทะเล 🙂 แล้ว กิน ส้มตำ 🌶 ราคา ๔๐ บาท"
SECONDS = 0.3  # for which a case is tried


@functools.cache
def manual() -> list[int]:
    """Shuffled paragraphs of Python's manual."""
    paragraphs = [p for _, topic in sorted(topics.items()) for p in topic.split("\n\n")]
    paragraphs = [" ".join(p.split()) + "\n\n" for p in paragraphs if "+--" not in p]
    random.Random(0).shuffle(paragraphs)
    return encode_each(byte_level(), *paragraphs[:1200])


def thai(tokenizer: Any, count: int) -> list[int]:
    words = random.Random(0).choices(THAI.split(), k=count)
    return list(encode_each(tokenizer, " ".join(words))[:count])


def repeated(text: str, count: int) -> list[int]:
    return list(encode_each(byte_level(), text) * count)


def cost(
    ids: list[int],
    step: int = 1,
    skip: int = 0,
    load: Callable[[], Any] = byte_level,
    **options: Any,
) -> float:
    """The least seconds a token for a request of `step` ids a response.

    The first `skip` ids are not timed. Without any, making the result is timed too.
    """
    parts = [ids[i : i + step] for i in range(skip, len(ids), step)]
    responses = [new_response([part], [None], False, logprobs=False) for part in parts[:-1]]
    responses.append(new_response(parts[-1:], ["LENGTH"], True, logprobs=False))
    model = new_result(load(), stream_interval=step, **options)
    times: list[float] = []
    deadline = time.process_time() + SECONDS
    while len(times) < 2 or time.process_time() < deadline:
        start = time.process_time()
        result = type(model)(0, model.sampling_params, load(), options.get("streaming", True))
        if skip:
            result._handle_response(new_response([ids[:skip]], [None], False, logprobs=False))
            start = time.process_time()
        for response in responses:
            result._handle_response(response)
        times.append(time.process_time() - start)
    return min(times) / (len(ids) - skip)


HOLD, BYTES = ("hold-stop-text",), ("invalid-bytes",)
CASES = [
    Case(
        "Text, 4 stop strings, 128 tokens", lambda: cost(manual()[:128], stop=STOPS), patches=HOLD
    ),
    Case(
        "Text, 4 stop strings, at 32k tokens",
        lambda: cost(manual()[:32768], skip=32256, stop=STOPS),
        patches=HOLD,
    ),
    Case(
        "Text, unstreamed, 4 stop strings, 1k tokens",
        lambda: cost(manual()[:1024], 1024, streaming=False, stop=STOPS),
        patches=HOLD,
    ),
    Case(
        "Text, 8k tokens inside one long stop prefix",
        lambda: cost(repeated(" la", 8000), stop="la " * 8000 + "!"),
        patches=HOLD,
    ),
    Case(
        "Text, Thai as fallback bytes, stream_interval 32",
        lambda: cost(thai(byte_fallback(), 1024), 32, load=byte_fallback, stop=STOPS),
        patches=BYTES,
    ),
    Case(
        "Text, 2,000 U+FFFD, stream_interval 100",
        lambda: cost(repeated("\ufffd", 2000), 100),
        patches=BYTES,
    ),
    Case(
        "Text, 1,000 invalid bytes",
        lambda: cost(encode_each(byte_level(), "🌶")[-1:] * 1000),
        patches=BYTES,
    ),
    Case(
        "Text, 1,000 skipped end tokens",
        lambda: cost(repeated("<|endoftext|>", 1000)),
        patches=("stream-equals-decode",),
    ),
]
