import re

import pytest

from streamfix import DATA
from streamfix.patch import Patch
from streamfix.series import HAS_PULL_REQUEST, STATUSES

from .. import SERIES

ENTRIES = [pytest.param(s, e, id=e.name) for s in SERIES for e in s.entries.values()]
FILES = [
    pytest.param(series, file, id=str(file.relative_to(series.folder.parent)))
    for series in SERIES
    for file in sorted(series.folder.rglob("*"))
    if file.is_file()
]


@pytest.mark.parametrize(("series", "entry"), ENTRIES)
def test_entry(series, entry):
    assert series.file(entry.name, series.default).is_file()
    assert entry.status in STATUSES
    kind = "(pull|commit)" if entry.status in HAS_PULL_REQUEST else "issues"
    if entry.status != "unreported":
        assert re.fullmatch(rf"https://github\.com/\S+/{kind}/\w+", entry.link)
    assert entry.test.startswith(f"{series.project}_tests/") and (DATA / entry.test).is_file()
    order = list(series.entries)
    assert set(entry.needs) <= set(order[: order.index(entry.name)])
    assert all(entry.leave_out.values())
    if entry.benchmark:
        assert f"\n## {entry.benchmark}\n" in (DATA / "docs/benchmarks.md").read_text()
    row = rf"^\| \[{entry.name}\]\(.*\| \[?{entry.status}\b"
    assert re.search(row, (DATA / "patches/README.md").read_text(), re.M), "no such row"


@pytest.mark.parametrize(("series", "file"), FILES)
def test_patch_file(series, file):
    patch = Patch.load(file)
    assert patch.name in series.entries
    assert re.fullmatch(series.rules.title, patch.message.subject)
    assert patch.message.subject == series.patch(patch.name, series.default).message.subject
    assert patch.message.text.count("\n\n") >= 2, "say the symptom and cause, and then the fix"
    assert "Signed-off-by" not in patch.message.text
    assert all(path.startswith(f"{series.project}/") for path in patch.paths)
