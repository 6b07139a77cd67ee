"""Prepares a pull request as a branch and a description. It pushes and posts nothing."""

import re
import shlex
import subprocess
import sys
from argparse import Namespace
from email.utils import formatdate
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from . import Error
from .checkout import Checkout
from .description import CREDIT, describe
from .files import Files, write_files
from .patch import Conflict, Message, Patch, paths_of, present
from .series import Series
from .suite import run_tests, spawn

_STATES = ("ready now", "waits on ours", "waits on someone else's PR", "not for main")


def queue(series: Series, release: str) -> list[tuple[str, str, str, str]]:
    """Name, kind, state and reason of each patch, those that can be opened now first."""
    rows = []
    for name, entry in series.entries.items():
        patches, left_out = series.select(release, [name])
        chain = [series.entries[patch.name] for patch in patches]
        theirs = ", ".join(f"{e.name}: {e.link}" for e in chain if e.has_pull_request)
        ours = ", ".join(e.name for e in chain[:-1])
        reasons = [entry.link, ours, theirs, left_out.get(name, "")]
        state = max(index for index, reason in enumerate(reasons) if reason or not index)
        rows.append((name, entry.kind, _STATES[state], reasons[state]))
    return sorted(rows, key=lambda row: _STATES.index(row[2]))


def test_files(series: Series, name: str) -> Files:
    """The patch's test and then its helper file, as upstream gets them: side by side."""
    entry, support = series.entries[name], series.root / f"{series.project}_tests/support"
    test, files = series.root / entry.test, Files()
    imports = re.findall(r"^from (?:\.\.support\.)?(\w+) import", test.read_text("utf-8"), re.M)
    for file in filter(Path.exists, [test, *(support / f"{each}.py" for each in imports)]):
        text = series.rules["header"].encode() + file.read_bytes()
        files[f"{entry.test_folder}/{file.name}"] = text.replace(b"\nfrom ..support.", b"\nfrom .")
    return files


def prepare(tree: Checkout, name: str, release: str, options: Namespace) -> None:
    series, branch = tree.series, options.branch or f"streamfix/{name}"
    patches, left_out = series.select(release, [name], fixed=options.skip)
    if name in left_out or name not in series.entries:
        raise Error(f"{name} is not a patch for {release}: {left_out.get(name, 'it is a group')}")
    if (entry := series.entries[name]).has_pull_request and not options.despite_duplicate:
        advice = "Read it first. If yours is materially different, add --despite-duplicate."
        raise Error(f"upstream already has a pull request for this fault: {entry.link}\n{advice}")
    if not (user := tree.identity()):
        raise Error("you will be the author, so set your git user.name and user.email")
    tree.git("check-ref-format", "--branch", branch)
    if tree.git.ask("rev-parse", "--verify", f"refs/heads/{branch}"):
        raise Error(f"branch {branch} exists already; delete it, or name another with --branch")

    has_remote = "upstream" in tree.git("remote").split()
    upstream = options.upstream or ("upstream" if has_remote else series.repository)
    print(f"Fetching main from {upstream}", file=sys.stderr)
    tree.git("fetch", "--no-tags", "--", upstream, "main")
    tip = tree.git("rev-parse", "FETCH_HEAD")
    if name in (merged := present(tree.read(paths_of(patches), tip), patches)):
        raise Error(f"upstream's main already has patch {name}")

    signoff = f"\n\nSigned-off-by: {user}" if options.signoff else ""
    for patch in (patches := [patch for patch in patches if patch.name not in merged]):
        if patch.name == name:
            before = _run(tree, tip, name, options.python, "failed")
        try:
            changes = patch.apply(tree.read(patch.paths, tip)) | _tests(tree, tip, patch.name)
        except Conflict as conflict:
            raise Error(f"{conflict}\nApply it to main with --resolve, and export it.") from None
        text = f"{patch.message.prose}\n\n{CREDIT}{signoff}"
        tip = tree.commit([(Message(user, formatdate(localtime=True), text), changes)], tip)
    after = _run(tree, tip, name, options.python, "passed")

    tree.git("branch", "--no-track", branch, tip)
    (template,) = tree.read([series.rules["template"]], tip).values()
    body = tree.git_dir / f"streamfix-{name}.md"
    body.write_bytes(describe(series, patches, template or b"", tip, before, after).encode())

    repository = "/".join(series.repository.removesuffix(".git").split("/")[-2:])
    owner = re.search(r"([^/:]+)/[^/]+/?$", tree.git.ask("remote", "get-url", options.fork) or "")
    push = ["git", "-C", str(tree.root), "push", options.fork, branch]
    head, title = f"{owner[1]}:{branch}" if owner else branch, patch.message.subject
    create = ["gh", "pr", "create", "--repo", repository, "--base", "main", "--head", head]
    create += ["--title", title, "--body-file", str(body)]
    print(f"Made branch {branch}. The description is in {body}.\n{series.rules['reminder']}")
    if not options.signoff:
        print("Upstream requires your DCO sign-off, and none was added (see --signoff).")
    print(f"When you are ready:\n  {shlex.join(push)}\n  {shlex.join(create)}")


def _tests(tree: Checkout, rev: str, name: str) -> Files:
    """The patch's test files, its update of upstream's tests, and its line in upstream's list."""
    series, files = tree.series, test_files(tree.series, name)
    if tree.read(files, rev)[test := next(iter(files))] is not None:
        raise Error(f"upstream's main already has a file named {test}")
    for update in map(Patch, series.root.glob(f"{series.project}_tests/upstream/{name}.diff")):
        files |= update.apply(tree.read(update.paths, rev))
    for path, text in tree.read(series.rules.get("test_lists", []), rev).items():
        item, lines = PurePosixPath(test).relative_to("tests"), (text or b"").decode().split("\n")
        if siblings := [i for i, line in enumerate(lines) if f"- {item.parent}/" in line]:
            lines.insert(siblings[-1] + 1, f"{lines[siblings[-1]].partition('-')[0]}- {item}")
            files[path] = "\n".join(lines).encode()
    return files


def _run(tree: Checkout, rev: str, name: str, python: str, expected: str) -> str:
    """The end of pytest's output for the patch's test, on the package as it is at `rev`."""
    project, test = tree.series.project, next(iter(files := test_files(tree.series, name)))
    print(f"Running {test}, expecting: {expected}", file=sys.stderr)
    with TemporaryDirectory(prefix="streamfix-") as folder:
        archive = tree.git.raw("archive", rev, project, GIT_LFS_SKIP_SMUDGE="1")
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        packages = tree.read([f"{p}/__init__.py" for p in PurePosixPath(test).parents[:-1]], rev)
        write_files(root := Path(folder), files, packages)
        outcomes, output = run_tests(partial(spawn, python), project, root, [test], root)
    if outcomes[test].verdict == "did not run":
        raise Error(f"{test} did not run: {outcomes[test].detail}\nSee --python.")
    if outcomes[test].verdict != expected:
        trouble = "is fixed upstream" if expected == "failed" else "does not pass its test on main"
        raise Error(f"{name} {trouble}:\n{output}")
    return re.sub(r"(?s).*?\n((FAILED [^\n]*\n){0,5})([^\n]*)$", r"\1\3", output, count=1)
