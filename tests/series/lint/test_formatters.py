"""The patched files pass upstream's own formatters, at upstream's versions."""

import shlex
import shutil
import subprocess
import sys
from fnmatch import fnmatch

import pytest

from streamfix.patch import paths_of
from tests.tasks.trees import tree_of

from .. import SERIES


@pytest.mark.parametrize("series", SERIES, ids=lambda series: series.project)
def test_formatters(fetch, series):
    source = fetch(series, series.default)
    paths = paths_of(series.select(series.default)[0])
    checked = set()
    with tree_of(series, series.default, patched=True) as tree:
        if (source / "pyproject.toml").exists():
            shutil.copy(source / "pyproject.toml", tree)
        for command, patterns in series.rules.formatters.items():
            files = [path for path in paths if any(fnmatch(path, each) for each in patterns)]
            run = [sys.executable, "-m", "uv", "tool", "run", *shlex.split(command), *files]
            done = subprocess.run(run, cwd=tree, capture_output=True, text=True)
            assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
            checked.update(files)
    assert checked == set(paths)
