"""What a pull request carries passes upstream's own linters, and its new modules pass mypy."""

import shlex
import subprocess
import sys
from fnmatch import fnmatch

from streamfix import DATA
from streamfix.files import read_files, write_files
from streamfix.pr import test_files as files_for_upstream
from tests.tasks.trees import added_files, patched_files

from .. import each_series


def check(command, folder):
    done = subprocess.run([sys.executable, "-m", *command], cwd=folder, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


@each_series
def test_formatters(fetch, series, tmp_path):
    source = fetch(series, series.default)
    files = patched_files(source, series.select(series.default)[0])
    for name in series.entries:
        files |= files_for_upstream(series, name)
    package = {f"{series.project}/__init__.py": b""}
    write_files(tmp_path, files, package, read_files(source, ["pyproject.toml"]))
    checked = set()
    for command, patterns in series.rules["formatters"].items():
        paths = [path for path in files if any(fnmatch(path, each) for each in patterns)]
        check(["uv", "tool", "run", *shlex.split(command), *paths], tmp_path)
        checked.update(paths)
    assert checked == set(files)


@each_series
def test_added_modules_pass_mypy(series, tmp_path):
    write_files(tmp_path, files := added_files(series))
    options = ["--strict", "--ignore-missing-imports", "--no-site-packages"]
    options += ["--explicit-package-bases", f"--cache-dir={DATA / '.mypy_cache' / series.project}"]
    # Upstream and torch are not followed, so what comes from them has no type.
    options += ["--allow-subclassing-any", "--allow-untyped-decorators", "--no-warn-return-any"]
    check(["mypy", *options, *files], tmp_path)
