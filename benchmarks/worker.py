"""The process that imports one tree and times a benchmark module's cases on it."""

import atexit
import gc
import importlib
import logging
import math
import os
import warnings
from dataclasses import dataclass

from .case import Case

_cases: list[Case] = []


@dataclass
class Result:
    """A case, with its best times in microseconds."""

    module: str
    name: str
    unit: str
    patches: tuple[str, ...]
    curve: str | None
    tokens: int | None
    unpatched: float = math.inf
    patched: float = math.inf


def start(module: str, environment: dict[str, str]) -> None:
    os.environ.update(environment)
    logging.disable(logging.ERROR)
    warnings.simplefilter("ignore")
    _cases.extend(importlib.import_module(f"benchmarks.{module}").CASES)
    # Keep the collector from walking the imported modules in the middle of a timing.
    gc.freeze()
    atexit.register(gc.unfreeze)


def describe(module: str) -> list[Result]:
    return [Result(module, c.name, c.unit, c.patches, c.curve, c.tokens) for c in _cases]


def measure(index: int) -> float:
    return _cases[index].measure()
