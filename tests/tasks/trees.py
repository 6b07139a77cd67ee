"""Throwaway upstream trees, unpatched and patched, for suites and benchmarks to import."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from streamfix import sources
from streamfix.patch import Patch, paths_of, plan
from streamfix.series import Series
from streamfix.suite import mirror
from streamfix.tree import Tree


def apply_to(tree: Tree, patches: list[Patch]) -> None:
    tree.write(plan(tree.read(paths_of(patches)), patches))


@contextmanager
def tree_of(series: Series, release: str, *, patched: bool) -> Iterator[Path]:
    with mirror(sources.fetch(series, release), series.project) as tree:
        apply_to(tree, series.select(release)[0] if patched else [])
        yield tree.root


@contextmanager
def added_files(series: Series) -> Iterator[Path]:
    """A tree of just the files that the series adds, made from the patches alone."""
    patches, _ = series.select(series.default)
    added = {path for patch in patches for path in patch.added}
    with TemporaryDirectory(prefix="streamfix-") as folder:
        tree = Tree(Path(folder))
        for patch in patches:
            if options := [f"--include={path}" for path in patch.paths if path in added]:
                files = patch.apply(tree.read(added), *options)
                tree.replace({path: files[path] for path in files if path in added})
        yield tree.root


def environment(tree: Path) -> dict[str, str]:
    return os.environ | {"STREAMFIX_TREE": str(tree), "VLLM_LOGGING_LEVEL": "ERROR"}


def not_run(what: str, why: Exception) -> None:
    print(f"\nDID NOT RUN: {what}\n{why}\n", file=sys.stderr, flush=True)
