"""How flat vLLM's chat is with each of the most used pairs of parsers.

`python -m benchmarks.vllm_setups` prints the whole table, for the tree in STREAMFIX_TREE.
"""

from collections.abc import Iterator
from functools import partial

from streamfix import print_table
from vllm_tests.support.chat_setups import SETUPS, Setup

from .case import Case
from .chat_streams import CONTINUOUS_USAGE, time_window

SHORT, LONG = 128, 32_768
PARTS = "reasoning", "content", "argument"


def setups_with(part: str) -> Iterator[Setup]:
    for setup in SETUPS.values():
        if {"reasoning": setup.reasoning_parser, "argument": setup.calls}.get(part, True):
            yield setup


def costliest(part: str) -> float:
    return max(time_window(s, part, LONG, **CONTINUOUS_USAGE) for s in setups_with(part))


def growth(setup: Setup, part: str) -> str:
    if setup not in setups_with(part):
        return ""
    cells = []
    for fields in {}, CONTINUOUS_USAGE:
        short, long = (time_window(setup, part, n, **fields) for n in (SHORT, LONG))
        cells.append(f"{short * 1e6:.1f} µs, {long / short:.2f}x")
    return " / ".join(cells)


CASES = [
    Case(
        f"The costliest of {len(list(setups_with(part)))} parser set-ups:"
        f" {part} at 32k, continuous usage",
        partial(costliest, part),
    )
    for part in PARTS
]

if __name__ == "__main__":
    print("A token's cost at 128, and its growth by 32k: without / with continuous usage\n")
    rows = ((name, *(growth(s, part) for part in PARTS)) for name, s in SETUPS.items())
    print_table(("Set-up", *PARTS), rows)
