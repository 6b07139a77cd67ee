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
ENV = ROOT / ".nox" / "env"
PYTHON = str(ENV / "bin" / "python")
PYPROJECT = nox.project.load_toml(ROOT / "pyproject.toml")


def python(session: nox.Session, *args: str, codes: tuple[int, ...] = (0,)) -> None:
    session.run(PYTHON, "-m", *args, success_codes=codes)


def is_installed(part: str, wanted: str) -> bool:
    return (ENV / part).exists() and (ENV / part).read_text() == wanted


def install_tools(session: nox.Session) -> None:
    tools = nox.project.dependency_groups(PYPROJECT, "dev")
    if not is_installed("tools", wanted := f"{ROOT} {sys.version} {PYPROJECT['project']} {tools}"):
        session.run(sys.executable, "-m", "venv", "--clear", str(ENV))
        python(session, "pip", "install", f"--editable={ROOT}", *tools)
        (ENV / "tools").write_text(wanted)


def install_engines(session: nox.Session) -> None:
    install_tools(session)
    group = nox.project.dependency_groups(PYPROJECT, "engines")
    vllm = session.run(
        PYTHON, "-m", "tests.tasks.requirements", silent=True, stderr=None, log=False
    )
    if not is_installed("engines", wanted := "\n".join([*group, str(vllm)])):
        # Torch's CPU build saves gigabytes. Pip's own sources may offer it, and uv knows where
        # PyTorch does. If neither works, the requirements bring the usual build.
        torch = next(requirement for requirement in group if requirement.startswith("torch"))
        try:
            python(session, "pip", "install", f"{torch}+cpu")
        except nox.command.CommandFailed:
            python(session, "uv", "pip", "install", "--torch-backend=cpu", torch, codes=(0, 1, 2))
        (ENV / "requirements.txt").write_text(wanted)
        python(session, "pip", "install", "-r", str(ENV / "requirements.txt"))
        (ENV / "engines").write_text(wanted)


def strictness(session: nox.Session) -> list[str]:
    return [arg for arg in session.posargs if arg == "--strict-sources"]


@nox.session
def lint(session: nox.Session) -> None:
    """Check our code, the manifest, and the patched files with upstream's formatters."""
    install_tools(session)
    python(session, "ruff", "check")
    python(session, "ruff", "format", "--check")
    python(session, "mypy")
    python(session, "pytest", "-q", "tests/series/lint", *strictness(session))


@nox.session
def tests(session: nox.Session) -> None:
    """Run the command's tests, each patch's fails-before proof, and the CPU suites."""
    install_engines(session)
    parallel = ("-n", "auto", "--maxprocesses=4", "--dist=loadgroup", "--no-loadscope-reorder")
    proofs = "tests/series/test_proofs.py"
    python(session, "pytest", "-q", *parallel, proofs, "tests/command", *strictness(session))
    python(session, "tests.tasks.suites", "cpu", "-m", "not model", *strictness(session))


@nox.session
def suites(session: nox.Session) -> None:
    """Run the CPU suites alone, slow tests too. Takes --project, --release and pytest's options."""
    install_engines(session)
    python(session, "tests.tasks.suites", "cpu", *session.posargs)


@nox.session
def reproduce(session: nox.Session) -> None:
    """Show the four reported bugs before and after the patches."""
    install_engines(session)
    python(session, "tests.tasks.reproduce", *session.posargs)


@nox.session
def bench(session: nox.Session) -> None:
    """Time the unpatched against the patched code."""
    install_engines(session)
    python(session, "benchmarks", *session.posargs)


@nox.session
def server(session: nox.Session) -> None:
    """Test the real `vllm serve` on the CPU, or `-- PROJECT` running at STREAMFIX_URL."""
    install_engines(session)
    if os.environ.get("STREAMFIX_URL"):
        project, *rest = session.posargs or ["vllm"]
        python(session, "pytest", f"{project}_tests/server", *rest)
    else:
        rest = [arg for arg in session.posargs if arg != "vllm"]
        python(session, "tests.tasks.suites", "server", "--project=vllm", *rest)


@nox.session
def matrix(session: nox.Session) -> None:
    """Test the releases between the pins, each patch alone, and upstream's own tests."""
    install_engines(session)
    python(session, "pytest", "-v", "tests/series/matrix", *session.posargs)


@nox.session
def images(session: nox.Session) -> None:
    """Test the image commands and the wheel with podman, on local bases. Needs root."""
    install_engines(session)
    python(session, "pytest", "-v", "tests/images", *session.posargs)


def wrap(name: str) -> None:
    def run(session: nox.Session) -> None:
        (install_engines if name in ("status", "pr") else install_tools)(session)
        # --installed means the caller's environment, not ours.
        theirs = [f"--python={shutil.which('python3')}"] * ("--installed" in session.posargs)
        session.chdir(session.invoked_from)
        codes = (0, 3) if name == "status" else (0,)  # 3: patches apply
        python(session, "streamfix", name, *theirs, *session.posargs, codes=codes)

    run.__doc__ = f"Run `streamfix {name}`."
    nox.session(name=name)(run)


for command in ("apply", "revert", "export", "status", "pr", "build-image", "test-image", "gpu"):
    wrap(command)
