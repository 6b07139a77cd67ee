"""vLLM workers that need no kernels: one runs a transformers model, one plays scripts."""

import time
from collections.abc import Iterator
from dataclasses import fields
from itertools import chain, islice, repeat
from typing import Any

import torch
from transformers import AutoModelForCausalLM

from vllm import SamplingParams
from vllm.v1.core.sched.output import SchedulerOutput
from vllm.v1.outputs import LogprobsLists, ModelRunnerOutput
from vllm.v1.worker.worker_base import CompilationTimes, WorkerBase

from .generation import Generation


class CachelessWorker(WorkerBase):
    """Needs each prompt scheduled whole, and asks vLLM for no KV cache."""

    def get_supported_tasks(self) -> tuple[str, ...]:
        return ("generate",)

    def get_kv_cache_layer_configs(self) -> dict[str, Any]:
        return {}

    get_kv_cache_spec = get_kv_cache_layer_configs  # its name in 0.25

    def get_supported_kv_cache_layouts(self) -> list[str]:
        # 0.25 has neither this call nor these names.
        from vllm.v1.attention.backends.cpu_attn import CPUAttentionBackend
        from vllm.v1.attention.backends.utils import get_supported_kv_cache_layouts

        return [
            layout.name
            for layout in get_supported_kv_cache_layouts([CPUAttentionBackend])
        ]

    def compile_or_warm_up_model(self) -> CompilationTimes:
        return CompilationTimes(language_model=0.0, encoder=0.0)

    def _nothing_to_do(self, *args: object) -> None:
        """The engine makes these calls to every worker."""

    initialize_from_config = _nothing_to_do
    get_kv_connector_handshake_metadata = _nothing_to_do
    reset_encoder_cache = _nothing_to_do
    take_draft_token_ids = _nothing_to_do


class TransformersWorker(CachelessWorker):
    """Runs the model for one request at a time."""

    def init_device(self) -> None:
        torch.set_num_threads(1)
        self._generations: dict[str, Generation] = {}

    def load_model(self, *, load_dummy_weights: bool = False) -> None:
        model = AutoModelForCausalLM.from_pretrained(
            self.model_config.model, dtype=torch.float32
        )
        self._model = model.eval()

    @torch.inference_mode()
    def execute_model(self, scheduler_output: SchedulerOutput) -> ModelRunnerOutput:
        for request_id in scheduler_output.finished_req_ids:
            self._generations.pop(request_id, None)
        for new in scheduler_output.scheduled_new_reqs:
            self._generations[new.req_id] = Generation(
                self._model, new.prompt_token_ids, new.sampling_params
            )

        request_ids = list(scheduler_output.num_scheduled_tokens)
        batch = [self._generations[request_id] for request_id in request_ids]
        steps = [generation.step() for generation in batch]
        tops = [g.params.logprobs for g in batch if g.params.logprobs is not None]
        return _output(
            request_ids,
            [[token_id] for token_id, _ in steps],
            _top_logprobs(steps, max(tops)) if tops else None,
        )


class ScriptedWorker(CachelessWorker):
    """Runs no model. A request's `vllm_xargs` give the token ids to emit, as `script`.

    They come `step` at a time, one by default, and then the end token. No logprobs.
    The API server merges outputs that it has fallen behind on, so each step of the
    batch waits `pause` seconds, as the newest request gives it.
    """

    def init_device(self) -> None:
        self._scripts: dict[str, Iterator[list[int]]] = {}
        self._pause = 0.0

    def load_model(self, *, load_dummy_weights: bool = False) -> None:
        """There is none."""

    def execute_model(self, scheduler_output: SchedulerOutput) -> ModelRunnerOutput:
        for request_id in scheduler_output.finished_req_ids:
            self._scripts.pop(request_id, None)
        for new in scheduler_output.scheduled_new_reqs:
            self._scripts[new.req_id] = _play(new.sampling_params)
            self._pause = (new.sampling_params.extra_args or {}).get("pause", 0.05)

        time.sleep(self._pause)
        request_ids = list(scheduler_output.num_scheduled_tokens)
        return _output(request_ids, [next(self._scripts[r]) for r in request_ids])


def _play(params: SamplingParams) -> Iterator[list[int]]:
    args = params.extra_args or {}
    token_ids = chain(args.get("script", ()), repeat(params.eos_token_id))
    while True:
        yield list(islice(token_ids, args.get("step", 1)))


def _output(
    request_ids: list[str],
    token_ids: list[list[int]],
    logprobs: LogprobsLists | None = None,
) -> ModelRunnerOutput:
    output = {
        "req_ids": request_ids,
        "req_id_to_index": {
            request_id: row for row, request_id in enumerate(request_ids)
        },
        "sampled_token_ids": token_ids,
        "logprobs": logprobs,
    }
    # Newer releases have no req_id_to_index.
    names = {field.name for field in fields(ModelRunnerOutput)}
    return ModelRunnerOutput(**{name: output[name] for name in names & output.keys()})


def _top_logprobs(steps: list[tuple[int, torch.Tensor]], top: int) -> LogprobsLists:
    """One row a request: the sampled token, then the `top` likeliest."""
    sampled = torch.tensor([[token_id] for token_id, _ in steps])
    logprobs = torch.stack([row for _, row in steps])
    token_ids = torch.cat([sampled, logprobs.topk(top).indices], dim=1)
    ranks = (logprobs >= logprobs.gather(1, sampled)).sum(dim=1)
    return LogprobsLists(
        token_ids.numpy(), logprobs.gather(1, token_ids).numpy(), ranks.numpy()
    )
