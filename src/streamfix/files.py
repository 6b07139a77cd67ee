"""The contents of files, and how to change many of them at once."""

import os
import shutil
import signal
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from . import Error
from .git import GitError, scratch

# Contents by path from the top of a tree. None is a file that does not exist.
Files = dict[str, bytes | None]
UNTOUCHED = "Nothing was changed."
DRAFTS = ".streamfix-drafts"


def read_files(root: Path, paths: Iterable[str]) -> Files:
    return {path: (root / path).read_bytes() if (root / path).exists() else None for path in paths}


def write_files(root: Path, *stages: Files, drafts: str = DRAFTS) -> None:
    """Write all drafts, so that a full disk changes nothing, and then rename them in order.

    Renaming also leaves alone whatever a file is linked to, such as a package cache.
    """
    changes = [(root / path, content) for files in stages for path, content in files.items()]
    (folder := root / drafts).mkdir(parents=True, exist_ok=True)
    try:
        for number, (_, content) in enumerate(changes):
            with open(folder / str(number), "wb") as draft:
                draft.write(content or b"")
                draft.flush()
                os.fsync(draft)
        for number, (file, content) in enumerate(changes):
            forget_bytecode(file, removed=content is None)
            if content is None:
                file.unlink(missing_ok=True)
                for parent in (file.parent / "__pycache__", file.parent):
                    with suppress(OSError):
                        parent.rmdir()
            else:
                file.parent.mkdir(parents=True, exist_ok=True)
                _inherit(folder / str(number), file).replace(file)
    finally:
        shutil.rmtree(folder)


def _inherit(draft: Path, file: Path) -> Path:
    """Give `draft` the mode and owner of `file` or, if that is new, of its folder."""
    like = (file if file.exists() else file.parent).stat()
    draft.chmod(like.st_mode & (0o777 if file.exists() else 0o666))
    with suppress(PermissionError):
        shutil.chown(draft, like.st_uid, like.st_gid)
    return draft


def forget_bytecode(file: Path, removed: bool = False) -> None:
    """Delete the bytecode that would outlive its source, or that Python never checks against it."""
    for bytecode in file.parent.glob(f"__pycache__/{file.stem}.*.pyc"):
        if removed or bytecode.read_bytes()[4:8] == b"\1\0\0\0":  # PEP 552
            bytecode.unlink()


def undo(path: str, now: bytes | None, before: bytes | None, after: bytes | None) -> bytes | None:
    """`now` without the change from `before` to `after`, and with every other edit."""
    if now in (before, after, None):
        return now if now != after else before
    if before is not None and after is not None:
        with scratch() as git, suppress(GitError):
            write_files(git.root, {"now": now, "after": after, "before": before})
            return git.raw("merge-file", "--stdout", "now", "after", "before")
    raise Error(f"{path} has your edits on patched lines. Undo those first. {UNTOUCHED}")


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C and the like, here and in child processes, until the block ends."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
