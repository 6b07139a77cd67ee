"""vLLM's chat with parsers, from the engine's output to the response."""

import time
from functools import partial

from vllm_tests.support.chat_setups import SETUPS

from .case import Case

PROSE = "The answer is 42, since a < b holds for every row of the table. "
STOP = ["</answer>"]


def reply(setup, kind):
    if kind == "prose":
        return setup.write(PROSE * 60, PROSE * 60)
    if kind == "a long argument":
        return setup.write(calls=[("now", {"text": PROSE * 60})])
    return setup.write(calls=[("now", {"city": "Rome", "unit": "C"})] * 20)


def measure(name, kind, stream=True, **options):
    chat = SETUPS[name].chat
    respond = chat.events if stream else chat.unstreamed
    ids = chat.encode(reply(SETUPS[name], kind))
    respond(ids[:8], **options)
    start = time.process_time()
    for _ in range(3):
        respond(ids, **options)
    return (time.process_time() - start) / (3 * len(ids))


def case(name, kind, pace, **options):
    patches = "token-text", "parser-flush", "tool-call-readers"
    measured = partial(measure, name, kind, **options)
    return Case(f"Chat with {name}, {kind}, {pace}", measured, patches=patches)


CASES = [
    case("qwen3", "prose", "an unmet stop", stop=STOP),
    case("deepseek_r1", "prose", "an unmet stop, 3 tokens a step", stop=STOP, step=3),
    case("qwen3+hermes", "a long argument", "stream_interval 100", interval=100),
    case("glm45+glm47", "20 calls", "stream_interval 100", interval=100),
    case("hermes", "20 calls", "unstreamed", stream=False),
]
