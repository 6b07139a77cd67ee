"""Says where each patch stands on a tree, and changes nothing."""

import sys
from dataclasses import dataclass
from typing import Literal

from .apply import unpatched
from .patch import Conflict, paths_of
from .suite import Outcome, Runner, mirror, run_tests
from .tree import Tree


@dataclass(frozen=True)
class Row:
    patch: str
    state: Literal["applied", "outdated", "applies", "conflicts", "fixed upstream", "left out"]
    # Whether `apply` uses the patch on this release.
    used: bool
    # What its test did on the unpatched tree, if it was run.
    test: str | None = None
    note: str = ""


def status(tree: Tree, release: str, runner: Runner) -> list[Row]:
    series, record = tree.series, tree.record()
    held = record.patches if record.complete else {}
    if not record.complete:
        print("An upgrade or a killed run has left the record behind; run apply.", file=sys.stderr)
    patches, left_out = series.select(release)
    files = unpatched(tree, paths_of(patches))

    outcomes: dict[str, Outcome] = {}
    if tests := [series.entries[patch.name].test for patch in patches if patch.name not in held]:
        print(f"Running the tests of {len(tests)} patches on the unpatched tree", file=sys.stderr)
        with mirror(tree.root, series.project, files) as root:
            outcomes, _ = run_tests(runner, series.project, root, tests)

    rows = {name: Row(name, "left out", False, note=why) for name, why in left_out.items()}
    rows |= {name: Row(name, "outdated", False, note="apply takes it out") for name in held}
    for patch in patches:
        name, outcome = patch.name, outcomes.get(series.entries[patch.name].test)
        if not outcome:
            same = held[name] == patch.digest
            note = "" if same else "another version of this patch"
            rows[name] = Row(name, "applied" if same else "outdated", True, note=note)
            files |= patch.fits(files)
            continue
        note = f"its test did not run: {outcome.detail}" * (outcome.verdict == "did not run")
        try:
            files |= patch.apply(files)
            rows[name] = Row(name, "applies", True, outcome.verdict, note)
        except Conflict as conflict:
            note = f"{str(conflict).partition(': ')[2]}; {note}".strip("; ")
            rows[name] = Row(name, "conflicts", True, outcome.verdict, note)
        if outcome.verdict == "passed":
            rows[name] = Row(name, "fixed upstream", True, outcome.verdict)
    return [rows[name] for name in {**series.entries, **rows}]


def exit_code(rows: list[Row]) -> int:
    """0: nothing to do. 3: apply has work to do. 4: a patch conflicts. 5: a test did not run."""
    if any(row.state == "conflicts" for row in rows):
        return 4
    if any(row.test == "did not run" for row in rows):
        return 5
    return 3 if any(row.state in ("applies", "outdated") for row in rows) else 0
