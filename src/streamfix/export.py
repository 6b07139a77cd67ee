"""Writes a checkout's commits back to patches/."""

import re
from contextlib import suppress
from dataclasses import replace
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any

import tomlkit

from . import Error, sources
from .checkout import Checkout, Commit
from .git import scratch
from .patch import Files, Patch, Step, read_files
from .series import Series
from .tree import Tree, uninterrupted


def export(series: Series, tree: Checkout, release: str, base: str | None, pin: bool) -> None:
    stored = [series.patch(name, release) for name in series.entries]
    if not (base := base or tree.base_of(stored)):
        raise Error(f"no commit of the series is in {tree.root}; apply it first, or give --base")
    base = tree.git("rev-parse", "--verify", "--end-of-options", f"{base}^{{commit}}")
    commits = _named(series, tree.commits_since(base), stored)
    absent = [n for n, e in series.entries.items() if n not in commits and not e.left_out(release)]

    target = replace(series, default=release) if pin else series
    files: dict[Path, bytes | None] = {}
    for name, commit in commits.items():
        if name not in series.entries:
            files[target.file(name, target.default)] = _format(commit)
        elif pin:
            files |= _repin(series, target, name, commit)
        elif not commit.is_same_as(series.patch(name, release)):
            files[series.file(name, release)] = _format(commit)

    if files and release in series.pins:
        touched = {path for commit in commits.values() for path in commit.after}
        _check_is_pin(series, release, tree.read(touched, base))

    manifest = series.folder.parent / "series.toml"
    document: Any = tomlkit.parse(manifest.read_text(encoding="utf-8"))
    table = document[series.project]
    _reorder(table, list(commits))
    if pin and release != series.default:
        table["default"] = release
        table["pins"][release] = series.pins.get(release) or _digest(series, release, base)
        for entry in table["patches"]:
            if entry["name"] in absent:
                reasons = entry.setdefault("leave_out", tomlkit.inline_table())
                reasons[f">={release}"] = f"dropped when the pin moved to {release}"
    files[manifest] = tomlkit.dumps(document).encode()

    project = Tree(manifest.parents[1])
    wanted = {str(file.relative_to(project.root)): content for file, content in files.items()}
    now = project.read(wanted)
    changes = {path: content for path, content in wanted.items() if content != now[path]}
    with uninterrupted():
        project.replace(changes)
    for path, content in changes.items():
        print(f"{'wrote' if content else 'removed'} {path}")
    for name in absent:
        print(f"{name} is not in this checkout; its file stays")
    for name in commits.keys() - series.entries.keys():
        print(f"{name} is new: give it a test and a status in patches/series.toml")
    if not changes:
        print("No patch has changed.")


def _named(series: Series, commits: list[Commit], stored: list[Patch]) -> dict[str, Commit]:
    """Commits by patch name. Rewording a subject keeps the name, as it keeps the author date."""
    subjects = [commit.message.subject for commit in commits]
    by_subject = {patch.message.subject: patch.name for patch in stored}
    orphans = [patch for patch in stored if patch.message.subject not in subjects]
    named = {}
    for commit, subject in zip(commits, subjects, strict=True):
        outside = [path for path in commit.after if not path.startswith(f"{series.project}/")]
        if outside or not commit.after:
            what = outside[0] if outside else "nothing"
            raise Error(f'"{subject}" changes {what}; a patch changes {series.project}/ alone')
        if re.match(r"(fixup|squash|amend)! ", subject):
            raise Error(f'"{subject}" is not squashed yet; run git rebase -i --autosquash')
        date = parsedate_to_datetime(commit.message.date)
        reworded = [p.name for p in orphans if parsedate_to_datetime(p.message.date) == date]
        slug = "-".join(re.findall(r"\w+", re.sub(r"\[.*?\]", "", subject).lower())[:6])
        name = by_subject.get(subject) or (reworded[0] if len(reworded) == 1 else slug)
        if not name or name in named:
            raise Error(f'"{subject}" needs a subject that sets it apart from the other patches')
        named[name] = commit
    return named


def _check_is_pin(series: Series, release: str, files: Files) -> None:
    """Upstream's main often names no release, or the last one; its patches would break the pin."""
    with suppress(sources.Unreachable):
        pinned = read_files(sources.fetch(series, release), files)
        if moved := sorted(path for path, text in _with_lf(files).items() if text != pinned[path]):
            raise Error(
                f"under the series, {moved[0]} is not that of {release}. Say what the checkout "
                "is with --release; a .dev version will do for a commit between releases."
            )


def _with_lf(files: Files) -> Files:
    return {path: text and text.replace(b"\r\n", b"\n") for path, text in files.items()}


def _format(commit: Commit) -> bytes:
    """Replayed in a scratch repository, so that the bytes depend on the change alone."""
    with scratch() as git:
        steps = [Step(commit.message, _with_lf(files)) for files in (commit.before, commit.after)]
        rev = Checkout(git.root, git).commit(steps)
        options = ("--stdout", "--zero-commit", "--no-signature", "--no-renames", "--abbrev=12")
        return git.raw("format-patch", *options, "-1", rev)


def _repin(old: Series, new: Series, name: str, commit: Commit) -> dict[Path, bytes | None]:
    """Make `commit` the main file. If the old one differs, it goes on serving the old pin."""
    files: dict[Path, bytes | None] = {}
    if new.default != old.default:
        files[old.file(name, new.default)] = None
        previous = old.patch(name, old.default)
        if not commit.is_same_as(previous):
            files[new.file(name, old.default)] = previous.file.read_bytes()
    return files | {new.file(name, new.default): _format(commit)}


def _reorder(table: Any, names: list[str]) -> None:
    """Give the entries the order of the commits. Entries without a commit keep their places."""
    entries = table.setdefault("patches", tomlkit.aot())
    for name in names:
        if all(entry["name"] != name for entry in entries):
            entries.append(tomlkit.item({"name": name}).add(tomlkit.nl()))
    by_name = {entry["name"]: entry for entry in entries}
    places = [place for place, name in enumerate(by_name) if name in names]
    for place, name in zip(places, names, strict=True):
        entries[place] = by_name[name]


def _digest(series: Series, release: str, base: str) -> str:
    if series.source == "git":
        return base
    link = sources.find_sdist(series, release)[1].link
    if not (hashes := (link.hash_option or {}).get("sha256")):
        raise Error(f"the package index gives no sha256 for {link.filename}")
    return hashes[0]
