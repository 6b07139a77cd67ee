"""Throwaway upstream trees, unpatched and patched, for suites and benchmarks to import."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from streamfix import sources
from streamfix.files import Files, read_files, write_files
from streamfix.patch import Patch, net, paths_of, plan
from streamfix.series import Series
from streamfix.suite import mirror


def patched_files(source: Path, patches: list[Patch]) -> Files:
    return net(plan(read_files(source, paths_of(patches)), patches))


@contextmanager
def tree_of(series: Series, release: str, *, patched: bool) -> Iterator[Path]:
    source = sources.fetch(series, release)
    changes = patched_files(source, series.select(release)[0] if patched else [])
    with mirror(source, series.project, changes) as tree:
        yield tree


def added_files(series: Series) -> Files:
    """The files that the series adds, made from the patches alone."""
    files: Files = {}
    for patch in series.select(series.default)[0]:
        added = [*files, *re.findall(r"^diff --git a/(.+) b/\1\nnew file", patch.text, re.M)]
        if paths := [path for path in patch.paths if path in added]:
            result = patch.apply(files, *(f"--include={path}" for path in paths))
            files |= {path: result[path] for path in paths}
    return files


@contextmanager
def tree_of_added_files(series: Series) -> Iterator[Path]:
    with TemporaryDirectory(prefix="streamfix-") as folder:
        write_files(Path(folder), added_files(series))
        yield Path(folder)


def environment(tree: Path) -> dict[str, str]:
    return os.environ | {"STREAMFIX_TREE": str(tree), "VLLM_LOGGING_LEVEL": "ERROR"}


def not_run(what: str, why: Exception) -> None:
    print(f"\nDID NOT RUN: {what}\n{why}\n", file=sys.stderr, flush=True)
