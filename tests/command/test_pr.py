import shlex
import subprocess
import sys

import pytest

from .toy import SUBJECTS, commit, edit, git, snapshot, subjects, write


@pytest.fixture
def clone(checkout, home):
    """A shallow clone of a fork, behind upstream's main and with work under way."""
    git(home, "clone", "-q", "--bare", checkout, "me/vllm.git")
    git(home, "clone", "-q", "--depth=1", (home / "me/vllm.git").as_uri(), "my clone")
    write(checkout, {"tests/list.yml": "tests:\n  - unit/test_old.py\n  - other/test_x.py\n"})
    commit(checkout, "Newer")
    git(home / "my clone", "remote", "add", "upstream", checkout.as_uri())
    return write(home / "my clone", {"vllm/text.py": "work under way"})


def test_a_pull_request(streamfix, clone, home):
    before = snapshot(clone)
    output = streamfix("pr", clone, "shout")
    assert snapshot(clone) == before and git(clone, "branch", "--show-current") == "main"
    assert git(home / "me/vllm.git", "branch", "--format=%(refname:short)") == "main"

    push, create = map(shlex.split, output.splitlines()[-2:])
    assert push[-3:] == ["push", "origin", "streamfix/shout"]
    options = dict(zip(create[3::2], create[4::2], strict=True))
    assert (options["--title"], options["--head"]) == (SUBJECTS[2], "me:streamfix/shout")
    with open(options["--body-file"]) as file:
        body = file.read()
    expected = ["The cause.", "## What", "The fix.", "1 failed", "1 passed", "| 9x |", "AI assist"]
    assert sorted(expected, key=body.index) == expected

    git(clone, "checkout", "-qf", "streamfix/shout")
    assert subjects(clone, 3) == ["Newer", SUBJECTS[0], SUBJECTS[2]]
    assert "Signed-off-by" not in git(clone, "log")
    assert "unit/test_shout.py\n  - other" in (clone / "tests/list.yml").read_text()
    test = (clone / "tests/unit/test_shout.py").read_text()
    assert test.startswith("# A header") and "cpu_only" in test and "# What the toy" in test
    assert "json" not in test and "harness" not in test
    assert b"2 passed" in subprocess.check_output([sys.executable, "-m", "pytest"], cwd=clone)

    assert "exists already" in streamfix("pr", clone, "shout", code=1)


def test_a_duplicate_goes_on_only_when_told_to(streamfix, clone):
    assert "https://example.invalid/pull/2" in streamfix("pr", clone, "farewell", code=1)
    assert git(clone, "branch", "--list", "streamfix/*") == ""
    streamfix("pr", clone, "farewell", "--despite-duplicate")
    assert "pull/2" in (clone / ".git/streamfix-farewell.md").read_text()


def test_sign_off_is_the_users_own(streamfix, clone, home):
    streamfix("pr", clone, "greeting", "--signoff")
    message = git(clone, "log", "-1", "--format=%B", "streamfix/greeting")
    assert message.endswith("\n\nSigned-off-by: Test User <user@example.com>")
    (home / "gitconfig").write_text("")
    assert "user.name" in streamfix("pr", clone, "shout", "--signoff", code=1)


@pytest.mark.parametrize(
    ("new", "message"),
    [('"hello"', "already has patch"), ('"hel" + "lo"', "fixed upstream"), ('"hi"', "--resolve")],
)
def test_no_branch_when_main_has_moved(streamfix, clone, checkout, new, message):
    edit(checkout, '"helo"', new)
    commit(checkout, "Theirs")
    assert message in streamfix("pr", clone, "greeting", code=1)
    assert git(clone, "branch", "--list", "streamfix/*") == ""
