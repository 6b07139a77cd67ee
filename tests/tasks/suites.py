"""Runs pytest on patched source: `python -m tests.tasks.suites cpu|server [options]`."""

import subprocess
import sys
from argparse import ArgumentParser, Namespace
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from streamfix import sources
from streamfix.series import PROJECTS, Series

from .trees import environment, not_run, tree_of, tree_of_added_files


def pytest(title: str, tree: Path, args: list[str]) -> bool:
    command = [sys.executable, "-m", "pytest", "-q", *args]
    done = subprocess.run(command, env=environment(tree), capture_output=True, text=True)
    print(f"\n=== {title}\n{done.stdout}{done.stderr if done.returncode else ''}", flush=True)
    return done.returncode == 0


def run(series: Series, release: str, args: Namespace, rest: list[str]) -> bool | None:
    """Whether the suite passed; None if its source is out of reach and nothing failed."""
    suite = f"{series.project}_tests" + ("/server" if args.suite == "server" else "")
    title = f"{suite} on {'un' * args.unpatched}patched {series.project} {release}"
    unused = [f"--ignore={series.entries[name].test}" for name in series.select(release)[1]]
    print(f"Running {title}", flush=True)
    try:
        with tree_of(series, release, patched=not args.unpatched) as tree:
            return pytest(title, tree, [suite, *unused, *rest])
    except sources.Unreachable as error:
        not_run(title, error)
    if release == series.default and Path(standalone := f"{suite}/standalone").is_dir():
        with tree_of_added_files(series) as tree:
            return pytest(f"{standalone} on the patches", tree, [standalone]) and None
    return None


def main() -> int:
    parser = ArgumentParser(allow_abbrev=False, description="Other options go to pytest.")
    parser.add_argument("suite", choices=("cpu", "server"))
    parser.add_argument("--project", choices=PROJECTS)
    parser.add_argument("--release", help="default: the default pin")
    parser.add_argument("--unpatched", action="store_true")
    parser.add_argument("--strict-sources", action="store_true")
    args, rest = parser.parse_known_args()
    everything = map(Series.load, [args.project] if args.project else PROJECTS)
    with ThreadPoolExecutor() as pool:
        results = [*pool.map(lambda s: run(s, args.release or s.default, args, rest), everything)]
    return int(False in results or (args.strict_sources and None in results))


if __name__ == "__main__":
    sys.exit(main())
