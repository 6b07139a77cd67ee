"""Runs pytest in a new process that starts with upstream's slow dependencies already imported."""

import contextlib
import io
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import pytest

from streamfix.suite import run_tests

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    [
        "aiohttp",
        "fastapi",
        "openai",
        "opentelemetry.exporter.otlp.proto.grpc.trace_exporter",
        "pytest",
        "streamfix.suite",
        "torch._inductor.compile_fx",
        "torch.utils.cpp_extension",
        "transformers.models.auto.image_processing_auto",
        "transformers.models.auto.tokenization_auto",
    ]
)


def _pytest(tree, args):
    os.environ.update(STREAMFIX_TREE=str(tree), PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    with contextlib.redirect_stdout(io.StringIO()) as output:
        pytest.main(args)
    return output.getvalue()


def forked(tree, args):
    with ProcessPoolExecutor(1, CONTEXT) as pool:
        return pool.submit(_pytest, tree, args).result()


def outcomes(series, tree, patches):
    """What the test of each of `patches` does on `tree`."""
    tests = {patch.name: series.entries[patch.name].test for patch in patches}
    by_test, _ = run_tests(forked, series.project, tree.root, list(tests.values()))
    return {name: by_test[test] for name, test in tests.items()}
