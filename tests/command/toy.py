"""A made-up upstream in a package named vllm, with a series of three patches and their tests."""

import json
import os
import subprocess

from streamfix.patch import Patch

FILLER = "".join(f"# line {n}\n" for n in range(8))
TEXT = "vllm/text.py"
UPSTREAM = {
    "README": "A toy.\n",
    "tests/unit/__init__.py": "",
    "vllm/__init__.py": "",
    "vllm/_version.py": "__version__ = version = '2.0'\n",
    TEXT: f'def greet():\n    return "helo"\n{FILLER}def part():\n    return "by"\n{FILLER}',
}
SUBJECTS = ["[#1][fix] Spell the greeting", "[#2][fix] Spell the farewell", "[None][perf] Shoût"]
RECORD = "vllm/streamfix-record.jsonl"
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

[vllm.releases]
"1.0" = ""

[vllm.unrecorded]
"vllm/text.py" = ["an old patch"]

[vllm.rules]
template = ".github/template.md"
headings = ["## Why", "## Why", "## Tests"]
header = "# A header\\n"
tested_on = "a CPU"
test_lists = ["tests/list.yml"]
reminder = "Read it all."

[[vllm.patches]]
name = "greeting"
reported = true
test = "vllm_tests/text/test_greeting.py"
test_folder = "tests/unit"

[[vllm.patches]]
name = "farewell"
status = "open-pr"
link = "https://example.invalid/pull/2"
test = "vllm_tests/text/test_farewell.py"
test_folder = "tests/unit"
leave_out = { "<1.5" = "it says no farewell" }

[[vllm.patches]]
name = "shout"
test = "vllm_tests/text/test_shout.py"
needs = ["greeting"]
kind = "speed"
test_folder = "tests/unit"
limits = ["It cannot whisper."]
"""
IMPORT = "from ..support.harness import say\n"
SUITE = {
    "text/__init__.py": "",
    "__init__.py": "import os, sys\nsys.path.insert(0, os.environ['STREAMFIX_TREE'])\n",
    "support/harness.py": "from vllm import text\ndef say(f):\n    return getattr(text, f)()\n",
    **{
        f"text/test_{name}.py": f"{IMPORT}def test_{name}():\n    assert {claim}\n"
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
        file = series / f"{day:04}-{name}.patch"
        options = ["--zero-commit", "--no-signature", "--abbrev=12", "-1", f"--output={file}"]
        git(work, "format-patch", *options, **plain_git)
        commit(work, Patch(file).message.text, "--amend", **plain_git)
        git(work, "format-patch", *options, **plain_git)
    git(work, "reset", "-q", "--hard", "HEAD~3")
    git(work, "reflog", "expire", "--expire=all", "--all")
    git(work, "gc", "-q", "--prune=now")
    write(root / "project", {"patches/series.toml": MANIFEST})
    rows = [
        {"module": "vllm_text", "name": name, "patches": [name], "unit": "token"}
        | {"unpatched": 9, "patched": 1}
        for name in NAMES
    ]
    results = json.dumps({"machine": "a toy", "rows": rows})
    write(root / "project", {"benchmarks/results.json": results})
    write(root / "project/vllm_tests", SUITE)
