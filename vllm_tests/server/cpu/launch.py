"""Start `vllm serve` from STREAMFIX_TREE with the plugin, installing neither."""

import os
import runpy
import sys
from contextlib import AbstractContextManager
from pathlib import Path

import pytest
from transformers import LlamaConfig, PreTrainedTokenizerBase

from tests.shared.client import Server
from tests.shared.process import HOST, PLAIN_CHAT_TEMPLATE, serve

REPOSITORY = Path(__file__).parents[3]


def serve_on_cpu(model: str, folder: Path) -> AbstractContextManager[Server]:
    """A server that runs `model` with transformers."""
    return _serve(model, "TransformersWorker", folder, "--max-model-len", "1024")


def serve_scripted(
    tokenizer: PreTrainedTokenizerBase, folder: Path, *flags: str
) -> AbstractContextManager[Server]:
    """A server that emits the token ids that each request gives: see `ScriptedWorker`."""
    model = folder / "model"
    tokenizer.save_pretrained(model)
    LlamaConfig(
        architectures=["LlamaForCausalLM"],
        vocab_size=len(tokenizer),
        max_position_embeddings=40_960,
        bos_token_id=None,
        eos_token_id=tokenizer.eos_token_id,
    ).save_pretrained(model)
    return _serve(str(model), "ScriptedWorker", folder, *flags)


def _serve(
    model: str, worker: str, folder: Path, *flags: str
) -> AbstractContextManager[Server]:
    tree = Path(os.environ.get("STREAMFIX_TREE", "")).resolve()
    version_file = tree / "vllm" / "_version.py"
    if not version_file.is_file():
        pytest.fail(
            "Set STREAMFIX_URL to a running server, or STREAMFIX_TREE to an unpacked vLLM sdist.",
            pytrace=False,
        )
    _declare(folder, "vllm", runpy.run_path(str(version_file))["__version__"])
    _declare(
        folder,
        "streamfix_cpu",
        "0",
        f"[vllm.platform_plugins]\nstreamfix = {__package__}:register",
    )

    command = [
        *(sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", model),
        *("--worker-cls", f"{__package__}.worker.{worker}"),
        *("--chat-template", PLAIN_CHAT_TEMPLATE),
        *("--enforce-eager", "--no-async-scheduling"),
        *("--no-enable-prefix-caching", "--no-enable-chunked-prefill"),
        *flags,
    ]
    env = {
        "PYTHONPATH": os.pathsep.join(map(str, [tree, folder, REPOSITORY])),
        "VLLM_CACHE_ROOT": str(folder / "cache"),
        "VLLM_HOST_IP": HOST,
        # Turns derender on. The flag for that is not in every release.
        "VLLM_SERVER_DEV_MODE": "1",
    }
    return serve(command, env, folder, start_seconds=600)


def _declare(folder: Path, name: str, version: str, entry_points: str = "") -> None:
    """Write the metadata that installing the package would."""
    info = folder / f"{name}-{version}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    )
    (info / "entry_points.txt").write_text(entry_points)
