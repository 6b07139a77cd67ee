"""What the result classes, the tokenizer and the gRPC formatter import."""

import asyncio
import contextlib
import enum
import json
import logging
import queue
from dataclasses import dataclass
from types import SimpleNamespace
from typing import NamedTuple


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


class DisaggScheduleStyle(enum.IntEnum):
    CONTEXT_FIRST = 0
    GENERATION_FIRST = 1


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
logger = logging.getLogger("tensorrt_llm")

STAND_INS = {
    "_errors": {},
    "_utils": {"nvtx_range_debug": Untraced},
    "bindings": {},
    "bindings.executor": {"FinishReason": FinishReason},
    "checkpoint_format": {},
    "disaggregated_params": {
        "DisaggregatedParams": DisaggregatedParams,
        "DisaggScheduleStyle": DisaggScheduleStyle,
    },
    "executor.postproc_worker": {"PostprocArgs": PostprocArgs, "PostprocWorker": PostprocWorker},
    "executor.utils": {
        "ErrorResponse": ErrorResponse,
        "_build_perf_metrics_dict": lambda metrics: {},
        "EngineDeadError": type("EngineDeadError", (RuntimeError,), {}),
        "has_event_loop": lambda: asyncio._get_running_loop() is not None,
        "is_llm_response": lambda response: hasattr(response, "has_error"),
    },
    "executor.wire": {},
    "grpc.openengine.bindings": protocols,
    "grpc.openengine.disagg": {},
    "llmapi.engine_client.postproc_worker": {"PostprocWorker": PostprocWorker},
    "llmapi.tokenizer": {},
    "llmapi.tracer": {},
    "llmapi.tracing": {"global_otlp_tracer": lambda: None},
    "llmapi.utils": {
        "AsyncQueue": lambda: SimpleNamespace(sync_q=queue.Queue()),
        "print_traceback_on_error": lambda function: function,
    },
    "logger": {"logger": logger, "info": logger.info, "warning": logger.warning},
    "metrics": {},
}
