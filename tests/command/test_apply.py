import os
import py_compile
import shutil
import signal
import subprocess
import sys

import pytest

from .toy import RECORD, SUBJECTS, TEXT, commit, edit, git, is_patched, snapshot, subjects, write


def test_apply_twice_then_revert_twice(streamfix, tree):
    (tree / "README").chmod(0o600)
    before = snapshot(tree)
    streamfix("apply", tree)
    assert is_patched(tree)
    patched = snapshot(tree)
    assert streamfix("apply", tree).count("already applied") == 3
    assert snapshot(tree) == patched
    streamfix("revert", tree)
    assert snapshot(tree) == before
    assert "No patch is on record" in streamfix("revert", tree)


def test_a_checkout_gets_one_commit_a_patch(streamfix, checkout):
    head = git(checkout, "rev-parse", "HEAD")
    streamfix("apply", checkout)
    assert subjects(checkout) == ["Start", *SUBJECTS]
    assert git(checkout, "log", "-1", "--format=%an|%cn|%b").startswith(
        "Toy Authör|Test User|The symptom.\n\nThe cause.\n\nThe fix.\n\nStreamfix-Patch: shout "
    )
    assert git(checkout, "status", "--porcelain") == ""
    streamfix("revert", checkout)
    assert git(checkout, "rev-parse", "HEAD") == head


def test_a_chosen_patch_brings_what_it_needs_and_the_rest_can_follow(streamfix, checkout):
    streamfix("apply", "--patch", "shout", checkout)
    assert subjects(checkout) == ["Start", SUBJECTS[0], SUBJECTS[2]]
    streamfix("apply", checkout)
    assert is_patched(checkout)
    assert subjects(checkout) == ["Start", *SUBJECTS]


def test_an_unknown_patch_lists_the_known_ones(streamfix, plain):
    assert "greeting, farewell, shout" in streamfix("apply", plain, "--patch", "nope", code=1)


@pytest.mark.parametrize("line", ['"by"', "# line 7\ndef part"], ids=["changed", "context"])
def test_a_conflict_changes_nothing(streamfix, tree, line):
    edit(tree, line, line.replace("7", "seven").replace("by", "ciao"))
    if (tree / ".git").exists():
        commit(tree, "Mine")
    before = snapshot(tree)
    message = streamfix("apply", tree, code=1)
    assert "patch farewell" in message and TEXT in message
    assert "releases are 1.0, 2.0" in message and ": --skip farewell\n" in message
    assert snapshot(tree) == before


@pytest.mark.parametrize("path", [TEXT, "vllm/loud.py"])
def test_local_edits_to_a_patched_file_stop_it(streamfix, checkout, path):
    with open(checkout / path, "a") as file:
        file.write("# mine\n")
    before = snapshot(checkout)
    assert f"{path} must change, but has local edits" in streamfix("apply", checkout, code=1)
    assert snapshot(checkout) == before


def test_staged_and_unstaged_work_on_other_files_survives(streamfix, checkout):
    write(checkout, {"README": "staged"})
    git(checkout, "add", "README")
    write(checkout, {"README": "unstaged"})
    for command in ("apply", "revert"):
        streamfix(command, checkout)
        assert git(checkout, "show", ":README") == "staged"
        assert (checkout / "README").read_text() == "unstaged"


def test_the_wrong_project(streamfix, home):
    message = streamfix("apply", write(home / "other", {"tensorrt_llm/a.py": ""}), code=1)
    assert "right project" in message


@pytest.mark.parametrize("path", [TEXT, "vllm"])
def test_a_read_only_tree(streamfix, tree, path):
    (tree / path).chmod(0o555 if path == "vllm" else 0o444)
    before = snapshot(tree)
    message = streamfix("apply", tree, code=1)
    assert path in message and "read-only" in message
    assert snapshot(tree) == before
    (tree / path).chmod(0o755)


def test_crlf_files_keep_their_line_ends(streamfix, tree):
    edit(tree, "\n", "\r\n")
    if (tree / ".git").exists():
        commit(tree, "CRLF")
    before = snapshot(tree)
    streamfix("apply", tree)
    content = (tree / TEXT).read_bytes()
    assert is_patched(tree) and content.count(b"\n") == content.count(b"\r\n")
    streamfix("revert", tree)
    assert snapshot(tree) == before


def test_a_tree_inside_another_repository_is_plain(streamfix, checkout, plain):
    inner = shutil.move(plain, checkout / ".nox")
    streamfix("apply", inner / "vllm")
    assert is_patched(inner)
    assert subjects(checkout) == ["Start"]


