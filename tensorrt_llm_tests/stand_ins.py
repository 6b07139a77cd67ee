"""Makes a TensorRT-LLM source tree importable on a CPU, with nothing built.

No package `__init__` runs, since those load the native libraries. The modules in `STAND_INS`, and
all below them, are native or have no part in making text; they are replaced whether or not the
tree has them. Every other module is the tree's own.
"""

import contextlib
import enum
import importlib
import json
import logging
import sys
from dataclasses import dataclass
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import SimpleNamespace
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


@dataclass
class DisaggregatedParams:
    request_type: str | None = None
    ctx_usage: object = None


class Untraced(contextlib.nullcontext):
    """A profiler range that records nothing, as a context manager or as a decorator."""

    def __init__(self, *args, **kwargs):
        super().__init__()

    def __call__(self, function):
        return function


class PostprocWorker:
    class Output(NamedTuple):
        client_id: int
        res: object
        is_final: bool
        metrics: dict | None = None
        request_perf_metrics: object = None
        disaggregated_params: object = None
        should_abort: bool = False
        finish_reason: str | None = None
        num_generated_tokens: int | None = None
        decoding_iter: int = 0
        avg_decoded_tokens_per_iter: float | None = None
        cached_tokens: int = 0


@dataclass(kw_only=True)
class PostprocArgs:
    first_iteration: bool = True
    num_prompt_tokens: int | None = None
    num_prompt_tokens_offset: int = 0
    tokenizer: object = None
    return_spec_decode_stats: bool = False


class Message(SimpleNamespace):
    """A protocol message, OpenAI's or gRPC's, with whatever fields it is given."""

    def model_dump_json(self, **options):
        return json.dumps(self, default=vars)

    def HasField(self, name):
        return hasattr(self, name)


def messages(names):
    return {name: type(name, (Message,), {}) for name in names.split()}


generation_pb2 = SimpleNamespace(
    **messages("GenerateResponse GenerationFinished PromptOutput StopMatch"),
    **messages("LogProb TokenInfo TokenOutput Usage"),
    **{f"FINISH_REASON_{name}": name for name in ("UNSPECIFIED", "STOP", "LENGTH", "CANCELLED")},
)
error_pb2 = SimpleNamespace(ERROR_CODE_INTERNAL="INTERNAL")
protocols = {"error_pb2": error_pb2, "generation_pb2": generation_pb2}
logger = logging.getLogger(PACKAGE)

# The names that the code under test uses. Any other name can be imported, but not called.
STAND_INS = {
    "_utils": {"nvtx_range_debug": Untraced},
    "bindings": {},
    "bindings.executor": {"FinishReason": FinishReason},
    "checkpoint_format": {},
    "disaggregated_params": {"DisaggregatedParams": DisaggregatedParams},
    "executor.postproc_worker": {"PostprocArgs": PostprocArgs, "PostprocWorker": PostprocWorker},
    "executor.utils": {
        "ErrorResponse": ErrorResponse,
        "EngineDeadError": type("EngineDeadError", (RuntimeError,), {}),
        "has_event_loop": lambda: False,
        "is_llm_response": lambda response: hasattr(response, "has_error"),
    },
    "grpc.openengine.bindings": protocols,
    "grpc.openengine.disagg": {},
    "llmapi.disagg_utils": {"rewrite_usage_info_from_ctx": lambda usage, ctx_usage: usage},
    "llmapi.reasoning": {},
    "llmapi.tokenizer": {},
    "llmapi.tracer": {},
    "llmapi.tracing": {"global_otlp_tracer": lambda: None},
    "llmapi.utils": {"print_traceback_on_error": lambda function: function},
    "logger": {"logger": logger, "info": logger.info, "warning": logger.warning},
    "metrics": {},
    "serve.chat_utils": {},
    "serve.harmony_adapter": {},
    "serve.openai_protocol": messages(
        "ChatCompletionLogProbs ChatCompletionLogProbsContent ChatCompletionResponseStreamChoice "
        "ChatCompletionStreamResponse CompletionLogProbs CompletionResponseStreamChoice "
        "CompletionStreamResponse DeltaMessage"
    ),
    "serve.responses_utils": {},
    "serve.tool_parser": {},
}

# Where a package's `__init__` gets the names that it exports.
EXPORTS = {
    "executor": {
        "DetokenizedGenerationResultBase": "executor.result",
        "GenerationResult": "executor.result",
        "GenerationResultBase": "executor.result",
    },
    "llmapi": {"SamplingParams": "sampling_params"},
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


def add_exports(module, sources):
    def export(name):
        if name not in sources:
            raise AttributeError(name)
        return getattr(importlib.import_module(f"{PACKAGE}.{sources[name]}"), name)

    module.__getattr__ = export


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
        else:
            add_exports(module, EXPORTS.get(name, {}))


def install(tree):
    if not Path(tree, PACKAGE).is_dir():
        raise FileNotFoundError(f"{tree} holds no {PACKAGE} folder")
    sys.meta_path.insert(0, TreeImporter(tree))
    sys.modules["openengine.v1"] = SimpleNamespace(**protocols)
