"""Upstream's tests fare as well in STREAMFIX_TREE as in STREAMFIX_UNPATCHED, which holds them.

STREAMFIX_TREE has the whole series, so its run has each NAME.diff in this folder applied.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

HERE = Path(__file__).parent
FILES = [
    "tests/unittest/llmapi/test_reasoning_parser.py",
    "tests/unittest/llmapi/apps/test_tool_parsers.py",
    "tests/unittest/llmapi/test_tokenizer_decode.py",
]


def run_tests(tree, folder, file):
    """The names of the tests that pass, and of those that fail."""
    env = os.environ | {"STREAMFIX_TREE": str(tree), "PYTHONPATH": str(HERE.parents[1])}
    # Loading our package as a plugin installs the stand-ins.
    command = [sys.executable, "-B", "-m", "pytest", "-p", "tensorrt_llm_tests", "-q", "--tb=line"]
    subprocess.run([*command, "--junitxml=results.xml", file], cwd=folder, env=env, check=False)
    passed, failed = set(), set()
    for case in ElementTree.parse(folder / "results.xml").iter("testcase"):
        if case.find("skipped") is None:
            fails = any(child.tag in ("failure", "error") for child in case)
            (failed if fails else passed).add(f"{case.get('classname')}.{case.get('name')}")
    return passed, failed


@pytest.mark.parametrize("file", FILES, ids=lambda file: Path(file).stem)
def test_patches_break_none_of_upstreams_tests(tmp_path, file):
    trees = os.environ.get("STREAMFIX_UNPATCHED"), os.environ.get("STREAMFIX_TREE")
    if not all(trees):
        pytest.skip("DID NOT RUN: set STREAMFIX_UNPATCHED to the source, and STREAMFIX_TREE")
    source, patched = (Path(tree).resolve() for tree in trees)
    if not (source / file).exists():
        pytest.skip(f"DID NOT RUN: this source lacks {file}")
    (tmp_path / file).parent.mkdir(parents=True)
    shutil.copy(source / file, tmp_path / file)

    passed_before, failed_before = run_tests(source, tmp_path, file)
    for diff in sorted(HERE.glob("*.diff")):
        subprocess.run(["git", "apply", f"--include={file}", diff], cwd=tmp_path, check=True)
    passed, failed = run_tests(patched, tmp_path, file)

    assert passed_before, "none of the tests ran"
    assert sorted(failed - failed_before) == []
    assert len(passed) >= len(passed_before)
