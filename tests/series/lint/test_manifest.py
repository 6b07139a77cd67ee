import re

import pytest

from streamfix import DATA
from streamfix.pr import test_files as files_for_upstream

from .. import SERIES, each_series

ENTRIES = [
    pytest.param(s, e, id=f"{s.project}-{e.name}") for s in SERIES for e in s.entries.values()
]
FILES = [
    pytest.param(series, patch, id=str(patch.file.relative_to(DATA)))
    for series in SERIES
    for patch in series.stored().values()
]


def test_the_series_stays_small():
    sizes = [len(series.closure(name)) for series in SERIES for name in series.entries]
    assert len(sizes) <= 34 and max(sizes) <= 4
    assert sizes.count(1) >= len(sizes) / 2


@each_series
def test_the_folder_is_the_default_selection_in_order(series):
    names = [patch.name for patch in series.select(series.default)[0]]
    files = sorted(file.name for file in DATA.glob(f"patches/{series.project}/*") if file.is_file())
    assert files == [f"{number:04}-{name}.patch" for number, name in enumerate(names, 1)]
    reported = [name for name, entry in series.entries.items() if entry.reported]
    assert names[: len(reported)] == reported
    assert all(not series.entries[name].needs for name in reported)


@pytest.mark.parametrize(("series", "entry"), ENTRIES)
def test_entry(series, entry):
    assert entry.kind in ("fix", "speed", "behaviour")
    assert entry.status in ("unreported", "reported", "open-pr", "merged")
    if entry.status != "unreported":
        kind = "(pull|commit)" if entry.has_pull_request else "issues"
        assert re.fullmatch(rf"https://github\.com/\S+/{kind}/\w+", entry.link)
    order = list(series.entries)
    assert set(entry.needs) <= set(order[: order.index(entry.name)])
    assert all(series.entries[name].kind != "speed" for name in entry.needs)
    assert all(entry.leave_out.values())
    file = series.patch(entry.name, series.default).file.relative_to(DATA / "patches")
    row = rf"^\| \[{entry.name}\]\({file}\) \| {entry.kind} \|.*\| \[?{entry.status}\b"
    assert re.search(row, (DATA / "patches/README.md").read_text(), re.M), "no such row"


@pytest.mark.parametrize(("series", "entry"), ENTRIES)
def test_its_test_takes_one_helper_file_at_most(series, entry):
    assert entry.test.startswith(f"{series.project}_tests/") and entry.test_folder
    _, *helpers = files = files_for_upstream(series, entry.name).values()
    assert len(helpers) <= 1
    assert not any(re.search(rb"^\s*from \.", helper, re.M) for helper in helpers)
    assert not any(re.search(rb"streamfix|_tests\b|tests\.shared", text, re.I) for text in files)


@pytest.mark.parametrize(("series", "patch"), FILES)
def test_patch_file(series, patch):
    assert patch.name in series.entries
    assert re.fullmatch(series.rules["title"], patch.message.subject)
    assert patch.message.subject == series.patch(patch.name, series.default).message.subject
    assert patch.message.prose.count("\n\n") >= 2, "say the symptom and cause, and then the fix"
    assert "Signed-off-by" not in patch.text
    assert f"\nStreamfix-Patch: {patch.name} {patch.digest}\n" in patch.text, "export it"
    assert all(path.startswith(f"{series.project}/") for path in patch.paths)
