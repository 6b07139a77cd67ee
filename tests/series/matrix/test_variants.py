"""What git am, apply, revert and export do with the real series, on each real release's files."""

import shutil

import pytest

from streamfix.apply import apply, revert
from streamfix.checkout import Checkout
from streamfix.export import export
from streamfix.files import read_files, write_files
from streamfix.patch import paths_of
from streamfix.series import Series
from streamfix.tree import Tree
from tests.command.toy import commit, git, snapshot
from tests.tasks.trees import patched_files

from .. import each_release, each_series

WHOLE = [], [], []


@pytest.fixture
def root(fetch, tmp_path, series, release):
    paths = [*paths_of(series.stored().values()), *series.unrecorded, series.version_file]
    write_files(tmp_path / "tree", read_files(fetch(series, release), paths))
    return tmp_path / "tree"


def check_out(series, root):
    git(root, "init", "-q")
    commit(root, "Upstream")
    return Checkout(series, root)


@each_release
def test_from_each_selection_to_the_next_and_back(root, series, release):
    before, tree = snapshot(root), Tree(series, root)
    for only in (["reported"], [], ["fixes"], []):
        apply(tree, release, (only, [], []))
        assert list(tree.record().patches) == [p.name for p in series.select(release, only)[0]]
    revert(tree)
    assert snapshot(root) == before


@each_release
def test_each_patch_applies_with_its_needs_and_can_be_skipped(fetch, series, release):
    source = fetch(series, release)
    for patch in series.select(release)[0]:
        assert patched_files(source, series.select(release, only=[patch.name])[0])
        assert patched_files(source, series.select(release, skip=[patch.name])[0])


@each_release
def test_apply_then_export_changes_no_byte(root, tmp_path, series, release):
    copy = shutil.copytree(series.root / "patches", tmp_path / "patches")
    before, tree = snapshot(copy), check_out(Series.load(series.project, tmp_path), root)
    apply(tree, release, WHOLE)
    # With `pin`, every file is written afresh, which gives the same bytes on the same source.
    export(tree, release, None, pin=release == series.default and series.source == "sdist")
    assert snapshot(copy) == before


@each_series
def test_git_am_gives_the_tree_that_apply_gives(fetch, tmp_path, series):
    paths = paths_of(series.stored().values())
    write_files(tmp_path, read_files(fetch(series, series.default), paths))
    apply(tree := check_out(series, tmp_path), series.default, WHOLE)
    applied = git(tmp_path, "log", "--format=%T %B")
    revert(tree)
    files = sorted(series.root.glob(f"patches/{series.project}/*.patch"))
    git(
        tmp_path,
        "-c",
        "user.name=A",
        "-c",
        "user.email=a@example.com",
        "am",
        "--keep-non-patch",
        *files,
    )
    assert git(tmp_path, "log", "--format=%T %B") == applied


@each_release
def test_a_variant_exists_only_for_a_conflict(root, series, release):
    patches, _ = series.select(release)
    files, stored = read_files(root, paths_of(series.stored().values())), series.stored()
    for patch in patches:
        patched = patch.apply(files)
        others = [made_on for name, made_on in stored if name == patch.name and made_on != release]
        if patch.file.parent.name == release and others:
            assert stored[patch.name, series.nearest(release, others)].fits(files) != patched, patch
        files |= patched
