"""vLLM's logprobs and beam search: CPU time from the engine's output to the response."""

import time
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from vllm.entrypoints.openai.completion.protocol import CompletionRequest

from vllm_tests.support.beam_search_test_utils import Online
from vllm_tests.support.detokenizer_test_utils import gpt2
from vllm_tests.support.logprobs_test_utils import respond

from .case import Case

ENGLISH = " ".join((Path(__file__).parents[1] / "LICENSE").read_text().split())
THAI = "เป็นมนุษย์สุดประเสริฐเลิศคุณค่า 🌶 "


def repeat(text: str, tokens: int) -> list[int]:
    return list(islice(cycle(gpt2().encode(text)), tokens))


def time_request(text: str, tokens: int, **fields: object) -> float:
    """With `echo`, the tokens are the prompt's."""
    ids = repeat(text, tokens)
    prompt, output = (ids, ids[:1]) if fields.get("echo") else (ids[:8], ids)
    respond(gpt2(), prompt[:8], output[:8], **fields)
    start = time.process_time()
    respond(gpt2(), prompt, output, **fields)
    return (time.process_time() - start) / tokens


def time_beams(tokens: int, **fields: object) -> float:
    scores = {token: -0.1 * rank for rank, token in enumerate(repeat(ENGLISH, 10))}
    params = CompletionRequest(prompt="Hi", n=4, **fields).to_beam_search_params(tokens, {})
    engine = Online(gpt2(), repeat(ENGLISH, 100), lambda output: scores)
    start = time.process_time()
    engine.search(params)
    return (time.process_time() - start) / tokens


def time_runners_up(tokens: int) -> float:
    """Each step's second best beam ends in the last character of a stop string."""
    word, colon = gpt2().encode(" word:")
    request = CompletionRequest(prompt="Hi", n=2, stop="User:")
    engine = Online(
        gpt2(),
        repeat(ENGLISH, 100),
        lambda output: {word: -9.0} if colon in output[-1:] else {word: -0.1, colon: -1.0},
    )
    start = time.process_time()
    engine.search(request.to_beam_search_params(tokens, {}))
    return (time.process_time() - start) / tokens


CASES = [
    Case(
        "Chat with 5 top logprobs, 1k tokens",
        partial(time_request, ENGLISH, 1024, chat=True, stream=True, logprobs=True, top_logprobs=5),
        patches=("logprobs",),
    ),
    Case(
        "Completions that echo a 4k prompt with logprobs",
        partial(time_request, ENGLISH, 4096, echo=True, logprobs=1),
        patches=("logprobs",),
    ),
    Case(
        "Beam search of width 4 with a stop string, 256 tokens",
        partial(time_beams, 256, stop="\n\nUser:"),
        patches=("beam-search-text",),
    ),
    Case(
        "Beam search whose runner-up could end a stop string, 1k tokens",
        partial(time_runners_up, 1024),
        patches=("beam-search-text",),
    ),
]
