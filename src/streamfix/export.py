"""Writes a checkout's commits back to patches/, and numbers the files."""

import re
from contextlib import suppress
from typing import Any

import tomlkit

from . import Error, sources
from .checkout import Checkout, Commit
from .files import Files, read_files, uninterrupted, write_files
from .git import scratch
from .patch import Patch
from .series import MANIFEST, Entry, Series


def export(tree: Checkout, release: str, base: str | None, pin: bool) -> None:
    series, (held, _) = tree.series, tree.held()
    if not (base := base or (held and f"{held[0].rev}^") or ""):
        raise Error(f"no commit of the series is in {tree.root}; apply it first, or give --base")
    base = tree.git("rev-parse", "--verify", "--end-of-options", f"{base}^{{commit}}")
    commits = _named(series, tree.commits(f"{base}..{tree.head()}"))
    absent = [n for n, e in series.entries.items() if n not in commits and not e.left_out(release)]

    stored, default = series.stored(), release if pin else series.default
    contents = before = {key: patch.file.read_bytes() for key, patch in stored.items()}
    for name, commit in commits.items():
        is_new = name not in series.entries
        is_same = not is_new and _is_same(commit, series.patch(name, release))
        if pin and (old := stored.get((name, series.default))) and _is_same(commit, old):
            contents = {k: v for k, v in contents.items() if k != (name, series.default)}
        if pin or not is_same:
            contents = contents | {(name, release): _format(series, name, commit)}
    if contents != before and release in series.pins:
        touched = {path for commit in commits.values() for path in commit.after}
        _check_is_pin(series, release, tree.read(touched, base))

    document: Any = tomlkit.parse((series.root / MANIFEST).read_text(encoding="utf-8"))
    table = document[series.project]
    _reorder(table, list(commits))
    if default != series.default:
        table["default"] = release
        sdist = series.source == "sdist" and sources.find_sdist(series, release)[1]
        table["pins"][release] = (sdist.link.hash_option or {})["sha256"][0] if sdist else base
        for entry in (entry for entry in table["patches"] if entry["name"] in absent):
            reasons = entry.setdefault("leave_out", tomlkit.inline_table())
            reasons[f">={release}"] = f"dropped when the pin moved to {release}"

    files: Files = {str(patch.file.relative_to(series.root)): None for patch in stored.values()}
    order = [e["name"] for e in table["patches"] if not Entry(**e.unwrap()).left_out(default)]
    for (name, made_on), content in contents.items():
        numbered = made_on == default and name in order
        stem = f"{order.index(name) + 1:04}-{name}" if numbered else f"{made_on}/{name}"
        files[f"patches/{series.project}/{stem}.patch"] = content
    files[MANIFEST] = tomlkit.dumps(document).encode()
    now = read_files(series.root, files)
    changes = {path: files[path] for path in sorted(files) if files[path] != now[path]}
    with uninterrupted():
        write_files(series.root, changes)
    lines = [f"{'wrote' if content else 'removed'} {path}" for path, content in changes.items()]
    lines += [f"{name} is not in this checkout; its file stays" for name in absent]
    lines += [f"{name} is new: complete its entry" for name in commits.keys() - series.entries]
    print("\n".join(lines + ["No patch has changed."] * (not changes)))


def _is_same(commit: Commit, patch: Patch) -> bool:
    """Whether the commit is `patch` and nothing more, wherever its hunks landed."""
    return commit.message.prose == patch.message.prose and patch.fits(commit.before) == commit.after


def _named(series: Series, commits: list[Commit]) -> dict[str, Commit]:
    """Commits by patch name: the trailer's, else that of the same subject, else a new one."""
    known = {patch.message.subject: patch.name for patch in series.stored().values()}
    named = {}
    for commit in commits:
        subject = commit.message.subject
        outside = [path for path in commit.after if not path.startswith(f"{series.project}/")]
        if outside or not commit.after:
            what = outside[0] if outside else "nothing"
            raise Error(f'"{subject}" changes {what}; a patch changes {series.project}/ alone')
        if re.match(r"(fixup|squash|amend)! ", subject):
            raise Error(f'"{subject}" is not squashed yet; run git rebase -i --autosquash')
        slug = "-".join(re.findall(r"\w+", re.sub(r"\[.*?\]", "", subject).lower())[:6])
        name = commit.name or known.get(subject, slug)
        if not re.fullmatch(r"[\w-]+", name) or name in named:
            raise Error(f'"{subject}" needs a name that sets it apart from the other patches')
        named[name] = commit
    return named


def _check_is_pin(series: Series, release: str, files: Files) -> None:
    """Upstream's main often names no release, or the last one; its patches would break the pin."""
    with suppress(sources.Unreachable):
        pinned = read_files(sources.fetch(series, release), files)
        if moved := sorted(path for path, text in _with_lf(files).items() if text != pinned[path]):
            advice = "Name its release with --release; a .dev version will do for a later commit."
            raise Error(f"under the series, {moved[0]} is not that of {release}. {advice}")


def _with_lf(files: Files) -> Files:
    return {path: text and text.replace(b"\r\n", b"\n") for path, text in files.items()}


def _format(series: Series, name: str, commit: Commit) -> bytes:
    """Replayed in a scratch repository, so that the bytes depend on the change alone."""
    message = commit.message.sealed(name, commit.diff)
    with scratch() as git:
        steps = [(message, _with_lf(files)) for files in (commit.before, commit.after)]
        rev = Checkout(series, git.root, git).commit(steps)
        options = ("--stdout", "--zero-commit", "--no-signature", "--no-renames", "--abbrev=12")
        return git.raw("format-patch", *options, "-1", rev)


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
