import json
import sys

import pytest

from .toy import TEXT, edit, snapshot, write


def rows(streamfix, tree, code):
    before = snapshot(tree)
    report = json.loads(streamfix("status", tree, "--json", code=code))
    assert snapshot(tree) == before
    return report["patches"]


def states(streamfix, tree, code):
    return [row["state"] for row in rows(streamfix, tree, code)]


def test_applies_then_applied(streamfix, tree):
    assert states(streamfix, tree, 3) == ["applies"] * 3
    streamfix("apply", tree, "--patch", "shout")
    assert states(streamfix, tree, 3) == ["applied", "applies", "applied"]
    streamfix("apply", tree)
    assert states(streamfix, tree, 0) == ["applied"] * 3


def test_python_may_be_a_relative_path(streamfix, project, plain):
    (project / "env").symlink_to(sys.prefix)
    assert "did not run" not in streamfix("status", plain, "--python", "env/bin/python", code=3)


def test_a_reworded_fix_is_found_by_its_test(streamfix, plain):
    edit(plain, '"by"', '"b" + "ye"')
    assert states(streamfix, plain, 3) == ["applies", "fixed upstream", "applies"]


def test_a_conflict_names_the_file(streamfix, plain):
    edit(plain, '"by"', '"ciao"')
    farewell = rows(streamfix, plain, 4)[1]
    assert farewell["state"] == "conflicts" and TEXT in farewell["note"]


def test_a_left_out_patch_does_not_count(streamfix, plain):
    edit(plain, '"by"', '"ciao"')
    edit(plain, "2.0", "1.0", "vllm/_version.py")
    assert rows(streamfix, plain, 3)[1]["note"] == "it says no farewell"
    streamfix("apply", plain)
    assert "left out" in streamfix("status", plain, "--python", "no-such-python")


def test_a_test_that_cannot_run_says_why(streamfix, plain):
    write(plain, {"vllm/__init__.py": "import a_missing_package"})
    for row in rows(streamfix, plain, 5):
        assert row["test"] == "did not run" and "a_missing_package" in row["note"]


PASSES = "def test_other():\n    assert 1 + 1 == 2\n"


def skips(reason):
    return f"import pytest\ndef test_it():\n    pytest.skip({reason!r})\n"


@pytest.mark.parametrize(
    "reason, rest", [("no model", ""), ("no model", PASSES), ("this release has no model", "")]
)
def test_a_skipped_test_is_not_a_fix(streamfix, project, plain, reason, rest):
    write(project, {"vllm_tests/text/test_greeting.py": skips(reason) + rest})
    greeting = rows(streamfix, plain, 5)[0]
    assert greeting["state"] == "applies" and reason in greeting["note"]


def test_a_case_for_other_releases_does_not_count(streamfix, project, plain):
    write(project, {"vllm_tests/text/test_greeting.py": skips("this release has no hat") + PASSES})
    assert states(streamfix, plain, 3)[0] == "fixed upstream"
