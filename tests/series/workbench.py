"""One tree of a release, on which any selection of patches can be laid and tested."""

import contextlib
import gc
import io
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import PurePosixPath

import pytest

from streamfix.files import forget_bytecode, read_files, write_files
from streamfix.patch import paths_of
from streamfix.pr import test_files as files_for_upstream
from streamfix.suite import run_tests
from tests.tasks.trees import patched_files

# Each run gets a new process, which starts with upstream's slow dependencies already imported.
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    [
        "aiohttp",
        "fastapi",
        "mistral_common.tokens.tokenizers.mistral",
        "openai",
        "openai.types.responses",
        "opentelemetry.exporter.otlp.proto.grpc.trace_exporter",
        "pytest",
        "streamfix.suite",
        "torch._inductor.compile_fx",
        "torch.utils.cpp_extension",
        "transformers.models.auto.image_processing_auto",
        "transformers.models.auto.tokenization_auto",
        "xgrammar",
    ]
)


def _pytest(tree, args):
    gc.freeze()  # or pytest spends a second collecting among the preloaded modules
    # Upstream has a package of this name too.
    for name in [name for name in sys.modules if name.partition(".")[0] == "tests"]:
        del sys.modules[name]
    os.environ.update(STREAMFIX_TREE=str(tree), PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    with contextlib.redirect_stdout(io.StringIO()) as output:
        pytest.main(args)
    return output.getvalue()


def forked(tree, args):
    with ProcessPoolExecutor(1, CONTEXT) as pool:
        return pool.submit(_pytest, tree, args).result()


class Workbench:
    def __init__(self, series, source, root):
        self.series, self.source, self.root = series, source, root
        self.pristine = read_files(source, paths_of(series.stored().values()))

    def lay(self, patches):
        files = self.pristine | patched_files(self.source, patches)
        now = read_files(self.root, files)
        changes = {path: content for path, content in files.items() if content != now[path]}
        for path in changes:
            forget_bytecode(self.root / path, removed=True)
        write_files(self.root, changes)

    def outcomes(self, applied, tested):
        """What the test of each of `tested` does when the tree holds `applied`."""
        self.lay(applied)
        tests = {patch.name: self.series.entries[patch.name].test for patch in tested}
        by_test, _ = run_tests(forked, self.series.project, self.root, list(tests.values()))
        return {name: by_test[test] for name, test in tests.items()}

    def other_than(self, verdict, applied, tested):
        return {n: o for n, o in self.outcomes(applied, tested).items() if o.verdict != verdict}

    def add_tests(self, name):
        """Put in the test files that the patch's pull request carries, and return their paths."""
        files = files_for_upstream(self.series, name)
        folders = PurePosixPath(next(iter(files))).parents[:-1]
        write_files(
            self.root, files, read_files(self.source, [f"{f}/__init__.py" for f in folders])
        )
        return list(files)

    def upstream_outcome(self, applied, name):
        """What the test does where its pull request puts it."""
        self.lay(applied)
        test = self.add_tests(name)[0]
        return run_tests(forked, self.series.project, self.root, [test], self.root)[0][test]
