"""Runs pytest on patched source: `python -m dev.suites cpu|server [options]`."""

import subprocess
import sys
from argparse import ArgumentParser
from pathlib import Path

from streamfix import sources
from streamfix.series import PROJECTS, Series

from .trees import added_files, environment, not_run, tree_of


def run(title: str, tree: Path, args: list[str]) -> bool:
    print(f"\n=== {title}", flush=True)
    command = [sys.executable, "-m", "pytest", "-q", *args]
    return subprocess.run(command, env=environment(tree)).returncode == 0


def main() -> int:
    parser = ArgumentParser(allow_abbrev=False, description="Other options go to pytest.")
    parser.add_argument("suite", choices=("cpu", "server"))
    parser.add_argument("--project", choices=PROJECTS)
    parser.add_argument("--release")
    parser.add_argument("--unpatched", action="store_true")
    parser.add_argument("--strict-sources", action="store_true")
    args, rest = parser.parse_known_args()

    results, missing = [], []
    for series in map(Series.load, [args.project] if args.project else PROJECTS):
        suite = f"{series.project}_tests" + ("/server" if args.suite == "server" else "")
        releases = list(series.pins) if args.suite == "cpu" else [series.default]
        for release in [args.release] if args.release else releases:
            title = f"{suite} on {'un' * args.unpatched}patched {series.project} {release}"
            unused = [f"--ignore={series.entries[name].test}" for name in series.select(release)[1]]
            try:
                with tree_of(series, release, patched=not args.unpatched) as tree:
                    results.append(run(title, tree, [suite, *unused, *rest]))
            except sources.Unreachable as error:
                missing.append((title, error))
                if Path(standalone := f"{suite}/standalone").is_dir():
                    with added_files(series) as tree:
                        results.append(run(f"{standalone} on the patches", tree, [standalone]))
    for title, why in missing:
        not_run(title, why)
    return int(not all(results) or bool(missing and (args.strict_sources or not results)))


if __name__ == "__main__":
    sys.exit(main())
