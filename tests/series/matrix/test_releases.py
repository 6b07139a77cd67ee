"""The series on the releases between the pins, and each patch with only those that it needs."""

import pytest

from streamfix import DATA
from streamfix.portable import portable_test
from streamfix.suite import mirror, run_tests
from tests.tasks.trees import apply_to

from .. import SERIES
from ..forked import forked, outcomes

BETWEEN = [pytest.param(s, r, id=f"{s.project}-{r}") for s in SERIES for r in s.between]
PATCHES = [
    pytest.param(series, patch.name, id=f"{series.project}-{patch.name}")
    for series in SERIES
    for patch in series.select(series.default)[0]
]


def other_than(verdict, results):
    return {name: outcome for name, outcome in results.items() if outcome.verdict != verdict}


@pytest.mark.parametrize(("series", "release"), BETWEEN)
def test_each_test_fails_unpatched_and_passes_patched(fetch, series, release):
    patches, left_out = series.select(release)
    assert next(iter(series.entries)) not in left_out, "the reported fix serves every release"
    with mirror(fetch(series, release), series.project) as tree:
        assert other_than("failed", outcomes(series, tree, patches)) == {}
        apply_to(tree, patches)
        assert other_than("passed", outcomes(series, tree, patches)) == {}


@pytest.mark.parametrize(("series", "name"), PATCHES)
def test_a_patch_works_with_only_what_it_needs(fetch, series, name):
    patches, _ = series.select(series.default, only=[name])
    with mirror(fetch(series, series.default), series.project) as tree:
        apply_to(tree, patches[:-1])
        assert other_than("failed", outcomes(series, tree, patches[-1:])) == {}
        apply_to(tree, patches[-1:])
        # The file that a pull request would carry, not the suite's own.
        test = f"tests/test_{series.project}_portable.py"
        tree.replace({test: portable_test(series, DATA / series.entries[name].test)})
        results, output = run_tests(forked, series.project, tree.root, [test], tree.root)
        assert other_than("passed", results) == {}, output
