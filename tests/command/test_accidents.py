"""After a kill, a full disk or a race, the next run ends in a whole tree."""

import errno
import itertools
import multiprocessing
import os
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from streamfix import Error
from streamfix.apply import apply, revert
from streamfix.checkout import open_tree
from streamfix.series import Series

from .toy import git, is_patched, snapshot

CHANGES = {"os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.chmod", "os.chown"}
GIT_CHANGES = {"update-index", "read-tree", "update-ref"}
RUNS = {
    "all": lambda tree: apply(tree, "2.0", ([], [], [])),
    "part": lambda tree: apply(tree, "2.0", (["farewell"], [], [])),
    "none": revert,
}


@pytest.fixture
def run(project):
    return lambda name, root: RUNS[name](open_tree(Series.load("vllm", project), root))


def with_accident(accident, number, run, name, root):
    """Run in a child, where `accident` precedes one change of the tree. Gives the exit code."""
    count = itertools.count()

    def hook(event, args):
        writes = event in CHANGES or (event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR))
        runs_git = event == "subprocess.Popen" and GIT_CHANGES & set(args[1])
        if ((writes and str(args[0]).startswith(str(root))) or runs_git) and next(count) == number:
            accident(event)

    def child():
        sys.addaudithook(hook)
        try:
            run(name, root)
        except Error:
            os._exit(1)

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    return process.exitcode


def kill(event):
    os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.parametrize(("start", "goal"), [("none", "all"), ("all", "part"), ("all", "none")])
def test_a_kill_at_every_file_operation(run, tree, home, start, goal):
    whole = {}
    for name in ("all", "none", start):
        run(name, tree)
        whole[name] = snapshot(tree)
    for number in itertools.count():
        root = shutil.copytree(tree, home / f"killed {number}")
        if with_accident(kill, number, run, goal, root) == 0:
            break
        for name in ("all", "none"):
            again = shutil.copytree(root, home / f"{name} {number}")
            run(name, again)
            assert snapshot(again) == whole[name], (number, name)
            assert not (again / "vllm/.streamfix-drafts").exists()
            assert not (again / ".git").exists() or git(again, "status", "--porcelain") == ""
    assert number >= 4


def test_kill_after_kill(run, plain):
    before = snapshot(plain)
    for number, name in zip(range(4, 20), itertools.cycle(RUNS)):
        with_accident(kill, number, run, name, plain)
    run("none", plain)
    assert snapshot(plain) == before


@pytest.mark.parametrize(("start", "goal"), [("none", "all"), ("all", "none")])
def test_a_full_disk_at_every_write_changes_nothing(run, plain, start, goal):
    def full(event):
        if event in ("open", "os.rename"):
            raise OSError(errno.ENOSPC, "No space left on device")
        os._exit(2)

    failures = 0
    for number in itertools.count():
        run(start, plain)
        before = snapshot(plain)
        if (code := with_accident(full, number, run, goal, plain)) == 0:
            break
        assert code == 2 or snapshot(plain) == before, number
        failures += code == 1
    assert failures >= 6


def test_eight_runs_at_once(streamfix, tree):
    before = snapshot(tree)
    commands = [["apply"], ["revert"], ["apply", "--patch", "shout"], ["apply"]] * 2
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda command: streamfix(*command, tree), commands))
    streamfix("apply", tree)
    assert is_patched(tree)
    streamfix("revert", tree)
    assert snapshot(tree) == before
