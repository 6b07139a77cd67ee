"""Puts the series into a tree, and takes it out again."""

import shlex
from collections.abc import Collection

from . import Error, sources
from .checkout import Checkout
from .git import GitError
from .patch import Conflict, Files, Message, Patch, Step, net, paths_of, peel, plan, read_files
from .series import Series, nearest
from .tree import Tree, uninterrupted

_UNTOUCHED = "Nothing was changed."


def apply(
    series: Series,
    tree: Tree,
    release: str,
    only: Collection[str] = (),
    skip: Collection[str] = (),
    resolve: bool = False,
) -> list[Patch]:
    """Apply what is missing of the chosen patches, and return all of those."""
    patches, left_out = series.select(release, only, skip)
    files, undo = _survey(series, tree, release)
    missing = [patch for patch in patches if patch not in undo]
    if isinstance(tree, Checkout):
        missing = _without_reworked(tree, files, missing)
    _check_writable(tree, missing)
    try:
        tree.write(plan(files, missing))
    except Conflict as conflict:
        if not (tree.root / series.project).is_dir():
            hint = f"{tree.root} has no {series.project}/ package. Is this the right project?"
            raise Error(f"{conflict}\n{_UNTOUCHED} {hint}") from None
        if not (resolve and isinstance(tree, Checkout)):
            hint = "`streamfix status` tells which patches fit. On a git checkout, try --resolve."
            raise Error(f"{conflict}\n{_UNTOUCHED} {hint}") from None
        _cherry_pick(series, tree, release, missing)
    for patch in patches:
        print(f"{'applied' if patch in missing else 'already applied':16}{patch.name}")
    for name, why in left_out.items():
        print(f"{'left out':16}{name}: {why}")
    return patches


def revert(series: Series, tree: Tree, release: str, skip: Collection[str] = ()) -> None:
    patches, _ = series.select(release, skip=skip)
    if isinstance(tree, Checkout) and (base := tree.base_of(patches)):
        commits = tree.commits_since(base)
        ours = [p for commit in commits for p in patches if commit.is_same_as(p)]
        if len(ours) == len(commits):
            _check_writable(tree, ours)
            tree.move_to(base)
            return _report_reverted(ours[::-1])
    files = tree.read(paths_of(patches))
    undo = peel(files, patches)
    try:
        plan(files | net(undo.values()), patches)
    except Conflict as conflict:
        raise Error(
            f"{conflict}\nThat file is neither patched nor unpatched there, so reverting could "
            f"lose someone's edits. {_UNTOUCHED} If the patch was never applied, --skip it."
        ) from None
    _check_writable(tree, list(undo))
    tree.write(list(undo.values()))
    _report_reverted(list(undo))


def _report_reverted(patches: list[Patch]) -> None:
    print("\n".join(f"reverted  {patch.name}" for patch in patches) or "No patch is applied.")


def _survey(series: Series, tree: Tree, release: str) -> tuple[Files, dict[Patch, Step]]:
    """Peel the whole series: a patch that was not asked for may lie over one that was."""
    patches, _ = series.select(release)
    files = tree.read(paths_of(patches))
    return files, peel(files, patches)


def _without_reworked(tree: Checkout, files: Files, missing: list[Patch]) -> list[Patch]:
    """A patch that has its commit and no longer fits is applied, in the user's own version."""
    subjects = tree.subjects_since(base) if (base := tree.base_of(missing)) else []
    return [p for p in missing if p.message.subject not in subjects or p.fits(files)]


def _check_writable(tree: Tree, patches: list[Patch]) -> None:
    first_to_change = {path: patch for patch in reversed(patches) for path in patch.paths}
    for path, patch in reversed(first_to_change.items()):
        if obstacle := tree.obstacle(path):
            raise Error(f"patch {patch.name} must change {path}, which {obstacle}. {_UNTOUCHED}")


def _cherry_pick(series: Series, tree: Checkout, release: str, missing: list[Patch]) -> None:
    """Merge the patches in. Git needs the text that they were made on, so replay them on a pin."""
    if not tree.identity():
        raise Error(f"--resolve needs your git user.name and user.email. {_UNTOUCHED}")
    pin = nearest(release, series.pins)
    patches, _ = series.select(pin)
    files = read_files(sources.fetch(series, pin), paths_of(patches))
    commit = tree.commit([Step(Message("streamfix", "", "", f"{series.project} {pin}"), files)])
    picks = {}
    for patch, step in zip(patches, plan(files, patches), strict=True):
        picks[patch.name] = commit = tree.commit([step], commit)
    if absent := [patch.name for patch in missing if patch.name not in picks]:
        raise Error(f"patch {absent[0]} is not used on {pin}, so --skip it. {_UNTOUCHED}")
    try:
        with uninterrupted():
            tree.git("cherry-pick", *(picks[patch.name] for patch in missing))
    except GitError as error:
        if not (subject := tree.git.ask("log", "-1", "--format=%s", "CHERRY_PICK_HEAD", "--")):
            tree.git.ask("cherry-pick", "--quit")
            raise error from None
        name = next(patch.name for patch in missing if patch.message.subject in subject)
        unmerged = tree.git.records("diff", "-z", "--name-only", "--diff-filter=U")
        raise Error(
            f"patch {name} "
            + (f"conflicts in {', '.join(unmerged)}" if unmerged else "changes nothing here")
            + f". In {shlex.quote(str(tree.root))}, do one of these:\n"
            "  edit and `git add` the files, then: git cherry-pick --continue\n"
            "  leave this patch out:               git cherry-pick --skip\n"
            "  go back to where you were:          git cherry-pick --abort"
        ) from None
