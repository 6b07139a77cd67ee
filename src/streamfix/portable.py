"""Turns a regression test and the helpers that it uses into one file for upstream's test folder."""

import ast
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .series import Series


@dataclass(frozen=True, eq=False)
class _Statement:
    file: Path
    node: ast.stmt
    # With the comments above it.
    source: str

    def names(self, context: type[ast.expr_context]) -> set[str]:
        nodes = ast.walk(self.node)
        return {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, context)}

    def defines(self) -> set[str]:
        if isinstance(self.node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            return {self.node.name}
        return self.names(ast.Store)


def _statements(file: Path, seen: set[Path]) -> Iterator[_Statement]:
    """The top-level statements of `file`, with its sibling imports replaced by theirs."""
    seen.add(file)
    source = file.read_text(encoding="utf-8")
    lines, start = source.split("\n"), 0
    for node in ast.parse(source).body:
        if isinstance(node, ast.ImportFrom) and node.level:
            if (sibling := file.with_name(f"{node.module}.py")) not in seen:
                yield from _statements(sibling, seen)
        else:
            yield _Statement(file, node, "\n".join(lines[start : node.end_lineno]))
        start = node.end_lineno or 0


def portable_test(series: Series, test: Path) -> bytes:
    statements = list(_statements(test, set()))
    imports = [s for s in statements if isinstance(s.node, ast.Import | ast.ImportFrom)]
    kept = {s for s in statements if s.file == test and s not in imports}
    while True:
        used = {name for statement in kept for name in statement.names(ast.Load)}
        if not (more := {s for s in statements if s not in kept and s.defines() & used}):
            break
        kept |= more
    body = [s for s in statements if s in kept]
    docstring = [s for s in statements[:1] if s in kept and isinstance(s.node, ast.Expr)]

    parts = [series.rules.header.strip(), *(s.source for s in docstring)]
    parts += dict.fromkeys(["import pytest", *(s.source.strip() for s in imports)])
    if series.rules.test_marker:
        parts.append(f"pytestmark = pytest.mark.{series.rules.test_marker}")
    parts += [s.source for s in body if s not in docstring]
    text = "\n".join([*parts, ""]).encode()

    options = ["--isolated", "--quiet", f"--line-length={series.rules.line_length}", "-"]
    options += ["--config", f"lint.isort.known-first-party=['{series.project}']"]
    ruff = [sys.executable, "-m", "ruff"]
    # Imports are merged first, so that one used under its second mention is not dropped.
    for rules in ("I", "F401,I"):
        fix = [*ruff, "check", "--fix-only", f"--select={rules}", *options]
        text = subprocess.check_output(fix, input=text)
    return subprocess.check_output([*ruff, "format", *options], input=text)
