"""A git checkout, whose commits are its record. They are built aside, and HEAD then moves."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from email.utils import formatdate
from pathlib import Path

from . import Error
from .files import UNTOUCHED, Files, forget_bytecode, undo, uninterrupted
from .git import Git, GitError
from .patch import Message, Patch, Step, net, paths_of, plan
from .record import Record
from .series import Series
from .tree import Tree

_UNFINISHED = "rebase-merge rebase-apply MERGE_HEAD CHERRY_PICK_HEAD REVERT_HEAD sequencer"
_LOG = ("log", "-z", "--first-parent", "--no-show-signature", "--encoding=UTF-8", "--reverse")


@dataclass(frozen=True)
class Commit:
    rev: str
    message: Message
    before: Files
    after: Files
    diff: str
    # The patch that its trailer names, and its own digest: the trailer's, unless it was amended.
    name: str
    digest: str

    def undo(self, files: Files) -> Files:
        return {p: undo(p, files[p], self.before[p], self.after[p]) for p in self.after}


class Checkout(Tree):
    def __init__(self, series: Series, root: Path, git: Git | None = None) -> None:
        super().__init__(series, root)
        if not (root / ".git").exists():
            raise Error(f"{root} is not the top of a git checkout")
        self.git = git or Git(root)
        self.git_dir = Path(self.git("rev-parse", "--absolute-git-dir"))
        self._move = self.git_dir / "streamfix-move"

    def _version(self) -> str:
        """A version file that git does not track is left from some build; tags know better."""
        describe = ("describe", "--tags", "--abbrev=0", "--match=v[0-9]*")
        tracked = self.git("ls-files", self.series.version_file)
        return (not tracked and self.git.ask(*describe)) or super()._version()

    def head(self) -> str:
        if any((self.git_dir / marker).exists() for marker in _UNFINISHED.split()):
            raise Error(f"finish or abort the git operation that is under way in {self.root}")
        if not (head := self.git.ask("rev-parse", "--verify", "HEAD")):
            raise Error(f"{self.root} has no commit yet")
        return head

    def identity(self) -> str | None:
        """The user's configured `Name <email>`; never one that git guesses from the host."""
        ident = self.git.ask("-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT")
        return ident and ident.rsplit(" ", 2)[0]

    def _modes(self, rev: str, paths: Collection[str]) -> dict[str, str]:
        rows = self.git.records("ls-tree", "-z", rev, "--", *paths) if rev and paths else []
        return {row.partition("\t")[2]: row[:6] for row in rows}

    def read(self, paths: Iterable[str], rev: str) -> Files:
        files: Files = dict.fromkeys(paths)
        return files | {p: self.git.raw("show", f"{rev}:{p}") for p in self._modes(rev, files)}

    def commits(self, *which: str) -> list[Commit]:
        commits = []
        for row in self.git.records(*_LOG, "--format=%H%n%an <%ae>%n%aD%n%s%n%n%b", *which, "--"):
            rev, author, date, text = row.split("\n", 3)
            compare = ("diff-tree", "-r", "--no-commit-id", rev)
            paths, diff = self.git.records(*compare, "-z", "--name-only"), self.git(*compare, "-p")
            message = Message(author, date, text.strip())
            before, after = self.read(paths, f"{rev}^"), self.read(paths, rev)
            digest = message.sealed("any", diff).trailer[1]
            commits.append(Commit(rev, message, before, after, diff, message.trailer[0], digest))
        return commits

    def held(self) -> tuple[list[Commit], Files]:
        """The commits of patches still in force, oldest first, and the files under them."""
        ours = self.commits("--grep=^Streamfix-Patch: ", self.head())
        since = self.git.records(*_LOG, "--format=%s", f"{ours[0].rev}^..", "--") if ours else []
        files, held = self.read({p for c in ours for p in c.after}, "HEAD"), dict[str, Commit]()
        for commit in reversed(ours):
            subject, under = commit.message.subject, commit.before
            last = [each for each in since if each in (subject, f'Revert "{subject}"')][-1]
            if last == subject and commit.name and commit.name not in held:
                with suppress(Error):
                    under = commit.undo(files)
                if files != (files := files | under):
                    held[commit.name] = commit
        return [*reversed(held.values())], files

    def record(self) -> Record:
        return Record(patches={commit.name: commit.digest for commit in self.held()[0]})

    def unpatched(self, paths: Iterable[str], strict: bool = True) -> Files:
        return self.read(paths, self.head()) | self.held()[1]

    def change_to(self, patches: list[Patch]) -> None:
        tip, rest = self.without(patches)
        self.move_to(self.commit(plan(self.read(paths_of(rest), tip), rest), tip))

    def without(self, patches: list[Patch]) -> tuple[str, list[Patch]]:
        """A commit that holds no more than the first of `patches`, and those that it lacks."""
        held, tip = self.held()[0], self.head()
        while held and patches and held[0].name == patches[0].name:
            if patches[0].digest != held[0].digest == held[0].message.trailer[1]:
                break  # an older version; an amended one stays
            held, patches = held[1:], patches[1:]
        for commit in reversed(held):
            stored = (p.digest for p in self.series.stored().values() if p.name == commit.name)
            if commit.digest != commit.message.trailer[1] and commit.digest not in stored:
                what = f"commit {commit.rev[:12]} is your own version of patch {commit.name}"
                raise Error(f"{what}, and would be lost. Export or drop it first. {UNTOUCHED}")
            if commit.rev == tip:
                tip = self.git("rev-parse", f"{tip}^")
            else:
                text, who = f'Revert "{commit.message.subject}"', commit.message.author
                files = commit.undo(self.read(commit.after, tip))
                tip = self.commit([(Message(who, formatdate(), text), files)], tip)
        return tip, patches

    def commit(self, steps: list[Step], parent: str = "") -> str:
        """Make one commit a step on top of `parent`, moving no ref, and return the last."""
        modes, user, ref = self._modes(parent, net(steps)), self.identity(), "refs/streamfix/draft"
        script = [f"reset {ref}\n".encode() + (f"from {parent}\n".encode() if parent else b"")]
        for message, files in steps:
            head = f"commit {ref}\nmark :1\nauthor {message.author} {message.date}\n"
            head += f"committer {user or message.author} {formatdate(localtime=True)}\n"
            script += [head.encode(), _data(f"{message.text}\n".encode())]
            for path, content in files.items():
                change = f"M {modes.get(path, '100644')} inline {path}\n".encode()
                script += [f"D {path}\n".encode()] if content is None else [change, _data(content)]
        script.append(f"\nget-mark :1\nreset {ref}\n".encode())
        options = ("fast-import", "--quiet", "--date-format=rfc2822")
        return self.git(*options, stdin=b"".join(script)) if steps else parent

    def move_to(self, commit: str) -> None:
        """Move HEAD and the files to `commit`, keeping staged and unstaged work on other files."""
        paths = self.git.records("diff-tree", "-r", "-z", "--name-only", self.head(), commit)
        self.check_writable(paths)
        for path in paths:
            forget_bytecode(self.root / path)
        with uninterrupted():
            self._move.write_text(f"{self.head()} {commit}")
            self._recover()

    def _recover(self) -> None:
        """Carry out the move that is written down. Doing it again does no harm."""
        head, _, commit = (self._move.read_text() if self._move.exists() else "").partition(" ")
        try:
            if commit and head == self.head():
                self.git.ask("update-index", "-q", "--refresh")
                self.git("read-tree", "-m", "-u", head, commit)
                self.git("update-ref", "-m", "streamfix", "HEAD", commit, head)
        except GitError:
            self.git.ask("read-tree", "-m", "-u", commit, head)
            raise
        finally:
            self._move.unlink(missing_ok=True)

    def _obstacle(self, path: str) -> str | None:
        changes = ("status", "--porcelain", "--ignored", "--untracked-files=all", "--", path)
        if self.git(*changes, GIT_OPTIONAL_LOCKS="0"):
            return "has local edits (commit or stash them)"
        return super()._obstacle(path)


def _data(content: bytes) -> bytes:
    return b"data %d\n%b\n" % (len(content), content)


def open_tree(series: Series, path: Path) -> Tree:
    """The tree at `path`, which is the package's folder or the one that holds it."""
    if not path.is_dir():
        raise Error(f"{path} is not a folder")
    path = path.absolute() if path.name == series.project else path.resolve()
    is_package = path.name == series.project and (path / "__init__.py").exists()
    root = (path.parent if is_package else path).resolve()
    if not (root / series.project).is_dir():
        raise Error(f"{root} has no {series.project}/ package. Is this the right project?")
    return (Checkout if (root / ".git").exists() else Tree)(series, root)
