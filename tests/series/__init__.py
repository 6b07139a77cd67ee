"""Tests of the series as a whole: its manifest, its format, and what its tests prove."""

import pytest

from streamfix.series import PROJECTS, Series

SERIES = [Series.load(project) for project in PROJECTS]
each_series = pytest.mark.parametrize("series", SERIES, ids=PROJECTS)
each_release = pytest.mark.parametrize(
    ("series", "release"),
    [pytest.param(s, r, id=f"{s.project}-{r}") for s in SERIES for r in s.supported],
)
each_patch = pytest.mark.parametrize(
    ("series", "name"),
    [
        pytest.param(series, patch.name, id=f"{series.project}-{patch.name}")
        for series in SERIES
        for patch in series.select(series.default)[0]
    ],
)
