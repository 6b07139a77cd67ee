"""One patch file: its message, and what it does to files held in memory."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from email import message_from_string, policy
from pathlib import Path

from . import Error
from .git import GitError, scratch

# Contents by path from the top of a tree. None is a file that does not exist.
Files = dict[str, bytes | None]


class Conflict(Error):
    """A patch does not fit the files."""


@dataclass(frozen=True)
class Message:
    author: str
    email: str
    date: str
    text: str

    @property
    def subject(self) -> str:
        return self.text.partition("\n")[0]


@dataclass(frozen=True)
class Step:
    """One commit's worth of change: the new contents of the files that it touches."""

    message: Message
    files: Files


@dataclass(frozen=True)
class Patch:
    file: Path
    message: Message
    diff: str

    @classmethod
    def load(cls, file: Path) -> "Patch":
        mail, start, diff = file.read_text(encoding="utf-8").partition("\ndiff --git ")
        head, _, body = mail.partition("\n\n")
        headers = message_from_string(head, policy=policy.default)
        if not (start and headers["From"] and headers["Subject"] and headers["Date"]):
            raise Error(f"{file} is not a git format-patch file")
        author = headers["From"].addresses[0]
        subject = headers["Subject"].strip().removeprefix("[PATCH] ")
        body = ("\n" + body).rpartition("\n---\n")[0]
        text = f"{subject}\n{body}".strip()
        message = Message(author.display_name, author.addr_spec, str(headers["Date"]), text)
        return cls(file, message, start[1:] + diff)

    @property
    def name(self) -> str:
        return self.file.stem

    @property
    def paths(self) -> list[str]:
        return re.findall(r"^diff --git a/(.+) b/\1$", self.diff, re.M)

    @property
    def added(self) -> list[str]:
        return re.findall(r"^diff --git a/(.+) b/\1\nnew file", self.diff, re.M)

    def fits(self, files: Files) -> bool:
        try:
            self.apply(files)
        except Conflict:
            return False
        return True

    def apply(self, files: Files, *options: str) -> Files:
        """The patched contents of this patch's files. Context must match exactly."""
        with scratch() as git:
            for path in self.paths:
                if (content := files.get(path)) is not None:
                    (git.root / path).parent.mkdir(parents=True, exist_ok=True)
                    (git.root / path).write_bytes(content.replace(_line_end(content), b"\n"))
            try:
                git("apply", "--whitespace=nowarn", *options, stdin=self.diff.encode())
            except GitError as error:
                reason = str(error).splitlines()[0].removeprefix("error: ")
                reason = reason.replace("patch failed: ", "the lines differ at ")
                raise Conflict(f"patch {self.name} does not apply: {reason}") from None
            return {
                path: content and content.replace(b"\n", _line_end(files.get(path) or b""))
                for path, content in read_files(git.root, self.paths).items()
            }


def _line_end(content: bytes) -> bytes:
    return b"\r\n" if content.count(b"\r\n") == content.count(b"\n") > 0 else b"\n"


def read_files(root: Path, paths: Iterable[str]) -> Files:
    return {path: (root / path).read_bytes() if (root / path).exists() else None for path in paths}


def paths_of(patches: Iterable[Patch]) -> list[str]:
    return sorted({path for patch in patches for path in patch.paths})


def plan(files: Files, patches: Iterable[Patch]) -> list[Step]:
    """The steps that apply `patches` to `files`, in order."""
    steps: list[Step] = []
    for patch in patches:
        steps.append(Step(patch.message, patch.apply(files | net(steps))))
    return steps


def net(steps: Iterable[Step]) -> Files:
    """What `steps` leave in the files that they touch."""
    return {path: content for step in steps for path, content in step.files.items()}


def peel(files: Files, patches: list[Patch]) -> dict[Patch, Step]:
    """The patches that `files` already hold, last first, each with the step that takes it out."""
    undo: dict[Patch, Step] = {}
    for patch in reversed(patches):
        try:
            before = patch.apply(files | net(undo.values()), "--reverse")
        except Conflict:
            continue
        text = f'Revert "{patch.message.subject}"'
        undo[patch] = Step(Message(patch.message.author, patch.message.email, "", text), before)
    return undo
