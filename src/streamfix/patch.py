"""One patch file: its message, and what it does to files held in memory."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from . import Error
from .files import Files, read_files
from .git import GitError, scratch

# The last line of a message. By it a commit says which patch it is, and that nobody amended it.
_TRAILER = re.compile(r"\s*^Streamfix-Patch: (\S+) (\w+)$", re.M)


class Conflict(Error):
    """A patch does not fit the files."""


@dataclass(frozen=True)
class Message:
    author: str  # Name <email>
    date: str
    text: str

    @property
    def subject(self) -> str:
        return self.text.partition("\n")[0]

    @property
    def prose(self) -> str:
        return _TRAILER.sub("", self.text)

    @property
    def trailer(self) -> tuple[str, str]:
        """The name and digest that it states, if any."""
        return (found[1], found[2]) if (found := _TRAILER.search(self.text)) else ("", "")

    def sealed(self, name: str, diff: str) -> "Message":
        """With a digest of these words and of the lines that `diff` changes, wherever they land."""
        lines = [self.prose, *re.findall(r"^[-+][^\r\n]*", diff, re.M)]
        digest = hashlib.sha256("\n".join(lines).encode()).hexdigest()[:12]
        return replace(self, text=f"{self.prose}\n\nStreamfix-Patch: {name} {digest}")


# One commit's worth of change, with the new contents of the files that it touches.
Step = tuple[Message, Files]


@dataclass(frozen=True)
class Patch:
    file: Path

    @property
    def name(self) -> str:
        return re.sub(r"^\d{4}-", "", self.file.stem)

    @cached_property
    def text(self) -> str:
        return self.file.read_text(encoding="utf-8")

    @cached_property
    def message(self) -> Message:
        with scratch() as git:
            info = git("mailinfo", "-b", "body", "diff", stdin=self.text.encode())
            body = (git.root / "body").read_text(encoding="utf-8")
        head = dict(re.findall(r"^(\w+): (.+)", info, re.M))
        if not {"Author", "Email", "Date", "Subject"} <= head.keys():
            raise Error(f"{self.file} is not a git format-patch file")
        text = f"{head['Subject']}\n\n{body}".strip()
        message = Message(f"{head['Author']} <{head['Email']}>", head["Date"], text)
        return message.sealed(self.name, self.text.partition("\ndiff --git ")[2])

    @property
    def digest(self) -> str:
        return self.message.trailer[1]

    @property
    def paths(self) -> list[str]:
        return re.findall(r"^diff --git a/(.+) b/\1$", self.text, re.M)

    def fits(self, files: Files, *options: str) -> Files:
        """What `apply` gives, or nothing in a conflict."""
        try:
            return self.apply(files, *options)
        except Conflict:
            return {}

    def apply(self, files: Files, *options: str) -> Files:
        """The patched contents of this patch's files. Context must match exactly."""
        with scratch() as git:
            for path in self.paths:
                if (content := files.get(path)) is not None:
                    (git.root / path).parent.mkdir(parents=True, exist_ok=True)
                    (git.root / path).write_bytes(content.replace(_line_end(content), b"\n"))
            try:
                git("apply", "--whitespace=nowarn", *options, stdin=self.text.encode())
            except GitError as error:
                reason = str(error).splitlines()[0].removeprefix("error: ")
                reason = reason.replace("patch failed: ", "the lines differ at ")
                raise Conflict(f"patch {self.name} does not apply: {reason}") from None
            after = read_files(git.root, self.paths)
        return {p: c and c.replace(b"\n", _line_end(files.get(p) or b"")) for p, c in after.items()}


def _line_end(content: bytes) -> bytes:
    return b"\r\n" if content.count(b"\r\n") == content.count(b"\n") > 0 else b"\n"


def paths_of(patches: Iterable[Patch]) -> list[str]:
    return sorted({path for patch in patches for path in patch.paths})


def plan(files: Files, patches: Iterable[Patch]) -> list[Step]:
    """The steps that apply `patches` to `files`, in order."""
    steps: list[Step] = []
    for patch in patches:
        steps.append((patch.message, patch.apply(files | net(steps))))
    return steps


def net(steps: Iterable[Step]) -> Files:
    """What `steps` leave in the files that they touch."""
    return {path: content for _, files in steps for path, content in files.items()}


def present(files: Files, patches: list[Patch]) -> list[str]:
    """The names of the patches that `files` hold already, line for line."""
    names = []
    for patch in reversed(patches):
        if before := patch.fits(files, "--reverse"):
            files = files | before
            names.append(patch.name)
    return names
