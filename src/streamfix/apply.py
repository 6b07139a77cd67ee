"""Brings a tree to a selection of the series, or back to none of it."""

import shlex
import sys

from . import Error, sources
from .checkout import Checkout
from .files import UNTOUCHED, Files, read_files
from .git import GitError
from .patch import Conflict, Patch, paths_of, plan, present
from .tree import Tree

# The names given with --patch, --skip and --fixed.
Choice = tuple[list[str], list[str], list[str]]


def apply(tree: Tree, release: str, choice: Choice, resolve: bool = False) -> None:
    series, supported, (only, skip, fixed) = tree.series, ", ".join(tree.series.supported), choice
    if release not in series.supported:
        print(f"{series.project} {release} is untested. Supported: {supported}", file=sys.stderr)
    with tree.locked():
        whole, before = series.select(release)[0], tree.record()
        files = unpatched(tree, paths_of(whole))
        fixed = [*fixed, *present(files, whole)]
        patches, left_out = series.select(release, only, skip, fixed)
        try:
            tree.change_to(patches)
        except Conflict as conflict:
            if not (resolve and isinstance(tree, Checkout)):
                for patch in patches:
                    if patch in series.select(release, only, skip, fixed)[0]:
                        files |= (patched := patch.fits(files))
                        skip = skip if patched else [*skip, patch.name]
                raise Error(
                    f"{conflict}\n{UNTOUCHED} The supported releases are {supported}.\n"
                    f"To go on without what conflicts: --skip {' --skip '.join(skip)}\n"
                    "On a git checkout, --resolve lets you merge it instead."
                ) from None
            _cherry_pick(tree, release, patches)
        after = tree.record().patches
    rows = [("removed", name) for name in before.patches if name not in after]
    for name, digest in after.items():
        stayed = before.complete and before.patches.get(name) == digest
        rows.append(("already applied" if stayed else "applied", name))
    rows += [("left out", f"{name}: {why}") for name, why in left_out.items()]
    print("\n".join(f"{verb:16}{what}" for verb, what in rows), flush=True)


def revert(tree: Tree) -> None:
    with tree.locked():
        unpatched(tree, [])
        names = reversed(tree.record().patches)
        tree.change_to([])
    print("\n".join(f"reverted  {name}" for name in names) or "No patch is on record.")


def unpatched(tree: Tree, paths: list[str]) -> Files:
    """The files under what is recorded, unless they hold patches that no record tells of."""
    project, signs = tree.series.project, tree.series.unrecorded
    files = tree.unpatched([*paths, *signs], strict=False)
    found = [p for p in signs if any(sign.encode() in (files[p] or b"") for sign in signs[p])]
    if found and tree.release() in tree.series.supported:
        raise Error(
            f"{found[0]} was patched by streamfix 0.1.0, which kept no record. {UNTOUCHED}\n"
            "Let that release take its patches out. In your clone of streamfix:\n"
            "  git worktree add ../0.1.0 f28a7cf\n"
            f"  pipx run --spec ../0.1.0 streamfix revert {project} {shlex.quote(str(tree.root))}\n"
            f"Or, for an installed package: pip uninstall {project}, delete what is left of "
            f"{tree.root / project}, and install it again. For an image, build from upstream's."
        )
    return files


def _cherry_pick(tree: Checkout, release: str, patches: list[Patch]) -> None:
    """Merge the patches in. Git needs the text that they were made on, so replay them on a pin."""
    tip, missing = tree.without(patches)
    pinned, _ = tree.series.select(pin := tree.series.nearest(release, tree.series.pins))
    files = read_files(sources.fetch(tree.series, pin), paths_of(pinned))
    top = tree.commit([(pinned[0].message, files), *plan(files, pinned)])
    picks = {patch.name: f"{top}~{depth}" for depth, patch in enumerate(reversed(pinned))}
    if absent := [patch.name for patch in missing if patch.name not in picks]:
        raise Error(f"patch {absent[0]} is not used on {pin}, so --skip it. {UNTOUCHED}")
    if not tree.identity():
        raise Error(f"--resolve needs your git user.name and user.email. {UNTOUCHED}")
    tree.check_writable(paths_of(missing))
    tree.move_to(tip)
    try:
        tree.git("cherry-pick", *(picks[patch.name] for patch in missing))
    except GitError as error:
        if not tree.git.ask("rev-parse", "--verify", "CHERRY_PICK_HEAD"):
            tree.git.ask("cherry-pick", "--quit")
        raise Error(f"in {tree.root}, git says:\n{error}") from None
