"""Runs the thinking budget's kernels on a GPU, or else in Triton's interpreter."""

import importlib.util
from contextlib import ExitStack, contextmanager
from functools import cache
from unittest.mock import patch

import numpy as np
import pytest
import torch
from transformers import AutoTokenizer

from vllm.config import ReasoningConfig
from vllm.platforms import current_platform
from vllm.sampling_params import SamplingParams
from vllm.tokenizers.hf import get_cached_tokenizer
from vllm.v1.worker.cpu.sampler import CPUThinkingBudgetState
from vllm.v1.worker.cpu.states import CPURequestState
from vllm.v1.worker.gpu import buffer_utils
from vllm.v1.worker.gpu.sample import thinking_budget
from vllm.v1.worker.gpu.sample.logits_processor import LogitsContext
from vllm.v1.worker.gpu.states import RequestState

RUNNERS = ["triton", "cpu"]
TAGS = ["<think>", "</think>", "<tool_call>", "</tool_call>"]


@cache
def gpt2():
    tokenizer = AutoTokenizer.from_pretrained("openai-community/gpt2")
    tokenizer.add_tokens(TAGS)
    return get_cached_tokenizer(tokenizer)


@cache
def make_config(tokenizer, **fields):
    config = ReasoningConfig(**fields)
    with patch("vllm.config.reasoning.cached_tokenizer_from_config") as load:
        load.return_value = tokenizer
        config.initialize_token_ids(None)
    return config


@cache
def _interpreted_module():
    """A copy of the module, since `triton.jit` chooses its mode at import."""
    triton = pytest.importorskip("triton")
    spec = importlib.util.spec_from_file_location("copy", thinking_budget.__file__)
    module = importlib.util.module_from_spec(spec)
    with patch.multiple("vllm.triton_utils", triton=triton, tl=triton.language):
        spec.loader.exec_module(module)
    return module


@contextmanager
def _interpreter():
    pytest.importorskip("triton")
    from triton.runtime.interpreter import InterpretedFunction
    from triton.runtime.jit import JITFunction

    # Triton's own functions, such as `tl.max`, are already in compiled mode.
    def call(function, *args, **kwargs):
        return InterpretedFunction(function.fn)(*args, **kwargs)

    with (
        patch.dict("os.environ", TRITON_INTERPRET="1"),
        patch.object(JITFunction, "__call__", call),
        patch.object(current_platform, "device_type", "cpu"),
        patch.object(buffer_utils, "is_uva_available", lambda: False),
        patch.object(buffer_utils, "is_pin_memory_available", lambda: False),
        patch("vllm.utils.torch_utils.PIN_MEMORY", False),
    ):
        yield _interpreted_module()


def generate(runner, config, prompt, script, budget, num_drafts=0):
    """The ids of a model that follows `script` wherever no token is forced.

    Each step also verifies the script's next `num_drafts` tokens.
    """
    with ExitStack() as stack:
        on_gpu = runner == "triton" and torch.cuda.is_available()
        device = torch.device("cuda" if on_gpu else "cpu")
        vocab_size = 1 + max(*script, *config.reasoning_end_token_ids)
        sizes = {"max_num_reqs": 2, "max_model_len": len(prompt) + len(script) + 99}
        sizes |= {"max_num_batched_tokens": 16, "vocab_size": vocab_size}
        if runner == "cpu":
            states = CPURequestState(**sizes, device=device)
            state = CPUThinkingBudgetState(states, config)
            history, lengths = states.all_token_ids, states.total_len
        else:
            module = thinking_budget if on_gpu else stack.enter_context(_interpreter())
            sizes |= {"num_speculative_steps": 4, "use_dense_all_token_ids": not on_gpu}
            states = RequestState(**sizes, device=device)
            state = module.ThinkingBudgetState(states, config)
            history, lengths = states.all_token_ids.gpu, states.total_len.gpu
        state.add_request(1, SamplingParams(thinking_token_budget=budget))
        if runner != "cpu":
            state.apply_staged_writes()

        def tensor(values):
            return torch.tensor(list(values), dtype=torch.int32, device=device)

        ids, script = list(prompt), list(script)
        while script and len(ids) < sizes["max_model_len"] - 8:
            history[1, : len(ids)], lengths[1] = tensor(ids), len(ids)
            inputs = [ids[-1], *script[:-1][:num_drafts]]
            rows = range(len(inputs))
            logits = torch.zeros(len(inputs), vocab_size, device=device)
            context = LogitsContext(
                expanded_idx_mapping=tensor(1 for _ in rows),
                idx_mapping=tensor([1]),
                idx_mapping_np=np.array([1]),
                expanded_local_pos=tensor(rows),
                input_ids=tensor(inputs),
                pos=tensor(len(ids) - 1 + row for row in rows),
                seq_lens_upper_bound_np=np.array([len(ids) + num_drafts]),
            )
            state.apply(logits, context)
            for row in logits.cpu().numpy():
                is_forced = row.any() and row.argmax() != script[0]
                ids.append(int(row.argmax()) if is_forced else script.pop(0))
                if is_forced:
                    break
        return ids[len(prompt) :]
