"""Upstream's own tests give the same results patched as unpatched, on each pin."""

import shutil
import subprocess
import sys

import pytest

from streamfix import DATA
from streamfix.files import write_files
from tests.tasks.trees import environment, patched_files

from .. import SERIES

PINS = [pytest.param(s, r, id=f"{s.project}-{r}") for s in SERIES for r in s.pins]


@pytest.mark.parametrize(("series", "release"), PINS)
def test_upstreams_own_tests(fetch, tmp_path, series, release):
    source = fetch(series, release)
    tree = shutil.copytree(source, tmp_path / "patched", ignore=shutil.ignore_patterns(".git"))
    write_files(tree, patched_files(source, series.select(release)[0]))
    env = environment(tree) | {"STREAMFIX_UNPATCHED": str(source)}
    command = [sys.executable, "-m", "pytest", "-q", f"{series.project}_tests/upstream"]
    done = subprocess.run(command, cwd=DATA, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    if " passed" not in done.stdout.splitlines()[-1]:
        pytest.skip(f"DID NOT RUN: {done.stdout}")
