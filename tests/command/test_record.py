"""The second day: upgrades of upstream and of streamfix, and what the record is trusted with."""

import base64
import hashlib
import json
import shutil
from pathlib import Path

import pytest

from .toy import RECORD, TEXT, UPSTREAM, commit, edit, git, is_patched, snapshot, subjects, write


def states(streamfix, tree, code):
    report = json.loads(streamfix("status", tree, "--json", code=code))
    return {row["patch"]: row["state"] for row in report["patches"]}


def upgrade(tree, **changes):
    """Lay a new release over the tree as pip does, which leaves the files that it does not own."""
    files = UPSTREAM | {"vllm/_version.py": "__version__ = '3.0'\n"}
    files |= {TEXT: UPSTREAM[TEXT].replace("line 4", "line four")} | changes
    listing = ""
    for path, text in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode()
        listing += f"{path},sha256={digest.rstrip('=')},{len(text)}\n"
    return write(tree, files | {"vllm-3.0.dist-info/RECORD": listing})


def test_the_first_line_says_what_the_tree_holds(streamfix, plain):
    streamfix("apply", plain, "--patch", "shout")
    head = json.loads((plain / RECORD).read_text().splitlines()[0])
    assert (head["format"], head["release"], head["complete"]) == (1, "2.0", True)
    assert list(head["patches"]) == ["greeting", "shout"]
    assert f"patched by streamfix {head['streamfix']}" in streamfix("status", plain, code=3)


def test_a_tree_with_a_record_of_format_1(streamfix, home):
    tree = shutil.copytree(Path(__file__).with_name("record-1"), home / "stored")
    streamfix("revert", tree)
    assert {path: text.decode() for path, (text, _) in snapshot(tree).items()} == {
        "vllm/_version.py": "__version__ = '2.0'\n",
        "vllm/text.txt": "héllo\n",
    }


@pytest.mark.parametrize("command", ["apply", "revert"])
def test_a_new_release_laid_over_the_old(streamfix, plain, home, command):
    streamfix("apply", plain)
    upgrade(plain)
    assert set(states(streamfix, plain, 3).values()) == {"applies"}
    assert "already" not in streamfix(command, plain)
    assert is_patched(plain) == (command == "apply")
    streamfix("revert", plain)
    assert snapshot(plain) == snapshot(upgrade(home / "fresh"))


def test_the_same_release_installed_again(streamfix, plain):
    streamfix("apply", plain)
    write(plain, UPSTREAM)
    assert "already" not in streamfix("apply", plain)
    assert is_patched(plain)


def test_a_new_release_that_has_merged_our_patches_keeps_them(streamfix, plain, home):
    streamfix("apply", plain)
    merged = {path: (plain / path).read_text() for path in (TEXT, "vllm/loud.py")}
    upgrade(plain, **merged)
    streamfix("revert", plain)
    assert snapshot(plain) == snapshot(upgrade(home / "fresh", **merged))


def test_a_newer_streamfix_upgrades_and_reverts(streamfix, project, tree):
    before = snapshot(tree)
    streamfix("apply", tree)
    edit(project, "str.upper", "str.swapcase", "patches/vllm/0003-shout.patch")
    assert states(streamfix, tree, 3)["shout"] == "outdated"
    assert streamfix("apply", tree).count("already applied") == 2
    assert "swapcase" in (tree / "vllm/loud.py").read_text()
    shutil.rmtree(project / "patches/vllm")
    streamfix("revert", tree)
    assert snapshot(tree) == before


def test_a_patch_that_streamfix_no_longer_has_is_taken_out(streamfix, project, tree):
    streamfix("apply", tree)
    manifest = project / "patches/series.toml"
    manifest.write_text(manifest.read_text().rpartition("[[vllm.patches]]")[0])
    (project / "patches/vllm/0003-shout.patch").unlink()
    assert states(streamfix, tree, 3)["shout"] == "outdated"
    assert "removed         shout" in streamfix("apply", tree)
    assert "loud" not in (tree / TEXT).read_text()


def test_edits_survive_another_selection(streamfix, tree):
    streamfix("apply", tree)
    edit(tree, "# line 4", "# mine")
    if (tree / ".git").exists():
        commit(tree, "Mine")
    for options in (["--patch", "greeting"], []):
        streamfix("apply", tree, *options)
        assert (tree / TEXT).read_text().count("# mine") == 2
    assert is_patched(tree) and set(states(streamfix, tree, 0).values()) == {"applied"}
    streamfix("revert", tree)
    assert (tree / TEXT).read_text() == UPSTREAM[TEXT].replace("# line 4", "# mine")


def test_an_amended_commit_is_kept(streamfix, checkout):
    streamfix("apply", checkout)
    edit(checkout, "upper", "title", "vllm/loud.py")
    git(checkout, "commit", "-qa", "--amend", "--no-edit")
    streamfix("apply", checkout)
    assert "your own version" in streamfix("apply", checkout, "--patch", "greeting", code=1)
    assert "title" in (checkout / "vllm/loud.py").read_text() and len(subjects(checkout)) == 4


@pytest.mark.parametrize("command", ["apply", "revert", "status"])
def test_a_tree_patched_before_records_gets_the_steps(streamfix, tree, command):
    edit(tree, "# line 4", "# an old patch")
    if (tree / ".git").exists():
        commit(tree, "An old patch")
    before = snapshot(tree)
    assert f"streamfix revert vllm '{tree}'" in streamfix(command, tree, code=1)
    assert snapshot(tree) == before


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 1', '"format": 2', "or newer"),
        ('"states"', '"sta', "is damaged"),
        ("vllm/loud.py", "vllm/../README", "outside the package"),
    ],
)
def test_a_record_that_cannot_be_trusted_changes_nothing(streamfix, plain, old, new, message):
    streamfix("apply", plain)
    edit(plain, old, new, RECORD)
    before = snapshot(plain)
    assert message in streamfix("revert", plain, code=1)
    assert snapshot(plain) == before
