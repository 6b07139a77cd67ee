"""Prepares a pull request as a branch and a description. It pushes and posts nothing."""

import fnmatch
import io
import re
import shlex
import sys
import tarfile
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from packaging.version import Version

from . import DATA, Error
from .checkout import Checkout
from .patch import Conflict, Files, Patch, Step, net, paths_of, peel
from .portable import portable_test
from .series import HAS_PULL_REQUEST, Entry, Series
from .suite import Mirror, Runner, run_tests


@dataclass(frozen=True)
class Options:
    upstream: str | None
    fork: str
    branch: str | None
    release: str | None
    skip: list[str]
    signoff: bool
    despite_duplicate: bool


def prepare(series: Series, tree: Checkout, name: str, options: Options, runner: Runner) -> None:
    release = options.release or max(series.variants("*"), key=Version)
    branch = options.branch or f"streamfix/{name}"
    patches, left_out = series.select(release, [name], options.skip)
    if name in left_out:
        raise Error(f"patch {name} is left out on {release}: {left_out[name]}")
    duplicates = _duplicates(series, patches)
    if duplicates and not options.despite_duplicate:
        known = "".join(f"\n  {e.name} ({e.status}): {e.link}" for e in duplicates)
        raise Error(
            f"upstream already has a pull request for this fault:{known}\n"
            "Read it first. If yours is materially different, add --despite-duplicate."
        )
    if options.signoff and not tree.identity():
        raise Error("--signoff needs your git user.name and user.email")
    tree.git("check-ref-format", "--branch", branch)
    if tree.git.ask("rev-parse", "--verify", f"refs/heads/{branch}"):
        raise Error(f"branch {branch} exists already; delete it, or name another with --branch")

    has_remote = "upstream" in tree.git("remote").split()
    upstream = options.upstream or ("upstream" if has_remote else series.repository)
    print(f"Fetching main from {upstream}", file=sys.stderr)
    tree.git("fetch", "--no-tags", "--", upstream, "main")
    base = tree.git("rev-parse", "FETCH_HEAD")

    with TemporaryDirectory(prefix="streamfix-") as folder:
        main = Mirror(Path(folder))
        archive = tree.git.raw("archive", base, series.project, GIT_LFS_SKIP_SMUDGE="1")
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            tar.extractall(folder, filter="data")
        steps, before, after = _prove(series, tree, base, patches, main, runner)
    if options.signoff:
        trailer = f"\n\nSigned-off-by: {tree.identity()}"
        steps = [
            replace(s, message=replace(s.message, text=s.message.text + trailer)) for s in steps
        ]

    tree.git("branch", "--no-track", branch, commit := tree.commit(steps, base))
    body = tree.git_dir / f"streamfix-{name}.md"
    body.write_text(_describe(series, patches, commit, before, after), encoding="utf-8")
    _print_next_steps(series, tree, options, branch, patches[-1].message.subject, body)


def _duplicates(series: Series, patches: list[Patch]) -> list[Entry]:
    entries = (series.entries[patch.name] for patch in patches)
    return [entry for entry in entries if entry.status in HAS_PULL_REQUEST]


def _test_path(series: Series, patch: Patch) -> str:
    folders = series.rules.test_folders
    folder = next(folders[pattern] for pattern in folders if fnmatch.filter(patch.paths, pattern))
    return f"{folder}/{PurePosixPath(series.entries[patch.name].test).name}"


