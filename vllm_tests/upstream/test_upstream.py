"""Whatever passes in STREAMFIX_UNPATCHED, a whole sdist, passes in STREAMFIX_TREE.

Each SUITE.toml here lists some of vLLM's tests:

- `files`: each file, folder or FILE::TEST, with how many of its tests must pass unpatched.
  One that a release lacks is left out.
- `plugins`: pytest plugins, from this folder or the sdist, that stand in for its conftest.py.
- `updates`: the patches whose NAME.diff updates those tests. The patched run has them applied.
- `releases` (optional): the releases that the suite is for, such as ">=0.36.0".
"""

import os
import runpy
import shutil
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import pytest
from packaging.specifiers import SpecifierSet
from transformers import AutoConfig, AutoTokenizer

from .small_models import HUB_MODELS

HERE = Path(__file__).parent


def run_tests(tree, folder, files, plugins):
    """Whether each test passes, by its dotted name. `folder` holds the `tests` package."""
    env = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(str, [folder, Path(tree).resolve(), HERE])),
        "PYTHONDONTWRITEBYTECODE": "1",
        "HF_HUB_OFFLINE": "1",
    }
    # The top conftest.py needs vLLM's whole test environment.
    command = [sys.executable, "-m", "pytest", "--noconftest", "-q", "--tb=line"]
    command += ["--continue-on-collection-errors", "--junitxml=results.xml"]
    command += [f"--basetemp={folder / 'temp'}", *(f"-p{name}" for name in plugins)]
    subprocess.run([*command, *files], cwd=folder, env=env, check=False)
    return {
        f"{case.get('classname')}.{case.get('name')}": not any(
            child.tag in ("failure", "error", "skipped") for child in case
        )
        for case in ElementTree.parse(folder / "results.xml").iter("testcase")
    }


@pytest.mark.parametrize("name", sorted(path.stem for path in HERE.glob("*.toml")))
def test_patches_break_none_of_upstreams_tests(tmp_path, name):
    trees = os.environ.get("STREAMFIX_UNPATCHED"), os.environ.get("STREAMFIX_TREE")
    if not all(trees):
        pytest.skip("set STREAMFIX_UNPATCHED to an sdist, and STREAMFIX_TREE")
    sdist, suite = Path(trees[0]), tomllib.loads((HERE / f"{name}.toml").read_text())
    release = runpy.run_path(str(sdist / "vllm/_version.py"))["__version__"]
    if release not in SpecifierSet(suite.get("releases", "")):
        pytest.skip(f"this suite is for vLLM {suite['releases']}")
    for model in HUB_MODELS:  # The runs are offline, and find only what is cached.
        AutoTokenizer.from_pretrained(model)
        AutoConfig.from_pretrained(model)

    folders = tmp_path / "unpatched", tmp_path / "patched"
    for folder in folders:
        shutil.copytree(sdist / "tests", folder / "tests")
        shutil.copy(sdist / "pyproject.toml", folder)
    for patch in suite.get("updates", []):
        diff = HERE / f"{patch}.diff"
        command = ["git", "apply", "--include=tests/*", diff]
        subprocess.run(command, cwd=folders[1], check=True)

    files = {
        f: n for f, n in suite["files"].items() if (sdist / f.split("::")[0]).exists()
    }
    with ThreadPoolExecutor() as pool:
        before, after = pool.map(
            lambda *where: run_tests(*where, files, suite["plugins"]), trees, folders
        )

    passed = {test for test in before if before[test]}
    for path, count in files.items():
        file, _, function = path.partition("::")
        prefix = file.removesuffix(".py").replace("/", ".") + "." + function
        assert sum(test.startswith(prefix) for test in passed) >= count, path
    added = after.keys() - before.keys()
    assert sorted(test for test in passed | added if not after.get(test)) == []
