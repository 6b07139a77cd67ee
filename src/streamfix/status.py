"""Says where each patch stands on a tree, and changes nothing."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from . import Error
from .patch import Conflict, net, paths_of, peel, read_files
from .series import Series
from .suite import Outcome, Runner, mirror, run_tests

State = Literal["applied", "applies", "conflicts", "fixed upstream"]


@dataclass(frozen=True)
class Row:
    patch: str
    state: State
    # Whether `apply` uses the patch on this release.
    used: bool
    # What its test did on the unpatched tree; None for an applied patch.
    test: str | None = None
    note: str = ""


def status(series: Series, root: Path, release: str, runner: Runner) -> list[Row]:
    if not (root / series.project).is_dir():
        raise Error(f"{root} has no {series.project}/ package. Is this the right project?")
    patches = [series.patch(name, release) for name in series.entries]
    used, left_out = series.select(release)
    files = read_files(root, paths_of(patches))
    undo = peel(files, used)

    outcomes: dict[str, Outcome] = {}
    if tests := [series.entries[patch.name].test for patch in patches if patch not in undo]:
        print(f"Running the tests of {len(tests)} patches on the unpatched tree", file=sys.stderr)
        with mirror(root, series.project) as unpatched:
            unpatched.replace(net(undo.values()))
            outcomes, _ = run_tests(runner, series.project, unpatched.root, tests)

    rows = []
    for patch in patches:
        if patch in undo:
            rows.append(Row(patch.name, "applied", True))
            continue
        outcome = outcomes[series.entries[patch.name].test]
        notes = [f"left out: {left_out[patch.name]}"] if patch.name in left_out else []
        state: State = "fixed upstream"
        if outcome.verdict != "passed":
            try:
                patched, state = patch.apply(files), "applies"
                files |= patched if patch in used else {}
            except Conflict as conflict:
                state = "conflicts"
                notes.append(str(conflict).partition(": ")[2])
        if outcome.verdict == "did not run":
            notes.append(f"its test did not run: {outcome.detail}")
        rows.append(Row(patch.name, state, patch in used, outcome.verdict, "; ".join(notes)))
    return rows


def exit_code(rows: list[Row]) -> int:
    """0: nothing to do. 3: patches apply. 4: one conflicts. 5: a test did not run."""
    rows = [row for row in rows if row.used]
    if any(row.state == "conflicts" for row in rows):
        return 4
    if any(row.test == "did not run" for row in rows):
        return 5
    return 3 if any(row.state == "applies" for row in rows) else 0
