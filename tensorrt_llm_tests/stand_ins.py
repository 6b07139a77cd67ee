"""Makes a TensorRT-LLM source tree importable on a CPU, with nothing built.

No package `__init__` runs, since those load the native libraries. The modules in `STAND_INS`, and
all below them, are native or have no part in making text; they are replaced whether or not the
tree has them. Every other module is the tree's own.
"""

import contextlib
import enum
import logging
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import NamedTuple

PACKAGE = "tensorrt_llm"


class FinishReason(enum.Enum):
    NOT_FINISHED = 0
    END_ID = 1
    STOP_WORDS = 2
    LENGTH = 3
    TIMED_OUT = 4
    CANCELLED = 5


class ErrorResponse(NamedTuple):
    client_id: int
    error_msg: str
    request_id: int


class Untraced(contextlib.nullcontext):
    """A profiler range that records nothing, as a context manager or as a decorator."""

    def __init__(self, *args, **kwargs):
        pass

    enter_result = None

    def __call__(self, function):
        return function


logger = logging.getLogger(PACKAGE)

# The names that are used on the way. Any other name can be imported, but not called.
STAND_INS = {
    "_utils": {"nvtx_range_debug": Untraced},
    "bindings": {},
    "bindings.executor": {"FinishReason": FinishReason},
    "checkpoint_format": {},
    "disaggregated_params": {},
    "executor.postproc_worker": {},
    "executor.utils": {
        "ErrorResponse": ErrorResponse,
        "EngineDeadError": type("EngineDeadError", (RuntimeError,), {}),
        "has_event_loop": lambda: False,
        "is_llm_response": lambda response: hasattr(response, "has_error"),
    },
    "llmapi.reasoning": {},
    "llmapi.tracer": {},
    "llmapi.tracing": {},
    "llmapi.utils": {"print_traceback_on_error": lambda function: function},
    "logger": {"logger": logger, "info": logger.info, "warning": logger.warning},
    "metrics": {},
}


def stands_in(name):
    return any(name == root or name.startswith(f"{root}.") for root in STAND_INS)


def add_placeholders(module):
    def refuse(cls, *args, **kwargs):
        raise NotImplementedError(f"{module.__name__}.{cls.__name__} has no stand-in")

    def placeholder(name):
        if name.startswith("__") or f"{module.__name__}.{name}".partition(".")[2] in STAND_INS:
            raise AttributeError(name)
        setattr(module, name, type(name, (), {"__new__": refuse}))
        return getattr(module, name)

    module.__getattr__ = placeholder


class TreeImporter(MetaPathFinder, Loader):
    def __init__(self, tree):
        self.root = Path(tree, PACKAGE).resolve()

    def find_spec(self, fullname, path=None, target=None):
        package, _, name = fullname.partition(".")
        if package != PACKAGE:
            return None
        folder = self.root.joinpath(*name.split("."))
        if not (stands_in(name) or folder.is_dir()):
            return None
        spec = ModuleSpec(fullname, self, is_package=True)
        if not stands_in(name):
            spec.submodule_search_locations.append(str(folder))
        return spec

    def exec_module(self, module):
        name = module.__name__.partition(".")[2]
        if stands_in(name):
            vars(module).update(STAND_INS.get(name, {}))
            add_placeholders(module)


def install(tree):
    if not Path(tree, PACKAGE).is_dir():
        raise FileNotFoundError(f"{tree} holds no {PACKAGE} folder")
    sys.meta_path.insert(0, TreeImporter(tree))
