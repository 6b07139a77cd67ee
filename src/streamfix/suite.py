"""Runs regression tests against a tree, and tells a failed assertion from a test that broke."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal
from xml.etree import ElementTree

from . import DATA
from .files import Files, write_files

# Takes the tree and pytest's arguments, and returns pytest's output.
Runner = Callable[[Path, list[str]], str]
_ASSERTIONS = ("assert ", "AssertionError", "Failed: DID NOT RAISE")


@dataclass(frozen=True)
class Outcome:
    verdict: Literal["passed", "failed", "did not run"]
    detail: str = ""


@contextmanager
def mirror(source: Path, project: str, changes: Files) -> Iterator[Path]:
    """A tree of links to the package in `source`, which `changes` leave as it is."""
    with TemporaryDirectory(prefix="streamfix-") as folder:
        shutil.copytree(source / project, Path(folder, project), copy_function=os.symlink)
        write_files(Path(folder), changes)
        yield Path(folder)


def spawn(python: str, tree: Path, args: list[str]) -> str:
    path = os.pathsep.join(filter(None, [str(DATA), os.environ.get("PYTHONPATH")]))
    env = os.environ | {"STREAMFIX_TREE": str(tree), "PYTHONPATH": path, "COLUMNS": "160"}
    command = [python, "-m", "pytest", *args]
    done = subprocess.run(command, cwd=tree, env=env, capture_output=True, text=True)
    return done.stdout if done.stdout.strip() else done.stderr


def run_tests(
    runner: Runner, project: str, tree: Path, tests: list[str], root: Path = DATA
) -> tuple[dict[str, Outcome], str]:
    """The outcome of each test file under `root`, and pytest's output."""
    with TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        args = ["-q", "--tb=no", "-rfEs", "--color=no", "--continue-on-collection-errors"]
        args += ["-c", os.devnull, f"--rootdir={root}", f"--confcutdir={root}"]
        args += ["-p", "no:cacheprovider", "-p", f"{project}_tests", "--disable-warnings"]
        args += [f"--junitxml={report}", "-o", "junit_family=xunit1"]
        output = runner(tree, [*args, *(str(root / test) for test in tests)]).strip()
        cases = list(ElementTree.parse(report).iter("testcase")) if report.exists() else []
    return {test: _judge([c for c in cases if _is_in(c, test)], output) for test in tests}, output


def _is_in(case: ElementTree.Element, test: str) -> bool:
    module = test.removesuffix(".py").replace("/", ".")
    return f"{case.get('classname') or case.get('name')}.".startswith(f"{module}.")


def _judge(cases: list[ElementTree.Element], output: str) -> Outcome:
    if not cases:
        return Outcome("did not run", output.rpartition("\n")[2])
    cases = [c for c in cases if ": this release " not in c.findtext("skipped", "")] or cases
    problems = [p for case in cases for p in case if p.tag in ("failure", "error", "skipped")]
    for problem in problems:
        message = problem.get("message", "")
        if problem.tag != "failure" or not message.startswith(_ASSERTIONS):
            cause = (problem.text or "") if message == "collection failure" else message
            return Outcome("did not run", cause.strip().rpartition("\n")[2].removeprefix("E   "))
    if problems:
        return Outcome("failed", problems[0].get("message", "").partition("\n")[0])
    return Outcome("passed")
