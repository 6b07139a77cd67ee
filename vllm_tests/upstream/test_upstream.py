"""Whatever passes in STREAMFIX_UNPATCHED passes in STREAMFIX_TREE. Both are whole sdists.

STREAMFIX_BREAKS lists, one node-id prefix a line, the tests that pin a fault that a patch fixes.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from transformers import AutoConfig, AutoTokenizer

from .small_models import HUB_MODELS

DERENDER = "tests/entrypoints/unit_tests/scale_out/derender"
# Not every release has each of these. Left out: what needs model weights or a server.
FILES = [
    "tests/tokenizers_/test_detokenize.py",
    "tests/detokenizer/test_check_stop_strings.py",
    "tests/detokenizer/test_decode_stream_seed.py",
    "tests/detokenizer/test_stop_string_while_stop_model_terminates.py",
    "tests/v1/engine/test_output_processor.py",
    "tests/v1/engine/test_parallel_sampling.py",
    DERENDER,
    "tests/entrypoints/unit_tests/openai/completion/test_completion_text_offset.py",
]


def passing_tests(tree, record):
    tree = Path(tree).resolve()
    files = [name for name in FILES if (tree / name).exists()]
    env = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(tree), str(Path(__file__).parent)]),
        "PYTHONDONTWRITEBYTECODE": "1",
        "HF_HUB_OFFLINE": "1",
        "STREAMFIX_PASSED": str(record),
    }
    # The top conftest.py needs vLLM's whole test environment; the engine's has the fixtures.
    plugins = ["small_models", "tests.v1.engine.conftest", "no:cacheprovider"]
    command = [
        sys.executable,
        "-m",
        "pytest",
        "--noconftest",
        "-q",
        "--tb=line",
        *files,
    ]
    command.append(f"--basetemp={record.with_suffix('')}")
    command += [f"-p{plugin}" for plugin in plugins]
    subprocess.run(command, cwd=tree, env=env, check=False)
    return set(json.loads(record.read_text()))


def test_patches_break_none_of_upstreams_tests(tmp_path):
    unpatched, patched = (
        os.environ.get("STREAMFIX_UNPATCHED"),
        os.environ.get("STREAMFIX_TREE"),
    )
    if not (unpatched and patched):
        pytest.skip("set STREAMFIX_UNPATCHED and STREAMFIX_TREE to two unpacked sdists")
    for (
        name
    ) in HUB_MODELS:  # The runs are offline, so they find only what is cached here.
        AutoTokenizer.from_pretrained(name)
        AutoConfig.from_pretrained(name)

    records = tmp_path / "unpatched.json", tmp_path / "patched.json"
    with ThreadPoolExecutor() as pool:
        before, after = pool.map(passing_tests, (unpatched, patched), records)

    for part in ("test_detokenize.py", "test_output_processor.py"):
        assert sum(part in name for name in before) >= 25, f"too little of {part} ran"
    if (Path(unpatched) / DERENDER).exists():
        assert sum("/derender/" in name for name in before) >= 50, (
            "too few derender tests ran"
        )
    excused = tuple(filter(None, os.environ.get("STREAMFIX_BREAKS", "").splitlines()))
    assert sorted(name for name in before - after if not name.startswith(excused)) == []
