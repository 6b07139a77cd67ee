"""What each patch's test proves: on every release, in series order, and in each selection."""

import subprocess
import sys

import pytest

from streamfix import DATA

from .. import SERIES, each_patch, each_release, each_series

# `nox -s tests` runs the default pins. vLLM's releases between the pins get each patch's test.
WHOLE_SUITE = [
    pytest.param(series, release, id=f"{series.project}-{release}")
    for series in SERIES
    for release in (series.supported if series.source == "git" else series.pins)
    if release != series.default
]


def run(*args):
    done = subprocess.run([sys.executable, "-m", *args], cwd=DATA, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


@each_release
def test_each_test_fails_unpatched_and_passes_patched(workbench, series, release):
    patches, left_out = series.select(release)
    lost = [name for name in left_out if series.entries[name].reported]
    assert all(series.entries[name].status == "merged" for name in lost)
    bench = workbench(series, release)
    # `streamfix status` takes a pass on an unpatched tree to mean "fixed upstream".
    assert bench.other_than("failed", [], patches) == {}
    assert bench.other_than("passed", patches, patches) == {}


@each_patch
def test_every_prefix_works_and_each_patch_adds_to_it(workbench, series, name):
    patches, _ = series.select(series.default)
    count = [patch.name for patch in patches].index(name) + 1
    outcomes = workbench(series).outcomes(patches[:count], patches[count - 1 : count + 1])
    assert outcomes.pop(name).verdict == "passed"
    assert all(outcome.verdict == "failed" for outcome in outcomes.values()), outcomes


@each_series
@pytest.mark.parametrize("selection", ["reported", "fixes"])
def test_a_selection_passes_its_tests(workbench, series, selection):
    patches, _ = series.select(series.default, [selection])
    assert patches and workbench(series).other_than("passed", patches, patches) == {}


@pytest.mark.parametrize(("series", "release"), WHOLE_SUITE)
def test_the_whole_suite(fetch, series, release):
    fetch(series, release)
    options = [f"--project={series.project}", f"--release={release}", "-m", "not model"]
    run("tests.tasks.suites", "cpu", *options)
