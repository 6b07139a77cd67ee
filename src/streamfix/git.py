"""Runs git, in a user's repository or in a scratch one that no configuration reaches."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from . import Error

_REDIRECTS = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"}
_NO_CONFIG = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1", "LC_ALL": "C"}
_NO_CONFIG |= {"GIT_CONFIG_GLOBAL": os.devnull, "XDG_CONFIG_HOME": os.devnull}


class GitError(Error):
    """Git exited with an error; the message is git's."""


class Git:
    def __init__(self, root: Path, *, isolated: bool = False) -> None:
        if not shutil.which("git"):
            raise Error("git is needed, and is not on PATH. Install it, or use build-image.")
        self.root = root
        self.env = {k: v for k, v in os.environ.items() if k not in _REDIRECTS}
        if isolated:
            self.env = {k: v for k, v in self.env.items() if not k.startswith("GIT_")} | _NO_CONFIG

    def raw(self, *args: str, stdin: bytes = b"", **env: str) -> bytes:
        command = ["git", "-c", "i18n.commitEncoding=UTF-8", "--literal-pathspecs", *args]
        env = self.env | env
        done = subprocess.run(command, cwd=self.root, env=env, input=stdin, capture_output=True)
        if done.returncode:
            raise GitError((done.stdout + done.stderr).decode(errors="replace").strip())
        return done.stdout

    def __call__(self, *args: str, stdin: bytes = b"", **env: str) -> str:
        return self.raw(*args, stdin=stdin, **env).decode(errors="replace").removesuffix("\n")

    def ask(self, *args: str) -> str | None:
        """The answer to a query, or None where git has none."""
        try:
            return self(*args)
        except GitError:
            return None

    def records(self, *args: str) -> list[str]:
        """The output of a command that was given -z."""
        return self(*args).split("\0")[:-1]


@contextmanager
def scratch() -> Iterator[Git]:
    """An empty repository. Being its own top level, it cannot make `git apply` skip a path."""
    with TemporaryDirectory(prefix="streamfix-") as folder:
        git = Git(Path(folder), isolated=True)
        git("init", "--template=")
        yield git