def test_hard_links_and_modes_stay(streamfix, plain, home):
    (plain / TEXT).chmod(0o750)
    os.link(plain / TEXT, home / "cached")
    streamfix("apply", plain)
    assert "helo" in (home / "cached").read_text()
    assert (plain / TEXT).stat().st_mode & 0o777 == 0o750


@pytest.mark.parametrize("kind", ["shallow", "worktree", "detached", "autocrlf", "anonymous"])
def test_kinds_of_checkout(streamfix, checkout, home, kind):
    write(checkout, {"README": "More."})
    commit(checkout, "More")
    root = home / kind
    if kind == "worktree":
        git(checkout, "worktree", "add", "-q", root)
    else:
        options = {"shallow": ["--depth=1"], "autocrlf": ["-c", "core.autocrlf=true"]}
        git(home, "clone", "-q", *options.get(kind, []), checkout.as_uri(), root)
    if kind == "detached":
        git(root, "checkout", "-q", "--detach")
    if kind == "anonymous":
        (home / "gitconfig").write_text("")
    before = snapshot(root)
    streamfix("apply", root)
    assert is_patched(root) and subjects(root, 3) == SUBJECTS
    assert git(root, "status", "--porcelain") == ""
    assert "No patch has changed" in streamfix("export", root)
    streamfix("revert", root)
    assert snapshot(root) == before


def test_a_locked_branch_rolls_the_files_back(streamfix, checkout):
    before = snapshot(checkout)
    write(checkout, {".git/refs/heads/main.lock": ""})
    assert "main.lock" in streamfix("apply", checkout, code=1)
    assert snapshot(checkout) == before and git(checkout, "status", "--porcelain") == ""


@pytest.mark.parametrize(("during", "patched"), [("fast-import", False), ("update-ref", True)])
def test_ctrl_c_leaves_all_or_nothing(streamfix, checkout, home, monkeypatch, during, patched):
    # A shell starts a background job with this signal ignored, which children would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    shim = f'#!/bin/sh\ncase "$*" in *{during}*) kill -INT $PPID;; esac\n'
    shim += f'exec {shutil.which("git")} "$@"'
    (write(home / "bin", {"git": shim}) / "git").chmod(0o755)
    with monkeypatch.context() as context:
        context.setenv("PATH", f"{home / 'bin'}:{os.environ['PATH']}")
        streamfix("apply", checkout, code=130)
    assert is_patched(checkout) == patched
    assert len(subjects(checkout)) == (4 if patched else 1)
    assert git(checkout, "status", "--porcelain") == ""


def test_git_am_gives_the_same_tree_and_record(streamfix, project, checkout):
    streamfix("apply", checkout)
    applied = git(checkout, "rev-parse", "HEAD^{tree}")
    streamfix("revert", checkout)
    git(checkout, "am", "--keep-non-patch", *sorted(project.glob("patches/vllm/*.patch")))
    assert git(checkout, "rev-parse", "HEAD^{tree}") == applied
    assert streamfix("apply", checkout).count("already applied") == 3
    streamfix("revert", checkout)
    assert subjects(checkout) == ["Start"]


@pytest.mark.parametrize(
    ("options", "says", "greeting", "farewell"),
    [
        ("--patch reported", "removed         shout", '"hello"', '"by"'),
        ("--patch fixes", "removed         shout", '"hello"', '"bye"'),
        ("--skip greeting", "shout: it needs greeting", '"helo"', '"bye"'),
    ],
)
def test_another_selection_replaces_the_first(streamfix, tree, options, says, greeting, farewell):
    streamfix("apply", tree)
    assert says in streamfix("apply", tree, *options.split())
    text = (tree / TEXT).read_text()
    assert f"return {greeting}" in text and farewell in text
    assert not (tree / "vllm/loud.py").exists()


def test_a_fix_that_needs_a_speed_patch_is_not_among_the_fixes(streamfix, project, plain):
    edit(project, 'kind = "speed"', "", "patches/series.toml")
    edit(project, "reported = true", 'kind = "behaviour"', "patches/series.toml")
    assert streamfix("apply", plain, "--patch", "fixes").endswith(
        "tree\napplied         farewell\n"
    )


@pytest.mark.parametrize("options", [[], ["--skip", "greeting"], ["--fixed", "greeting"]])
def test_upstreams_own_fix_serves_the_patches_that_need_it(streamfix, plain, options):
    edit(plain, '"helo"', '"hello"')
    before = snapshot(plain)
    assert "greeting: the tree has this fix" in streamfix("apply", plain, *options)
    assert is_patched(plain)
    streamfix("revert", plain)
    assert snapshot(plain) == before


