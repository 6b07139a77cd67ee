"""A plain source tree or installed package, changed all at once or not at all."""

import os
import re
import shutil
import signal
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from packaging.version import InvalidVersion, Version

from . import Error
from .patch import Files, Step, net, read_files
from .series import Series


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root

    def release(self, series: Series) -> str:
        """The release that the tree names, or else the default one."""
        with suppress(InvalidVersion):
            return Version(self._version(series)).public
        return series.default

    def _version(self, series: Series) -> str:
        text = read_files(self.root, [series.version_file])[series.version_file] or b""
        found = re.search(rb"""^__version__\b.*= *["'](.+?)["']""", text, re.M)
        return found[1].decode() if found else ""

    def read(self, paths: Iterable[str]) -> Files:
        return read_files(self.root, paths)

    def obstacle(self, path: str) -> str | None:
        """Why `path` must not be changed, if there is a reason."""
        file = self.root / path
        if file.is_symlink():
            return "is a symbolic link"
        for place in filter(Path.exists, (file, file.parent)):
            if not (os.access(place, os.W_OK) and place.stat().st_mode & 0o222):
                return "is read-only" if place == file else "is in a read-only folder"
        return None

    def write(self, steps: list[Step]) -> None:
        files = net(steps)
        with uninterrupted():
            before = self.read(files)
            try:
                self.replace(files)
            except OSError:
                now = self.read(files)
                self.replace({path: old for path, old in before.items() if old != now[path]})
                raise

    def replace(self, files: Files) -> None:
        """Rename new files over the old, so that hard links into a package cache stay intact."""
        with ExitStack() as cleanup:
            drafts = {}
            for path, content in files.items():
                if content is None:
                    continue
                file = self.root / path
                drafts[path] = draft = file.with_name(f".{file.name}.streamfix")
                cleanup.callback(draft.unlink, missing_ok=True)
                file.parent.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(content)
                _inherit(draft, file)
            for path in files:
                if path in drafts:
                    drafts[path].replace(self.root / path)
                else:
                    (self.root / path).unlink(missing_ok=True)


def _inherit(draft: Path, file: Path) -> None:
    """Give `draft` the mode and owner of `file` or, if that is new, of its folder."""
    like = (file if file.exists() else file.parent).stat()
    draft.chmod(like.st_mode & (0o777 if file.exists() else 0o666))
    with suppress(PermissionError):
        shutil.chown(draft, like.st_uid, like.st_gid)


def top_of(path: Path, project: str) -> Path:
    """The folder that holds the package, given that folder or the package itself."""
    path = path.resolve()
    if not path.is_dir():
        raise Error(f"{path} is not a folder")
    is_package = path.name == project and (path / "__init__.py").exists()
    return path.parent if is_package else path


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C and the like, here and in child processes, until the block ends."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
