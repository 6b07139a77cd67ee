"""A git checkout. Commits are built aside, and the branch then moves to them in one step."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from . import Error
from .git import Git, GitError
from .patch import Files, Message, Patch, Step
from .series import Series
from .tree import Tree, uninterrupted

_UNFINISHED = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase or am",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick or revert",
}
# How far down from HEAD the commits of the series are looked for.
_DEPTH = 500
_LOG = ("log", "-z", "--first-parent", "--no-show-signature", "--encoding=UTF-8")


@dataclass(frozen=True)
class Commit:
    message: Message
    before: Files
    after: Files

    def is_same_as(self, patch: Patch) -> bool:
        """Whether this commit is `patch` and nothing more, wherever its hunks landed."""
        same_words = self.message.text == patch.message.text
        return same_words and patch.fits(self.before) and patch.apply(self.before) == self.after


class Checkout(Tree):
    def __init__(self, root: Path, git: Git | None = None) -> None:
        super().__init__(root)
        if not (root / ".git").exists():
            raise Error(f"{root} is not the top of a git checkout")
        self.git = git or Git(root)
        self.git_dir = Path(self.git("rev-parse", "--absolute-git-dir"))

    def _version(self, series: Series) -> str:
        """A version file that git does not track is left from some build; tags know better."""
        if not self.git("ls-files", series.version_file) and (
            tag := self.git.ask("describe", "--tags", "--abbrev=0", "--match=v[0-9]*")
        ):
            return tag
        return super()._version(series)

    def head(self) -> str:
        for marker, operation in _UNFINISHED.items():
            if (self.git_dir / marker).exists():
                raise Error(f"a git {operation} is under way in {self.root}; finish or abort it")
        if not (head := self.git.ask("rev-parse", "--verify", "HEAD")):
            raise Error(f"{self.root} has no commit yet")
        return head

    def _listing(self, rev: str, paths: Collection[str]) -> dict[str, list[str]]:
        """Mode, type and object id by path."""
        rows = self.git.records("ls-tree", "-z", rev, "--", *paths)
        return {path: fields.split() for fields, path in (row.split("\t", 1) for row in rows)}

    def read(self, paths: Iterable[str], rev: str = "") -> Files:
        files: Files = dict.fromkeys(paths)
        for path, (_, _, blob) in self._listing(rev or self.head(), files).items():
            if path in files:
                files[path] = self.git.raw("cat-file", "blob", blob)
        return files

    def obstacle(self, path: str) -> str | None:
        changes = ("status", "--porcelain", "--ignored", "--untracked-files=all", "--", path)
        if self.git(*changes, GIT_OPTIONAL_LOCKS="0"):
            return "has local edits (commit or stash them)"
        return super().obstacle(path)

    def write(self, steps: list[Step]) -> None:
        if steps:
            self.move_to(self.commit(steps, self.head()))

    def identity(self) -> str | None:
        """The user's configured `Name <email>`; never one that git guesses from the host."""
        ident = self.git.ask("-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT")
        return ident and ident.rsplit(" ", 2)[0]

    def commit(self, steps: list[Step], parent: str = "") -> str:
        """Make one commit a step on top of `parent`, moving no ref, and return the last."""
        roles = ["AUTHOR"] if self.identity() else ["AUTHOR", "COMMITTER"]
        with TemporaryDirectory() as folder:
            index = {"GIT_INDEX_FILE": f"{folder}/index"}
            self.git("read-tree", "--no-sparse-checkout", parent or "--empty", stdin=b"", **index)
            for step in steps:
                listing = self._listing(parent, step.files) if parent else {}
                rows = ""
                for path, content in step.files.items():
                    mode = "0" if content is None else listing.get(path, ["100644"])[0]
                    blob = self.git("hash-object", "-w", "--stdin", stdin=content or b"")
                    rows += f"{mode} {blob}\t{path}\0"
                self.git("update-index", "-z", "--index-info", stdin=rows.encode(), **index)
                tree = self.git("write-tree", "--missing-ok", stdin=b"", **index)
                who = {"GIT_AUTHOR_DATE": step.message.date}
                for role in roles:
                    who[f"GIT_{role}_NAME"] = step.message.author
                    who[f"GIT_{role}_EMAIL"] = step.message.email
                parents = ["-p", parent] if parent else []
                text = f"{step.message.text}\n".encode()
                parent = self.git("commit-tree", tree, *parents, stdin=text, **who)
        return parent

    def move_to(self, commit: str) -> None:
        """Move HEAD and the files to `commit`, keeping staged and unstaged work on other files."""
        head = self.head()
        with uninterrupted():
            self.git.ask("update-index", "-q", "--refresh")
            self.git("read-tree", "-m", "-u", head, commit)
            try:
                self.git("update-ref", "-m", "streamfix", "HEAD", commit, head)
            except GitError:
                self.git("read-tree", "-m", "-u", commit, head)
                raise

    def base_of(self, patches: list[Patch]) -> str | None:
        """The commit under the latest application of `patches`, found by their subjects."""
        known = {patch.message.subject for patch in patches}
        reverts = {f'Revert "{subject}"' for subject in known}
        base, seen = None, set()
        for row in self.git.records(*_LOG, f"-{_DEPTH}", "--format=%P%n%s", self.head(), "--"):
            parents, _, subject = row.partition("\n")
            if subject in seen or subject in reverts or not parents:
                break
            if subject in known:
                base = parents.split()[0]
                seen.add(subject)
        return base

    def subjects_since(self, base: str) -> list[str]:
        return self.git.records(*_LOG, "--format=%s", f"{base}..HEAD", "--")

    def commits_since(self, base: str) -> list[Commit]:
        commits = []
        layout = "--format=%H%n%an%n%ae%n%aD%n%s%n%n%b"
        for row in self.git.records(*_LOG, "--reverse", layout, f"{base}..{self.head()}", "--"):
            rev, author, email, date, text = row.split("\n", 4)
            paths = self.git.records("diff-tree", "-r", "-z", "--name-only", f"{rev}^", rev)
            message = Message(author, email, date, text.strip())
            commits.append(Commit(message, self.read(paths, f"{rev}^"), self.read(paths, rev)))
        return commits


def open_tree(root: Path) -> Tree:
    return Checkout(root) if (root / ".git").exists() else Tree(root)
