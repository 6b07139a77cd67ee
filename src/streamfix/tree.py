"""A plain source tree or installed package, with a record of how to restore it."""

import fcntl
import hashlib
import os
import re
import shutil
from base64 import urlsafe_b64encode
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from packaging.version import InvalidVersion, Version

from . import Error, record
from .files import DRAFTS, UNTOUCHED, Files, read_files, undo, uninterrupted, write_files
from .patch import Patch, net, paths_of, plan
from .record import Record
from .series import Series


class Tree:
    def __init__(self, series: Series, root: Path) -> None:
        self.series, self.root = series, root
        self.record_path = f"{series.project}/{record.NAME}"
        self._drafts = f"{series.project}/{DRAFTS}"

    def release(self) -> str:
        """The release that the tree names, or else the default one."""
        with suppress(InvalidVersion):
            return Version(self._version()).public
        return self.series.default

    def _version(self) -> str:
        (text,) = read_files(self.root, [self.series.version_file]).values()
        found = re.search(rb"""^__version__\b.*= *["'](.+?)["']""", text or b"", re.M)
        return found[1].decode() if found else ""

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Wait for any other run, and clear up after one that was killed."""
        folder = os.open(self.root, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            self._recover()
            yield
        finally:
            os.close(folder)

    def _recover(self) -> None:
        shutil.rmtree(self.root / self._drafts, ignore_errors=True)

    def record(self) -> Record:
        """What was done to the tree. It is complete only if the files still hold all of it."""
        found = Record.load(self.root / self.record_path)
        now, unpatched = read_files(self.root, found.files), self._restored(found, strict=False)
        lost = any(now[path] == unpatched.get(path, b"") for path in now)
        return replace(found, complete=found.complete and not lost)

    def _restored(self, found: Record, strict: bool = True) -> Files:
        listings = self.root.glob(f"{self.series.project}-*.dist-info/RECORD")
        installed = b"".join(map(Path.read_bytes, listings))
        files = {}
        for path, now in read_files(self.root, found.files).items():
            before, *ours = found.files[path]
            digest = urlsafe_b64encode(hashlib.sha256(now or b"").digest()).rstrip(b"=")
            if now in ours and b"%b,sha256=%b" % (path.encode(), digest) not in installed:
                files[path] = before
            elif now in ours or found.release != self.release():
                files[path] = now  # another release has been laid over ours
            else:
                with suppress(*(() if strict else (Error,))):
                    files[path] = undo(path, now, before, ours[0])
        return files

    def unpatched(self, paths: Iterable[str], strict: bool = True) -> Files:
        """`paths` and the recorded files, without our changes and with everyone else's."""
        found = Record.load(self.root / self.record_path)
        return read_files(self.root, paths) | self._restored(found, strict)

    def change_to(self, patches: list[Patch]) -> None:
        """Make `patches` all that the tree holds, or change nothing."""
        before = self.unpatched(paths_of(patches))
        after, now = before | net(plan(before, patches)), read_files(self.root, before)
        digests = {patch.name: patch.digest for patch in patches}
        states = {p: [before[p], after[p]] for p in after if after[p] != before[p]}
        done = Record(version("streamfix"), self.release(), digests, True, states)
        begun = replace(done, complete=False, files={p: [before[p], after[p], now[p]] for p in now})
        now |= read_files(self.root, [self.record_path])
        after[self.record_path] = done.dump() if patches else None
        if changes := {path: after[path] for path in after if after[path] != now[path]}:
            self.check_writable(changes)
            intent: Files = {self.record_path: begun.dump()}
            changes[self.record_path] = after[self.record_path]
            with uninterrupted():
                try:
                    write_files(self.root, intent, changes, drafts=self._drafts)
                except OSError as error:
                    left = read_files(self.root, changes)
                    if back := {path: now[path] for path in left if left[path] != now[path]}:
                        write_files(self.root, back, drafts=self._drafts)
                    raise Error(f"cannot write in {self.root}: {error}. {UNTOUCHED}") from None

    def check_writable(self, paths: Iterable[str]) -> None:
        for path in paths:
            if obstacle := self._obstacle(path):
                raise Error(f"{path} must change, but {obstacle}. {UNTOUCHED}")

    def _obstacle(self, path: str) -> str | None:
        file = self.root / path
        if (real := file.resolve()) != file:
            return f"is reached through a link to {real}, which others may share"
        for place in filter(Path.exists, (file, file.parent)):
            if not (os.access(place, os.W_OK) and place.stat().st_mode & 0o222):
                return "is read-only" if place == file else "is in a read-only folder"
        return None
