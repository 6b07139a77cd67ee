"""What a pull request carries passes upstream's own linters, and its new modules pass mypy."""

import shlex
import subprocess
import sys
from fnmatch import fnmatch

from streamfix import DATA
from streamfix.files import read_files, write_files
from streamfix.patch import paths_of
from tests.tasks.trees import added_files

from .. import each_series


def check(command, folder):
    done = subprocess.run([sys.executable, "-m", *command], cwd=folder, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


@each_series
def test_formatters(workbench, series):
    bench, (patches, _) = workbench(series), series.select(series.default)
    bench.lay(patches)
    write_files(bench.root, read_files(bench.source, ["pyproject.toml"]))
    files = {
        *paths_of(patches),
        *(path for patch in patches for path in bench.add_tests(patch.name)),
    }
    checked = set()
    for command, patterns in series.rules["formatters"].items():
        paths = [path for path in files if any(fnmatch(path, each) for each in patterns)]
        check(["uv", "tool", "run", *shlex.split(command), *paths], bench.root)
        checked.update(paths)
    assert checked == files


@each_series
def test_added_modules_pass_mypy(series, tmp_path):
    files, untyped = (
        added_files(series),
        b"from typing import Any\ndef __getattr__(_: str) -> Any: ...",
    )
    write_files(
        tmp_path, files, {f"{path.rpartition('/')[0]}/__init__.pyi": untyped for path in files}
    )
    options = ["--strict", "--ignore-missing-imports", "--no-site-packages"]
    options += ["--explicit-package-bases", f"--cache-dir={DATA / '.mypy_cache' / series.project}"]
    # Upstream and torch are not followed, so what comes from them has no type.
    options += ["--allow-subclassing-any", "--allow-untyped-decorators", "--no-warn-return-any"]
    check(["mypy", *options, *files], tmp_path)
