"""A made-up upstream in a package named vllm, with a series of three patches and their tests."""

import os
import subprocess

FILLER = "".join(f"# line {n}\n" for n in range(8))
TEXT = "vllm/text.py"
UPSTREAM = {
    "README": "A toy.\n",
    "vllm/__init__.py": "",
    "vllm/_version.py": "__version__ = version = '2.0'\n",
    TEXT: f'def greet():\n    return "helo"\n{FILLER}def part():\n    return "by"\n{FILLER}',
}
SUBJECTS = ["[#1][fix] Spell the greeting", "[#2][fix] Spell the farewell", "[None][perf] Shoût"]
NAMES = ["greeting", "farewell", "shout"]

MANIFEST = """\
# A comment that export keeps.
[vllm]
repository = "https://example.invalid/toy/vllm.git"
source = "sdist"
version_file = "vllm/_version.py"
image = "toy:{release}"
default = "2.0"

[vllm.pins]
"2.0" = "0000"

[vllm.rules]
title = '.*'
headings = ["## Why", "## What", "## Tests"]
line_length = 88
header = "# A header"
test_folders = { "*/other/*" = "tests/other", "*" = "tests/unit" }
test_marker = "cpu_only"
test_list = "tests/list.yml"

[[vllm.patches]]
name = "greeting"
test = "vllm_tests/test_greeting.py"

[[vllm.patches]]
name = "farewell"
status = "open-pr"
link = "https://example.invalid/pull/2"
test = "vllm_tests/test_farewell.py"
leave_out = { "<1.5" = "it says no farewell" }

[[vllm.patches]]
name = "shout"
test = "vllm_tests/test_shout.py"
needs = ["greeting"]
benchmark = "Shouting"
"""
SUITE = {
    "__init__.py": "import os, sys\nsys.path.insert(0, os.environ['STREAMFIX_TREE'])\n",
    "harness.py": (
        "import json\nfrom vllm import text\nUNUSED = json.dumps(1)\n"
        "def _call(name):\n    return getattr(text, name)()\n"
        "# What the toy says.\ndef say(name):\n    return _call(name)\n"
    ),
    **{
        f"test_{name}.py": f"from .harness import say\ndef test_{name}():\n    assert {claim}\n"
        for name, claim in [
            ("greeting", "say('greet').lower() == 'hello'"),
            ("farewell", "say('part') == 'bye'"),
            ("shout", "say('greet') == 'HELLO'"),
        ]
    },
}


def git(root, *args, **env):
    command = ["git", "-C", root, *args]
    return subprocess.check_output(command, env=os.environ | env, text=True).strip()


def write(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    return root


def edit(root, old, new, path=TEXT):
    content = (root / path).read_bytes()
    assert old.encode() in content
    (root / path).write_bytes(content.replace(old.encode(), new.encode()))


def commit(root, message, *options, **env):
    git(root, "add", "--all")
    who = ["-c", "user.name=Toy Authör", "-c", "user.email=toy@example.com"]
    git(root, *who, "commit", "-qm", message, *options, **env)


def subjects(root, count=9):
    return git(root, "log", "--reverse", "--format=%s", f"-{count}").splitlines()


def snapshot(root):
    """Every file's bytes and mode, apart from git's own."""
    files = (f for f in root.rglob("*") if f.is_file() and ".git" not in f.relative_to(root).parts)
    return {str(f.relative_to(root)): (f.read_bytes(), f.stat().st_mode) for f in files}


def is_patched(root):
    text = (root / TEXT).read_text()
    return 'loud("hello")' in text and '"bye"' in text and (root / "vllm/loud.py").exists()


def make(root):
    """Write the upstream repository, and the series into the project beside it."""
    plain_git = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    work = write(root / "upstream", UPSTREAM)
    git(work, "init", "-qb", "main", "--template=")
    commit(work, "Start", **plain_git)
    changes = [('"helo"', '"hello"'), ('"by"', '"bye"'), ('"hello"', 'loud("hello")')]
    series = root / "project/patches/vllm"
    series.mkdir(parents=True)
    for day, (name, subject, change) in enumerate(zip(NAMES, SUBJECTS, changes, strict=True), 1):
        edit(work, *change)
        if name == "shout":
            edit(work, "def greet", "from .loud import loud\ndef greet")
            write(work, {"vllm/loud.py": "loud = str.upper\n"})
        message = f"{subject}\n\nThe symptom.\n\nThe cause.\n\nThe fix."
        commit(work, message, f"--date=2026-01-0{day}T12:00:00+02:00", **plain_git)
        options = ["--zero-commit", "--no-signature", "--abbrev=12", "-1"]
        options.append(f"--output={series / name}.patch")
        git(work, "format-patch", *options, **plain_git)
    git(work, "reset", "-q", "--hard", "HEAD~3")
    git(work, "reflog", "expire", "--expire=all", "--all")
    git(work, "gc", "-q", "--prune=now")
    write(root / "project", {"patches/series.toml": MANIFEST})
    write(root / "project", {"docs/benchmarks.md": "# B\n\n## Shouting\n\n| 9x |\n\n## Other\n"})
    write(root / "project/vllm_tests", SUITE)
