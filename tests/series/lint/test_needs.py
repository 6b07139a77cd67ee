"""Each patch's `needs` is enough for it, and has nothing that it could do without."""

import pytest

from streamfix.patch import Conflict

from .. import SERIES, each_patch

NEEDS = [
    pytest.param(series, entry.name, needed, id=f"{series.project}-{entry.name}-{needed}")
    for series in SERIES
    for entry in series.entries.values()
    for needed in entry.needs
]


@each_patch
def test_enough(workbench, series, name):
    outcome = workbench(series).upstream_outcome(series.select(series.default, [name])[0], name)
    assert outcome.verdict == "passed", outcome


@pytest.mark.parametrize(("series", "name", "needed"), NEEDS)
def test_necessary(workbench, series, name, needed):
    others = set(series.entries[name].needs) - {needed}
    assert all(needed not in series.closure(other) for other in others), "another brings it"
    patches, _ = series.select(series.default, [name], fixed=[needed])
    try:
        assert workbench(series).other_than("passed", patches, patches[-1:])
    except Conflict as conflict:
        assert f"patch {name} " in str(conflict)
