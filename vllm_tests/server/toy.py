"""The real `vllm serve` with parsers, and the toy model in place of a real one."""

from contextlib import AbstractContextManager
from pathlib import Path

from transformers import AutoTokenizer

from tests.shared.client import Server

from .cpu.launch import serve_scripted


def serve_toy(folder: Path) -> AbstractContextManager[Server]:
    tokenizer = AutoTokenizer.from_pretrained("openai-community/gpt2")
    tokenizer.add_tokens(["<think>", "</think>", "<tool_call>", "</tool_call>"])
    return serve_scripted(
        tokenizer,
        folder,
        *("--worker-cls", f"{__package__}.toy_worker.ToyWorker"),
        *("--reasoning-parser", "deepseek_r1"),
        *("--enable-auto-tool-choice", "--tool-call-parser", "hermes"),
    )
