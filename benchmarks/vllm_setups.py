"""How flat vLLM's chat is with each of the most used pairs of parsers.

`python -m benchmarks.vllm_setups [SETUP...]` prints the whole table, for the tree in
STREAMFIX_TREE.
"""

import sys
from dataclasses import replace
from functools import partial
from typing import Any

from streamfix import print_table
from vllm_tests.support.chat_setups import HERMES, PYTHONIC, SETUPS, Setup, dumps

from .case import Case
from .chat_streams import CONTINUOUS_USAGE, SHAPES, time_window

SHORT, MEDIUM, LONG = 128, 4096, 32_768
# Legacy and engine parsers, with JSON, XML, Gemma's and Python's arguments.
DISTINCT = [
    SETUPS[name]
    for name in (
        "qwen3+hermes",
        "qwen3+qwen3_coder",
        "deepseek_r1+deepseek_v3",
        "kimi_k2+kimi_k2",
        "gemma4+gemma4",
        "pythonic",
    )
]


def name_last(name: str, arguments: dict[str, Any]) -> str:
    return f"<tool_call>\n{dumps({'arguments': arguments, 'name': name})}\n</tool_call>"


def raw_strings(name: str, arguments: dict[str, Any]) -> str:
    def literal(value: Any) -> str:
        if not isinstance(value, str):
            return repr(value)
        return "r'''" + value.replace("'''", "' ' '") + ".'''"

    return f"{name}({', '.join(f'{key}={literal(v)}' for key, v in arguments.items())})"


ALL = SETUPS | {
    "hermes, name last": Setup(None, "hermes", replace(HERMES, call=name_last)),
    "pythonic, r'''": Setup(None, "pythonic", replace(PYTHONIC, call=raw_strings)),
}


def has(setup: Setup, shape: str) -> bool:
    parts = SHAPES[shape](1)
    if "calls" in parts:
        return setup.calls is not None
    return "content" in parts or setup.reasoning_parser is not None


def timed(setup: Setup, shape: str, tokens: int) -> float:
    return time_window(setup, shape, tokens, seconds=0.04, **CONTINUOUS_USAGE)


def costliest(shape: str) -> float:
    return max(timed(setup, shape, LONG) for setup in DISTINCT if has(setup, shape))


def growth(setup: Setup, shape: str) -> str:
    if not has(setup, shape):
        return ""
    ratios = []
    for fields in {}, CONTINUOUS_USAGE:
        short, long = (time_window(setup, shape, n, seconds=0.04, **fields) for n in (SHORT, LONG))
        ratios.append(f"{long / short:.2f}")
    return "/".join(ratios)


GEMMA = SETUPS["gemma4+gemma4"]
CASES = [
    *(
        Case(
            f"The costliest of six parser set-ups: {part} at 32k, continuous usage",
            partial(costliest, part),
        )
        for part in ("reasoning", "content", "argument")
    ),
    # Unpatched, these take minutes to reach 32k.
    Case(
        "A qwen3_xml call with many parameters, at 4k tokens",
        partial(time_window, SETUPS["qwen3_xml"], "many parameters", MEDIUM),
        patches=("argument-scans",),
    ),
    Case(
        "A gemma4 argument that is a list of dicts, at 4k tokens",
        partial(time_window, GEMMA, "list of dicts", MEDIUM),
        patches=("argument-scans",),
    ),
    Case(
        "gemma4 reasons with thinking off, at 1k tokens, continuous usage (still grows)",
        partial(timed, GEMMA.unthinking, "reasoning", 1024),
    ),
]

if __name__ == "__main__":
    print("A token's cost at 32k over that at 128: without/with continuous usage\n")
    names = sys.argv[1:] or ALL
    rows = ((name, *(growth(ALL[name], shape) for shape in SHAPES)) for name in names)
    print_table(("Set-up", *SHAPES), rows)