def _prove(
    series: Series, tree: Checkout, base: str, patches: list[Patch], main: Mirror, runner: Runner
) -> tuple[list[Step], str, str]:
    """A step for each patch that main lacks, and the last one's test output before and after."""
    tests = {patch: _test_path(series, patch) for patch in patches}
    files = tree.read(
        filter(None, [*paths_of(patches), *tests.values(), series.rules.test_list]), base
    )
    last = patches[-1]
    present = peel(files, patches)
    if last in present:
        raise Error(f"upstream's main already has patch {last.name}")

    def test(expected: str, trouble: str) -> str:
        print(f"Running {tests[last]}, expecting: {expected}", file=sys.stderr)
        outcomes, output = run_tests(runner, series.project, main.root, [tests[last]], main.root)
        outcome = outcomes[tests[last]]
        if outcome.verdict == "did not run":
            raise Error(f"{tests[last]} did not run: {outcome.detail}\nSee --python.")
        if outcome.verdict != expected:
            raise Error(f"{trouble}\n{output}")
        return output

    steps: list[Step] = []
    for patch in (patch for patch in patches if patch not in present):
        if files[tests[patch]] is not None:
            raise Error(f"upstream's main already has a file named {tests[patch]}")
        source = portable_test(series, DATA / series.entries[patch.name].test)
        added = {tests[patch]: source} | _listed(series, files | net(steps), tests[patch])
        if patch is last:
            main.replace(net(steps) | added)
            before = test("failed", f"{last.name} is fixed upstream: its test passes on main")
        try:
            steps.append(Step(patch.message, patch.apply(files | net(steps)) | added))
        except Conflict as conflict:
            raise Error(
                f"{conflict}\nOn upstream's main, apply it with --resolve and export it first."
            ) from None
    main.replace(net(steps))
    return steps, before, test("passed", f"the test of {last.name} fails on main even with it")


def _listed(series: Series, files: Files, test: str) -> Files:
    """Upstream's list of CPU tests, with `test` after the others of its folder."""
    if not (text := files.get(series.rules.test_list)):
        return {}
    item = PurePosixPath(test).relative_to("tests")
    lines = text.decode().splitlines(keepends=True)
    siblings = [i for i, line in enumerate(lines) if f"- {item.parent}/" in line]
    if siblings:
        indent = lines[siblings[-1]].partition("-")[0]
        lines.insert(siblings[-1] + 1, f"{indent}- {item}\n")
    return {series.rules.test_list: "".join(lines).encode()}


def _describe(series: Series, patches: list[Patch], commit: str, before: str, after: str) -> str:
    entry = series.entries[patches[-1].name]
    paragraphs = patches[-1].message.text.split("\n\n")[1:]
    links = [p for p in paragraphs if re.fullmatch(r"([\w -]+:? https://\S+\s*)+", p)]
    *why, fix = [p.replace("\n", " ") if p[0] != " " else p for p in paragraphs if p not in links]
    cause_heading, fix_heading, tests_heading = series.rules.headings
    parts = [cause_heading, *why, *links, fix_heading, fix]
    if needs := patches[:-1]:
        parts += ["It builds on:", "\n".join(f"- {patch.message.subject}" for patch in needs)]
    parts += [tests_heading, f"`pytest {_test_path(series, patches[-1])}`"]
    parts += [f"On {series.rules.tested_on}, without the fix:", f"```text\n{before}\n```"]
    parts += [f"With it, at {commit}:", f"```text\n{after}\n```"]
    if entry.benchmark:
        parts += ["Measured with the whole streamfix series:", _figures(entry.benchmark)]
    if entry.breaks:
        parts += ["These tests pin the old behaviour and need an update:"]
        parts += ["\n".join(f"- `{test}`" for test in entry.breaks)]
    for known in _duplicates(series, patches):
        parts.append(f"{known.link} addresses the same fault. This one differs in: (fill in)")
    parts.append("This change was written with AI assistance.")
    return "\n\n".join(filter(None, parts)) + "\n"


def _figures(heading: str) -> str:
    page = (DATA / "docs" / "benchmarks.md").read_text(encoding="utf-8")
    return page.split(f"\n## {heading}\n")[1].split("\n## ")[0].strip()


def _print_next_steps(
    series: Series, tree: Checkout, options: Options, branch: str, title: str, body: Path
) -> None:
    repository = "/".join(series.repository.removesuffix(".git").split("/")[-2:])
    owner = re.search(r"([^/:]+)/[^/]+/?$", tree.git.ask("remote", "get-url", options.fork) or "")
    head = f"{owner[1]}:{branch}" if owner else branch
    push = ["git", "-C", str(tree.root), "push", options.fork, branch]
    create = ["gh", "pr", "create", "--repo", repository, "--base", "main", "--head", head]
    create += ["--title", title, "--body-file", str(body)]
    print(f"Made branch {branch}. The description is in {body}.\n{series.rules.reminder}")
    if not options.signoff:
        print("Upstream requires your DCO sign-off, and none was added (see --signoff).")
    print(f"When you are ready:\n  {shlex.join(push)}\n  {shlex.join(create)}")