def test_an_untested_release_is_said_to_be_so(streamfix, plain):
    edit(plain, "2.0", "7.0", "vllm/_version.py")
    assert "vllm 7.0 is untested. Supported: 1.0, 2.0" in streamfix("apply", plain)


def test_bytecode_that_python_never_checks_does_not_hide_the_patches(streamfix, tree):
    py_compile.compile(tree / TEXT, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)
    streamfix("apply", tree)
    script = [sys.executable, "-c", "from vllm.text import greet; print(greet())"]
    assert subprocess.check_output(script, cwd=tree) == b"HELLO\n"


@pytest.mark.parametrize("given", ["site", "site/vllm"])
def test_a_package_that_links_into_a_cache_is_refused(streamfix, plain, home, given):
    (home / "site").mkdir()
    (home / "site/vllm").symlink_to(plain / "vllm")
    before = snapshot(plain)
    assert "through a link" in streamfix("apply", home / given, code=1)
    assert snapshot(plain) == before


def test_without_git(streamfix, plain, monkeypatch):
    streamfix("apply", plain)
    monkeypatch.setenv("PATH", "/nowhere")
    assert "git is needed" in streamfix("apply", plain, code=1)
    streamfix("revert", plain)
    assert not (plain / RECORD).exists()


def test_other_patches_in_the_current_folder_are_not_ignored(streamfix, project, plain, home):
    clone = shutil.copytree(project / "patches", home / "clone/patches").parent
    streamfix("apply", plain, cwd=clone)
    edit(clone, "upper", "title", "patches/vllm/0003-shout.patch")
    assert "not the ones that this command has" in streamfix("apply", plain, cwd=clone, code=1)


def test_installed_is_found_without_importing_it(streamfix, plain, home):
    subprocess.check_call([sys.executable, "-m", "venv", "--without-pip", home / "env"])
    options = ("--installed", "--python", home / "env/bin/python")
    assert "vllm is not installed" in streamfix("apply", *options, code=1)
    (site,) = home.glob("env/lib/*/site-packages")
    shutil.copytree(plain / "vllm", site / "vllm")
    write(site, {"vllm/__init__.py": "raise SystemExit('imported')"})
    streamfix("apply", *options)
    assert is_patched(site)
    shutil.rmtree(site / "vllm")
    (site / "vllm").symlink_to(plain / "vllm")
    assert "through a link" in streamfix("apply", *options, code=1)


def test_the_release_decides_what_is_left_out(streamfix, plain):
    edit(plain, "2.0", "1.0+cu129", "vllm/_version.py")
    assert "farewell: it says no farewell" in streamfix("apply", plain)
    assert '"by"' in (plain / TEXT).read_text()


def test_a_checkout_without_a_version_file_goes_by_its_tag(streamfix, checkout):
    (checkout / "vllm/_version.py").unlink()
    commit(checkout, "No version")
    assert "vllm 2.0 in" in streamfix("apply", checkout, "--patch", "greeting")
    git(checkout, "tag", "v1.1", "HEAD~")
    assert "vllm 1.1 in" in streamfix("apply", checkout)


def test_revert_keeps_later_commits_and_the_series_can_go_on_again(streamfix, checkout):
    streamfix("apply", checkout)
    write(checkout, {"vllm/mine.py": "mine"})
    commit(checkout, "Mine")
    streamfix("revert", checkout)
    assert git(checkout, "diff", "--name-only", "HEAD~7") == "vllm/mine.py"
    streamfix("apply", checkout)
    assert is_patched(checkout)
    assert "No patch has changed" in streamfix("export", checkout)


def test_a_patch_undone_by_a_later_commit_is_applied_again(streamfix, checkout):
    streamfix("apply", checkout)
    edit(checkout, '"bye"', '"by"')
    commit(checkout, "Undo it")
    streamfix("apply", checkout)
    assert is_patched(checkout)


def test_revert_keeps_edits_beside_the_patches(streamfix, plain):
    streamfix("apply", plain)
    edit(plain, "# line 4", "# mine")
    streamfix("revert", plain)
    text = (plain / TEXT).read_text()
    assert "helo" in text and "# mine" in text


@pytest.mark.parametrize("path", [TEXT, "vllm/loud.py"])
def test_revert_refuses_to_lose_edits_to_patched_lines(streamfix, tree, path):
    streamfix("apply", tree)
    edit(tree, "loud", "louder", path)
    for amend in (False, True):
        if amend and (tree / ".git").exists():
            git(tree, "commit", "-qa", "--amend", "--no-edit")
        before = snapshot(tree)
        assert "Nothing was changed" in streamfix("revert", tree, code=1)
        assert snapshot(tree) == before
