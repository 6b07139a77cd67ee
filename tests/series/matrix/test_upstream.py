"""Runs vllm_tests/upstream on each pin, excusing what the manifest lists in `breaks`."""

import shutil
import subprocess
import sys

import pytest

from streamfix import DATA
from streamfix.series import Series
from streamfix.tree import Tree
from tests.tasks.trees import apply_to, environment

VLLM = Series.load("vllm")


@pytest.mark.parametrize("release", VLLM.pins)
def test_upstreams_own_tests(fetch, tmp_path, release):
    source = fetch(VLLM, release)
    tree = Tree(shutil.copytree(source, tmp_path / "patched"))
    apply_to(tree, VLLM.select(release)[0])
    breaks = "\n".join(test for entry in VLLM.entries.values() for test in entry.breaks)
    env = environment(tree.root) | {"STREAMFIX_UNPATCHED": str(source), "STREAMFIX_BREAKS": breaks}
    command = [sys.executable, "-m", "pytest", "-q", "vllm_tests/upstream"]
    done = subprocess.run(command, cwd=DATA, env=env, capture_output=True, text=True)
    assert "1 passed" in done.stdout.splitlines()[-1], done.stdout + done.stderr
