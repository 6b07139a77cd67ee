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
    form = (
        "## Why\n\n<!-- Say why. -->\n\n## Tests\n\n- [ ] AI assistance was used\n- [ ] I read it\n"
    )
    write(checkout, {".github/template.md": form, "tests/old.py": "helo\n"})
    commit(checkout, "Newer")
    git(home / "my clone", "remote", "add", "upstream", checkout.as_uri())
    return write(home / "my clone", {"vllm/text.py": "work under way"})


def test_a_pull_request(streamfix, project, clone, home):
    diff = "diff --git a/{0} b/{0}\n--- a/{0}\n+++ b/{0}\n@@ -1 +1 @@\n-helo\n+hello\n"
    write(project, {"vllm_tests/upstream/greeting.diff": diff.format("tests/old.py")})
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
    expected = ["## Why", "The cause.", "The fix.", SUBJECTS[0], "whisper", "## Tests", "1 failed"]
    expected += ["1 passed", "| shout | token | 9.0 | 1.0 |", "streamfix series", "[x] AI", "[ ] I"]
    assert sorted(expected, key=body.index) == expected
    assert "| greeting |" not in body and "Say why" not in body

    git(clone, "checkout", "-qf", "streamfix/shout")
    assert subjects(clone, 3) == ["Newer", SUBJECTS[0], SUBJECTS[2]]
    log = git(clone, "log", "-2", "--format=fuller")
    assert log.count("Test User <user@example.com>") == 4 and log.count("AI assistance") == 2
    assert not any(word in log + body for word in ("Signed-off-by", "toy@", "Streamfix-Patch"))
    assert (clone / "tests/old.py").read_text() == "hello\n"
    assert "unit/test_shout.py\n  - other" in (clone / "tests/list.yml").read_text()
    helper = (project / "vllm_tests/support/harness.py").read_text()
    assert (clone / "tests/unit/harness.py").read_text() == f"# A header\n{helper}"
    assert b"2 passed" in subprocess.check_output([sys.executable, "-m", "pytest"], cwd=clone)

    assert "exists already" in streamfix("pr", clone, "shout", code=1)


def test_a_duplicate_goes_on_only_when_told_to(streamfix, clone):
    assert "https://example.invalid/pull/2" in streamfix("pr", clone, "farewell", code=1)
    assert git(clone, "branch", "--list", "streamfix/*") == ""
    streamfix("pr", clone, "farewell", "--despite-duplicate")
    assert "pull/2" in (clone / ".git/streamfix-farewell.md").read_text()


def test_a_prerequisites_pull_request_is_no_duplicate(streamfix, project, clone):
    edit(project, '["greeting"]', '["greeting", "farewell"]', "patches/series.toml")
    streamfix("pr", clone, "shout")
    body = (clone / ".git/streamfix-shout.md").read_text()
    assert "pull/2, once that is merged" in body and "same fault" not in body


def test_the_queue(streamfix):
    rows = [[cell.strip() for cell in row.split("|")[1:-1]] for row in streamfix("pr").splitlines()]
    assert rows[2:] == [
        ["greeting", "fix", "ready now", ""],
        ["shout", "speed", "waits on ours", "greeting"],
        [
            "farewell",
            "fix",
            "waits on someone else's PR",
            "farewell: https://example.invalid/pull/2",
        ],
    ]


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
