"""Times each case on the unpatched and the patched source, in turns, and prints the ratios."""

import multiprocessing
import sys
from argparse import ArgumentParser
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from streamfix import print_table, sources
from streamfix.series import PROJECTS, Series
from tests.tasks.trees import environment, not_run, tree_of

from . import worker
from .plot import plot

MODULES = {
    file.stem: project
    for project in PROJECTS
    for file in sorted(Path(__file__).parent.glob(f"{project}_*.py"))
}


def run(module: str, rounds: int, trees: list[Path] | None) -> list[worker.Result]:
    series = Series.load(MODULES[module])
    with ExitStack() as stack:
        pools = []
        for patched in (False, True):
            pin = tree_of(series, series.default, patched=patched)
            tree = trees[patched] if trees else stack.enter_context(pin)
            spawn = multiprocessing.get_context("spawn")
            pool = ProcessPoolExecutor(1, spawn, worker.start, (module, environment(tree)))
            pools.append(stack.enter_context(pool))
        results = pools[0].submit(worker.describe).result()
        for number in range(rounds):
            print(f"{module}: round {number + 1} of {rounds}", file=sys.stderr)
            for index, result in enumerate(results):
                before, after = (pool.submit(worker.measure, index).result() for pool in pools)
                result.unpatched = min(result.unpatched, before * 1e6)
                result.patched = min(result.patched, after * 1e6)
    return results


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def row(result: worker.Result) -> tuple[str, ...]:
    ratio = result.unpatched / result.patched
    times = figure(result.unpatched), figure(result.patched)
    return result.name, f"µs per {result.unit}", *times, f"{figure(ratio)}x"


def main() -> None:
    parser = ArgumentParser(prog="nox -s bench --", description=__doc__)
    parser.add_argument("--only", choices=MODULES, action="append")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--plot", type=Path, default=Path(".nox/cost.png"))
    parser.add_argument("--trees", type=Path, nargs=2, metavar=("UNPATCHED", "PATCHED"))
    args = parser.parse_args()
    results = {}
    for module in args.only or MODULES:
        try:
            results[module] = run(module, args.rounds, args.trees)
        except sources.Unreachable as error:
            not_run(module, error)
            continue
        print(f"\n{module}")
        headings = ("Case", "Unit", "Unpatched", "Patched", "Speed-up")
        print_table(headings, map(row, results[module]))
    if not results:
        sys.exit(1)
    plot(results, args.plot)
    print(f"The plot is in {args.plot}")


if __name__ == "__main__":
    main()
