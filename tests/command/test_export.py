import tomllib

import pytest

from .toy import NAMES, SUBJECTS, TEXT, commit, edit, git, is_patched, snapshot, subjects, write

HOSTILE = """
[format]
subjectPrefix = X
signature = mine
signOff = true
numbered = true
pretty = oneline
[diff]
context = 9
noprefix = true
algorithm = patience
[core]
abbrev = 20
[apply]
whitespace = error
ignoreWhitespace = change
[i18n]
commitEncoding = ISO-8859-1
logOutputEncoding = ISO-8859-1
[commit]
gpgSign = true
[color]
ui = always
[log]
date = relative
showSignature = true
"""


def manifest(project):
    return tomllib.loads((project / "patches/series.toml").read_text())["vllm"]


def move_upstream(checkout, old, new, version="3.0"):
    edit(checkout, old, new)
    edit(checkout, "2.0", version, "vllm/_version.py")
    commit(checkout, "Move on")


@pytest.fixture
def pinned(home, plain):
    """The pinned source is in the cache."""
    (home / "cache").mkdir()
    plain.rename(home / "cache/vllm-2.0")


@pytest.mark.parametrize("options", [[], ["--pin"]], ids=["as-is", "rewritten"])
def test_apply_then_export_changes_no_byte(streamfix, project, checkout, home, options):
    with open(home / "gitconfig", "a") as config:
        config.write(HOSTILE)
    before = snapshot(project / "patches")
    streamfix("apply", checkout)
    streamfix("export", checkout, *options)
    assert snapshot(project / "patches") == before


def test_moved_lines_and_a_part_of_the_series_change_no_byte(streamfix, project, checkout):
    move_upstream(checkout, "# line 4\n", "# line 4\n# more\n")
    before = snapshot(project / "patches")
    streamfix("apply", checkout, "--patch", "farewell")
    assert "greeting is not in this checkout" in streamfix("export", checkout)
    assert snapshot(project / "patches") == before


def test_an_edited_and_reworded_commit_keeps_its_name(streamfix, checkout, plain):
    streamfix("apply", checkout)
    write(checkout, {"vllm/loud.py": "loud = str.swapcase\n"})
    body = git(checkout, "log", "-1", "--format=%b")
    commit(checkout, f"[None][perf] Other words\n\n{body}", "--amend")
    assert streamfix("export", checkout) == "wrote patches/vllm/0003-shout.patch\n"
    streamfix("apply", plain)
    assert "swapcase" in (plain / "vllm/loud.py").read_text()
    streamfix("revert", checkout)
    assert subjects(checkout) == ["Start"]


def test_new_and_reordered_commits_reach_the_manifest(streamfix, project, checkout):
    files = sorted(project.glob("patches/vllm/*.patch"))
    git(checkout, "am", "--keep-non-patch", files[1])
    write(checkout, {"vllm/new.py": "new = 1\n"})
    commit(checkout, "[Perf] Add a new idea")
    git(checkout, "am", "--keep-non-patch", files[0], files[2])
    assert "add-a-new-idea is new" in streamfix("export", checkout)
    entries = manifest(project)["patches"]
    assert [e["name"] for e in entries] == ["farewell", "add-a-new-idea", "greeting", "shout"]
    stems = [file.stem for file in sorted(project.glob("patches/vllm/*"))]
    assert stems == ["0001-farewell", "0002-add-a-new-idea", "0003-greeting", "0004-shout"]
    assert entries[0]["status"] == "open-pr"
    assert (project / "patches/series.toml").read_text().startswith("# A comment")


def test_a_commit_outside_the_package_is_refused(streamfix, project, checkout):
    streamfix("apply", checkout)
    write(checkout, {"README": "mine"})
    commit(checkout, "Mine")
    before = snapshot(project / "patches")
    assert '"Mine" changes README' in streamfix("export", checkout, code=1)
    assert snapshot(project / "patches") == before


def test_export_needs_the_series_in_a_checkout(streamfix, checkout, plain):
    assert "apply it first" in streamfix("export", checkout, code=1)
    assert "not the top of a git checkout" in streamfix("export", plain, code=1)


def test_a_resolved_conflict_becomes_a_variant(streamfix, project, checkout, pinned):
    move_upstream(checkout, '"by"', '"by"  # short')
    message = streamfix("apply", checkout, "--resolve", code=1)
    assert f"conflict in {TEXT}" in message and "cherry-pick --continue" in message
    assert "is under way" in streamfix("export", checkout, code=1)
    git(checkout, "checkout", "-q", "--ours", TEXT)
    edit(checkout, '"by"', '"bye"')
    git(checkout, "add", TEXT)
    git(checkout, "cherry-pick", "--continue", GIT_EDITOR="true")
    assert is_patched(checkout) and subjects(checkout, 3) == SUBJECTS
    assert streamfix("apply", checkout).count("already applied") == 3
    assert streamfix("export", checkout) == "wrote patches/vllm/3.0/farewell.patch\n"
    streamfix("revert", checkout)
    streamfix("apply", checkout)
    assert '"bye"  # short' in (checkout / TEXT).read_text()


def test_a_checkout_that_only_claims_to_be_the_pin_is_refused(streamfix, project, checkout, pinned):
    move_upstream(checkout, "# line 1\n", "# line 1, reworded\n", version="2.0")
    streamfix("apply", checkout, "--resolve")
    before = snapshot(project / "patches")
    assert "--release" in streamfix("export", checkout, code=1)
    assert snapshot(project / "patches") == before
    assert "2.1.dev0/greeting" in streamfix("export", checkout, "--release", "2.1.dev0")


def test_an_aborted_resolve_loses_nothing(streamfix, checkout, pinned):
    move_upstream(checkout, '"by"', '"ciao"')
    write(checkout, {"README": "mine"})
    before = snapshot(checkout)
    streamfix("apply", checkout, "--resolve", code=1)
    git(checkout, "cherry-pick", "--abort")
    assert snapshot(checkout) == before and subjects(checkout) == ["Start", "Move on"]


def test_moving_the_pin_keeps_the_old_one_working(streamfix, project, checkout, pinned, home):
    edit(project, '"sdist"', '"git"', "patches/series.toml")
    move_upstream(checkout, "# line 1\n", "# line 1, reworded\n")
    base = git(checkout, "rev-parse", "HEAD")
    streamfix("apply", checkout, "--resolve", "--skip", "farewell")
    streamfix("export", checkout, "--pin")
    table = manifest(project)
    assert (table["default"], table["pins"]) == ("3.0", {"2.0": "0000", "3.0": base})
    assert [entry["name"] for entry in table["patches"]] == NAMES
    assert "reworded" in (project / "patches/vllm/0001-greeting.patch").read_text()
    assert (project / "patches/vllm/2.0/farewell.patch").exists()
    assert (project / "patches/vllm/0002-shout.patch").exists()
    streamfix("revert", checkout)
    assert "farewell: dropped when the pin moved" in streamfix("apply", checkout)
    streamfix("apply", home / "cache/vllm-2.0")
    assert is_patched(home / "cache/vllm-2.0")
