"""What TensorRT-LLM's `_handle_response` costs for each token, with gpt2."""

import functools
import random
import time
from collections.abc import Sequence

from tensorrt_llm_tests.support.text_engine import new_response, new_result
from tensorrt_llm_tests.support.text_tokenizers import byte_level, encode_each

from .case import Case

TEXTS = {
    "English": "The tide was out, so we walked over the flats to look at the old boats. On the "
    "way back it rained.\n\nOne of us had a map: it showed 12 wrecks, and none of the <b>new</b> "
    "channels.\n",
    "Thai and emoji": "วันนี้ อากาศ ดี มาก เรา ไป เดิน ริม ทะเล 🙂 แล้ว กิน ส้มตำ 🌶 ราคา ๔๐ บาท\n",
    "end tokens": "<|endoftext|>",
    "near misses": "la " * 300 + "no",
}
FOUR_STOPS = ("\nObservation:", "</answer>", "\n\nUser:", "<|im_end|>")
MANY_STOPS = tuple(f"{start}{number}:" for start in (" the ", "\n") for number in range(32))
LONG_STOP = (" la" * 333 + "!",)
WINDOW = 2048  # steps that are timed, at the end of the output
SECONDS = 0.15  # for which they are timed


@functools.cache
def token_ids(text: str, count: int) -> list[int]:
    """`count` ids of the words of a text in `TEXTS`, in a random order."""
    words = [encode_each(byte_level(), f" {word}") for word in TEXTS[text].split(" ")]
    if text == "end tokens":
        words = [[byte_level().eos_token_id]]
    rng = random.Random(0)
    ids: list[int] = []
    while len(ids) < count:
        ids += rng.choice(words)
    return ids[:count]


def streamed(
    tokens: int, stops: Sequence[str] = FOUR_STOPS, n: int = 1, text: str = "English", step: int = 1
) -> float:
    """Seconds a token near the end of an output of `tokens` tokens for each of `n` candidates."""
    ids = token_ids(text, tokens)
    start = max(tokens - WINDOW, 0)

    def respond(part: list[int]) -> list[object]:
        return [new_response([part], [None], False, index, logprobs=False) for index in range(n)]

    rounds = [respond(ids[i : i + step]) for i in range(start, tokens, step)]
    elapsed, handled = 0.0, 0
    began = time.process_time()
    while not handled or time.process_time() - began < SECONDS:
        result = new_result(byte_level(), n=n, stop=list(stops) or None, stream_interval=step)
        for response in respond(ids[:start]) if start else ():
            result._handle_response(response)
        clock = time.process_time()
        for count, responses in enumerate(rounds, 1):
            for response in responses:
                result._handle_response(response)
            if count % 32 == 0 and time.process_time() - clock > SECONDS:
                break
        elapsed += time.process_time() - clock
        handled += count * n * step
        if result._done:
            raise RuntimeError("The text has a stop string in it")
    return elapsed / handled


def unstreamed(tokens: int, ending: str) -> float:
    """Seconds a token for an output that comes in one response, and ends in a stop word or not."""
    ids = token_ids("English", tokens) + encode_each(byte_level(), ending)
    response = new_response([ids], ["STOP_WORDS" if ending else "LENGTH"], True, logprobs=False)
    results = [new_result(byte_level(), False, stop=list(FOUR_STOPS)) for _ in range(100)]
    clock = time.process_time()
    for result in results:
        result._handle_response(response)
    return (time.process_time() - clock) / len(results) / len(ids)


def curve(text: str) -> list[Case]:
    name = f"n=1, 4 stop strings, {text}"
    return [
        Case(
            f"{name}, {tokens:,} tokens",
            functools.partial(streamed, tokens, text=text),
            at_least=15 if (text, tokens) == ("English", 32768) else None,
            curve=f"TensorRT-LLM: {name}",
            tokens=tokens,
        )
        for tokens in (128, 1024, 8192, 32768, 131072)
    ]


CASES = [
    Case("n=8, 4 stop strings, 32,768 tokens", lambda: streamed(32768, n=8), at_least=100),
    Case("n=8, 4 stop strings, 128 tokens", lambda: streamed(128, n=8), at_least=5),
    Case("n=1, no stop strings, 128 tokens", lambda: streamed(128, ()), at_least=1),
    Case("n=1, no stop strings, 131,072 tokens", lambda: streamed(131072, ())),
    *curve("English"),
    *curve("Thai and emoji"),
    Case(
        "4 stop strings that begin with a space, 128 tokens", lambda: streamed(128, MANY_STOPS[:4])
    ),
    Case("64 stop strings, 128 tokens", lambda: streamed(128, MANY_STOPS)),
    Case("64 stop strings, 32,768 tokens", lambda: streamed(32768, MANY_STOPS)),
    Case("a 1,000-character stop string, 32,768 tokens", lambda: streamed(32768, LONG_STOP)),
    Case(
        "the same, nearly matched all the time",
        lambda: streamed(32768, LONG_STOP, text="near misses"),
    ),
    Case("stream_interval=32, 1,024 tokens", lambda: streamed(1024, step=32)),
    Case(
        "stream_interval=32, Thai and emoji, 1,024 tokens",
        lambda: streamed(1024, text="Thai and emoji", step=32),
    ),
    Case("a run of 4,096 skipped end tokens", lambda: streamed(4096, (), text="end tokens")),
    Case("unstreamed, 1,024 tokens", lambda: unstreamed(1024, "")),
    Case("unstreamed, 1,024 tokens and a stop word", lambda: unstreamed(1024, "</answer>")),
]
