"""vLLM's chat as a client gets it: CPU time from the engine's output to the SSE string."""

import gc
import subprocess
import sys
from functools import partial

from vllm_tests.support.chat_setups import SETUPS, Setup

from .case import Case
from .chat_streams import CONTINUOUS_USAGE, reply, time_reply, time_steps, time_window
from .logprob_requests import CASES as LOGPROBS_AND_BEAMS

PLAIN = Setup(None)
LENGTHS = {"128": 128, "1k": 1024, "4k": 4096, "32k": 32_768}
CHUNKS = ("chat-chunks",)


def curve(title: str, setup: Setup, part: str, patches: dict[int, str]) -> list[Case]:
    return [
        Case(
            f"{title}, at {label} tokens",
            partial(time_window, setup, part, tokens),
            patches=(patches[tokens],) if tokens in patches else (),
            curve=f"vLLM: {title[0].lower()}{title[1:]}",
            tokens=tokens,
        )
        for label, tokens in LENGTHS.items()
    ]


def first_request() -> float:
    """Only a new process has cold caches."""
    done = subprocess.run(
        [sys.executable, "-m", __spec__.name], capture_output=True, check=True, text=True
    )
    return float(done.stdout.splitlines()[-1])


CASES = [
    *curve("Chat", PLAIN, "content", {128: "chat-chunks"}),
    Case(
        "Chat with qwen3, at 128 tokens",
        partial(time_window, SETUPS["qwen3"], "reasoning", 128),
        patches=CHUNKS,
    ),
    *curve(
        "Chat with deepseek_r1", SETUPS["deepseek_r1"], "reasoning", {32_768: "reasoning-scans"}
    ),
    Case(
        "Chat with deepseek_r1 and continuous usage, at 32k tokens",
        partial(time_window, SETUPS["deepseek_r1"], "reasoning", 32_768, **CONTINUOUS_USAGE),
        patches=("reasoning-scans",),
    ),
    *curve("A pythonic argument", SETUPS["pythonic"], "argument", {4096: "tool-call-readers"}),
    Case(
        "A hermes argument of 1k tokens, stream interval 100",
        partial(time_reply, SETUPS["qwen3+hermes"], "argument", 1024, interval=100),
    ),
    Case(
        "deepseek_v31 calls for 400 tokens, stream interval 100",
        partial(time_reply, SETUPS["deepseek_v3+deepseek_v31"], "many calls", 400, interval=100),
        patches=("tool-call-readers",),
    ),
    Case(
        "Pythonic parameters for 400 tokens, 100 tokens a step",
        partial(time_reply, SETUPS["pythonic"], "many parameters", 400, step=100),
    ),
    Case(
        "A reply of 3 tokens with pythonic, all in one step",
        partial(time_reply, SETUPS["pythonic"], "content", 3, step=3),
    ),
    Case("A server's first request: qwen3, 128 tokens", first_request, "request"),
    *LOGPROBS_AND_BEAMS,
]

if __name__ == "__main__":
    steps = [[i] for i in reply(SETUPS["qwen3"], "reasoning", 128)]
    gc.freeze()
    print(time_steps(SETUPS["qwen3"], steps))
