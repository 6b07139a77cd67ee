"""Each patch's test fails on an assertion without the patch, and passes with it."""

import pytest

from streamfix.suite import mirror
from tests.tasks.trees import apply_to

from . import SERIES
from .forked import outcomes

CASES = [
    pytest.param(
        series,
        release,
        patch.name,
        id=f"{series.project}-{release}-{patch.name}",
        marks=pytest.mark.xdist_group(f"{series.project}-{release}"),
    )
    for series in SERIES
    for release in series.pins
    for patch in series.select(release)[0]
]


@pytest.fixture(scope="module")
def walk(fetch):
    """Outcomes on a release: unpatched, with the patches before each one, and with it too."""
    walks = {}

    def walk(series, release):
        if (series.project, release) not in walks:
            patches, _ = series.select(release)
            with mirror(fetch(series, release), series.project) as tree:
                unpatched = latest = outcomes(series, tree, patches)
                before, after = {}, {}
                for index, patch in enumerate(patches):
                    before[patch.name] = latest[patch.name]
                    apply_to(tree, [patch])
                    latest = outcomes(series, tree, patches[index : index + 2])
                    after[patch.name] = latest[patch.name]
            walks[series.project, release] = unpatched, before, after
        return walks[series.project, release]

    return walk


@pytest.mark.parametrize(("series", "release", "name"), CASES)
def test_fails_before_and_passes_after(walk, series, release, name):
    unpatched, before, after = (stage[name] for stage in walk(series, release))
    assert before.verdict == "failed", before
    assert after.verdict == "passed", after
    # `streamfix status` takes a pass on an unpatched tree to mean "fixed upstream".
    assert unpatched.verdict == "failed", unpatched
