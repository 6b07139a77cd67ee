"""The command runs as users run it, from a copy of the project that carries a toy series."""

import os
import shutil
import subprocess
import sys

import pytest

from streamfix import DATA

from . import toy


@pytest.fixture(scope="session")
def template(tmp_path_factory):
    root = tmp_path_factory.mktemp("template")
    for folder in ("src", "docker", "tests/shared"):
        shutil.copytree(DATA / folder, root / "project" / folder)
    toy.make(root)
    return root


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A user with a git identity, no other configuration, and an awkward home folder."""
    home = tmp_path / "hôme dir"
    home.mkdir()
    (home / "gitconfig").write_text("[user]\nname = Test User\nemail = user@example.com\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(home / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("STREAMFIX_CACHE", str(home / "cache"))
    toy.write(home, {"index/vllm/index.html": ""})
    monkeypatch.setenv("PIP_INDEX_URL", (home / "index").as_uri())
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    return home


@pytest.fixture
def project(template, home):
    return shutil.copytree(template / "project", home / "project")


@pytest.fixture
def streamfix(project):
    def run(command, *args, code=0, cwd=project):
        done = subprocess.run(
            [sys.executable, "-m", "streamfix", command, "vllm", *args],
            cwd=cwd,
            env=os.environ | {"PYTHONPATH": str(project / "src")},
            capture_output=True,
            text=True,
        )
        assert done.returncode == code, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done.stderr if code == 1 else done.stdout + done.stderr * (command == "apply")

    return run


@pytest.fixture
def plain(home):
    return toy.write(home / "plain tree", toy.UPSTREAM)


@pytest.fixture
def checkout(template, home):
    return shutil.copytree(template / "upstream", home / "my checkout")


@pytest.fixture(params=["plain", "checkout"])
def tree(request):
    return request.getfixturevalue(request.param)
