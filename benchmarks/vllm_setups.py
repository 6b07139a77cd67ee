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
PARTS = "reasoning", "content", "argument"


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


def costliest(shape: str, tokens: int) -> float:
    timer = partial(time_window, shape=shape, tokens=tokens, seconds=0.04, **CONTINUOUS_USAGE)
    return max(timer(setup) for setup in ALL.values() if has(setup, shape))


def growth(setup: Setup, shape: str) -> str:
    if not has(setup, shape):
        return ""
    ratios = []
    for fields in {}, CONTINUOUS_USAGE:
        short, long = (time_window(setup, shape, n, seconds=0.04, **fields) for n in (SHORT, LONG))
        ratios.append(f"{long / short:.2f}")
    return "/".join(ratios)


def case(shape: str, label: str, tokens: int) -> Case:
    patches = ("argument-scans",) if shape == "many parameters" else ()
    name = f"The costliest parser set-up, continuous usage: {shape} at {label}"
    return Case(name, partial(costliest, shape, tokens), patches=patches)


# Unpatched, most of the other shapes take minutes to reach 32k.
CASES = [case(s, "32k", LONG) if s in PARTS else case(s, "4k", MEDIUM) for s in SHAPES]

if __name__ == "__main__":
    print("A token's cost at 32k over that at 128: without/with continuous usage\n")
    names = sys.argv[1:] or ALL
    rows = ((name, *(growth(ALL[name], shape) for shape in SHAPES)) for name in names)
    print_table(("Set-up", *SHAPES), rows)
