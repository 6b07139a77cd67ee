"""Times each case on the unpatched and the patched source, in turns, and prints the ratios."""

import json
import multiprocessing
import re
import sys
from argparse import ArgumentParser
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from tabulate import tabulate

from streamfix import DATA, sources
from streamfix.series import PROJECTS, Series
from tests.tasks.trees import environment, not_run, tree_of

from . import worker
from .plot import plot

# What clients see comes first.
TOPICS = ("server", "chat", "setups", "parsers", "text", "budget", "gpu")
MODULES = {
    file.stem: project
    for topic in TOPICS
    for project in reversed(PROJECTS)
    for file in Path(__file__).parent.glob(f"{project}_{topic}.py")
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
        results = pools[0].submit(worker.describe, module).result()
        for number in range(rounds):
            print(f"{module}: round {number + 1} of {rounds}", file=sys.stderr)
            for index, result in enumerate(results):
                before, after = (pool.submit(worker.measure, index).result() for pool in pools)
                result.unpatched = min(result.unpatched, round(before * 1e6, 3))
                result.patched = min(result.patched, round(after * 1e6, 3))
    return results


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table(results: list[worker.Result]) -> str:
    rows = [
        (
            r.name,
            r.unit,
            figure(r.unpatched),
            figure(r.patched),
            f"{figure(r.unpatched / r.patched)}x",
        )
        for r in results
    ]
    headings = ("Case", "µs per", "Unpatched", "Patched", "Speed-up")
    align = ("left", "left", "right", "right", "right")
    return tabulate(rows, headings, tablefmt="pipe", disable_numparse=True, colalign=align)


def save(results: list[worker.Result], machine: str) -> None:
    """Replace these modules' rows in the data, and draw the page's tables and plot from that."""
    data, page = DATA / "benchmarks/results.json", DATA / "docs/benchmarks.md"
    kept = [worker.Result(**row) for row in json.loads(data.read_bytes())["rows"]]
    results = results + [old for old in kept if all(old.module != new.module for new in results)]
    results.sort(key=lambda result: list(MODULES).index(result.module))
    rows = ",\n".join(json.dumps(vars(result)) for result in results)
    data.write_text(f'{{"machine": {json.dumps(machine)}, "rows": [\n{rows}\n]}}\n')

    def section(found: re.Match[str]) -> str:
        return found[1] + table([r for r in results if r.module in found[2].split()]) + "\n"

    text = re.sub(r"(<!-- rows: (.*) -->\n)(\|.*\n)*", section, page.read_text(encoding="utf-8"))
    page.write_text(text, encoding="utf-8")
    plot(results, DATA / "docs/cost.png")


def main() -> None:
    parser = ArgumentParser(prog="nox -s bench --", description=__doc__)
    parser.add_argument("--only", choices=MODULES, action="append")
    parser.add_argument("--gpu", action="store_true", help="add the GPU loop")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--trees", type=Path, nargs=2, metavar=("UNPATCHED", "PATCHED"))
    parser.add_argument("--plot", type=Path, default=Path(".nox/cost.png"))
    parser.add_argument("--save", metavar="MACHINE", help="store the rows, as measured on this")
    args = parser.parse_args()
    results = []
    for module in args.only or [name for name in MODULES if args.gpu or "gpu" not in name]:
        try:
            results += (rows := run(module, args.rounds, args.trees))
            print(f"\n{module}\n{table(rows)}", flush=True)
        except sources.Unreachable as error:
            not_run(module, error)
    if not results:
        sys.exit(1)
    plot(results, args.plot)
    if args.save:
        save(results, args.save)


if __name__ == "__main__":
    main()
