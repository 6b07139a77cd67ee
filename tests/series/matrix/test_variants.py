"""What apply, revert and export do with the real series, on the files of each real release."""

import shutil

import pytest

from streamfix.apply import apply, revert
from streamfix.checkout import Checkout
from streamfix.export import export
from streamfix.patch import Patch, paths_of, read_files
from streamfix.series import Series, nearest
from streamfix.tree import Tree
from tests.command.toy import commit, git, snapshot

from .. import SERIES

RELEASES = [
    pytest.param(series, release, id=f"{series.project}-{release}")
    for series in SERIES
    for release in [*series.pins, *series.between]
]


@pytest.mark.parametrize(("series", "release"), RELEASES)
def test_a_prefix_can_be_completed_and_reverted(fetch, tmp_path, series, release):
    patches, _ = series.select(release)
    tree, pristine = Tree(tmp_path), read_files(fetch(series, release), paths_of(patches))
    tree.replace(pristine)
    results = []
    for count in (1, len(patches) // 2, len(patches)):
        apply(series, tree, release, only=[patch.name for patch in patches[:count]])
        apply(series, tree, release)
        results.append(tree.read(pristine))
        apply(series, tree, release)
        assert tree.read(pristine) == results[0] != pristine
        revert(series, tree, release)
        assert tree.read(pristine) == pristine


@pytest.mark.parametrize(("series", "release"), RELEASES)
def test_apply_then_export_changes_no_byte(fetch, tmp_path, series, release):
    copy = shutil.copytree(series.folder.parent, tmp_path / "patches")
    before = snapshot(copy)
    patches, _ = series.select(release)
    root = tmp_path / "checkout"
    Tree(root).replace(read_files(fetch(series, release), paths_of(patches)))
    git(root, "init", "-q")
    commit(root, "Upstream")
    apply(series, Checkout(root), release)
    # With `pin`, every file is written afresh.
    pin = release == series.default
    export(Series.load(series.project, tmp_path), Checkout(root), release, None, pin)
    assert snapshot(copy) == before


@pytest.mark.parametrize(("series", "release"), RELEASES)
def test_a_variant_exists_only_for_a_conflict(fetch, series, release):
    patches, _ = series.select(release)
    files = read_files(fetch(series, release), paths_of(patches))
    for patch in patches:
        patched = patch.apply(files)
        if patch.file.parent.name == release:
            others = [r for r in series.variants(patch.name) if r != release]
            substitute = Patch.load(series.file(patch.name, nearest(release, others)))
            assert not substitute.fits(files) or substitute.apply(files) != patched, patch.file
        files |= patched
