"""Runs the four bug reports on the unpatched and the patched source, side by side."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from streamfix import print_table, sources
from streamfix.series import PROJECTS, Series

from .trees import environment, not_run, tree_of


def rows(series: Series, patched: bool) -> list[list[str]]:
    """Report, case, result and expected result."""
    script = (
        f"import json, {series.project}_tests.support.reports as r; print(json.dumps(r.rows()))"
    )
    with tree_of(series, series.default, patched=patched) as tree:
        command = [sys.executable, "-c", script]
        done = subprocess.run(command, env=environment(tree), capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return list(json.loads(done.stdout.splitlines()[-1]))


def main() -> int:
    table, missing = [], []
    for series in map(Series.load, PROJECTS):
        try:
            sources.fetch(series, series.default)
        except sources.Unreachable as error:
            missing.append((f"the {series.project} reports", error))
            continue
        print(f"Running the reports on {series.project} {series.default}", file=sys.stderr)
        with ThreadPoolExecutor() as pool:
            unpatched, patched = pool.map(partial(rows, series), (False, True))
        for (report, case, before, expected), (_, _, after, _) in zip(
            unpatched, patched, strict=True
        ):
            verdict = "unchanged" if before == expected else "fixed"
            table.append((report, case, before, after, verdict if after == expected else "WRONG"))
    print_table(("Report", "Case", "Before", "After", ""), table)
    for what, why in missing:
        not_run(what, why)
    wrong = not table or any(row[-1] == "WRONG" for row in table)
    return int(wrong or bool(missing and "--strict-sources" in sys.argv))


if __name__ == "__main__":
    sys.exit(main())
