"""The project's tasks. All share one environment, .nox/env, which is filled as they need it."""

import os
import shutil
import sys
from pathlib import Path

import nox

nox.needs_version = ">=2025.2.9"
nox.options.sessions = ["lint", "tests"]
nox.options.default_venv_backend = "none"

ROOT = Path(__file__).parent.resolve()
PYTHON = ROOT / ".nox/env/bin/python"
PARALLEL = ("-n", "auto", "--maxprocesses=4")


def python(session: nox.Session, *args: str, codes: tuple[int, ...] = (0,)) -> None:
    # Uv installs no bytecode, and without any each import of torch takes several times as long.
    env = {"PYTHONDONTWRITEBYTECODE": None}
    session.run(PYTHON, "-m", *args, env=env, success_codes=codes, log=False)


def install(session: nox.Session, *groups: str) -> None:
    """Install the command and these dependency groups. What is there already costs no time."""
    session.log(f"Installing into .nox/env: {', '.join(['streamfix', *groups])}")
    if not PYTHON.exists():
        session.run(sys.executable, "-m", "venv", PYTHON.parents[1], log=False)
    # Only pip knows whether its own sources offer torch's CPU build.
    torch = ["torch==2.13.0"] if {"reproduce", "engines"} & set(groups) else []
    pip = ["pip", "install", "--quiet", "--no-deps", "--no-compile", "uv", *torch]
    session.run(PYTHON, "-m", *pip, silent=True, log=False)
    uv = ["uv", "pip", "install", "--quiet", f"--editable={ROOT}", *torch]
    python(session, *uv, *(f"--group={ROOT / 'pyproject.toml'}:{group}" for group in groups))
    if "engines" in groups:
        python(session, "tests.tasks.requirements")


def strictness(session: nox.Session) -> list[str]:
    return [arg for arg in session.posargs if arg == "--strict-sources"]


@nox.session
def lint(session: nox.Session) -> None:
    """Check our code, the manifest and its needs, and the patches with upstream's linters."""
    install(session, "engines")
    python(session, "ruff", "check")
    python(session, "ruff", "format", "--check")
    python(session, "mypy")
    python(session, "pytest", "-q", *PARALLEL, "tests/series/lint", *strictness(session))


@nox.session
def tests(session: nox.Session) -> None:
    """Run the command's tests, and the CPU suites on the default pins."""
    install(session, "engines")
    python(session, "pytest", "-q", *PARALLEL, "tests/command")
    python(session, "tests.tasks.suites", "cpu", "-m", "not model", *strictness(session))


@nox.session
def suites(session: nox.Session) -> None:
    """Run the CPU suites alone, slow tests too. Takes --project, --release and pytest's options."""
    install(session, "engines")
    python(session, "tests.tasks.suites", "cpu", *session.posargs)


@nox.session
def reproduce(session: nox.Session) -> None:
    """Show the four reported bugs before and after the patches."""
    install(session, "reproduce")
    python(session, "tests.tasks.reproduce", *session.posargs)


@nox.session
def bench(session: nox.Session) -> None:
    """Time the unpatched against the patched code. `-- --gpu` adds the GPU loop."""
    install(session, "engines")
    python(session, "benchmarks", *session.posargs)


@nox.session
def server(session: nox.Session) -> None:
    """Run the server suites on the CPU, or that of `-- PROJECT` against STREAMFIX_URL."""
    install(session, "engines")
    if os.environ.get("STREAMFIX_URL"):
        project, *rest = session.posargs or ["vllm"]
        python(session, "pytest", f"{project}_tests/server", *rest)
    else:
        rest = [f"--project={a}" if a in ("tensorrt_llm", "vllm") else a for a in session.posargs]
        python(session, "tests.tasks.suites", "server", *rest)


@nox.session
def matrix(session: nox.Session) -> None:
    """Test every release, prefix and selection of the series, and run upstream's own tests."""
    install(session, "engines")
    python(session, "pytest", "-q", *PARALLEL, "tests/series/matrix", *session.posargs)


@nox.session
def images(session: nox.Session) -> None:
    """Test the image commands and the wheel with podman, on local bases. Needs root."""
    install(session, "engines")
    python(session, "pytest", "-v", "tests/images", *session.posargs)


def wrap(name: str, *groups: str) -> None:
    def run(session: nox.Session) -> None:
        install(session, *groups)
        # --installed means the caller's environment, not ours.
        theirs = [f"--python={shutil.which('python3')}"] * ("--installed" in session.posargs)
        session.chdir(session.invoked_from)
        codes = (0, 3) if name == "status" else (0,)  # 3: patches apply
        python(session, "streamfix", name, *theirs, *session.posargs, codes=codes)

    run.__doc__ = f"Run `streamfix {name}`."
    nox.session(name=name)(run)


for command in ("apply", "revert", "export", "build-image", "check"):
    wrap(command)
for command in ("test-image", "gpu"):
    wrap(command, "test")
for command in ("status", "pr"):
    wrap(command, "engines")
