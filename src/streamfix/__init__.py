"""Applies, exports and ships the streamfix patch series."""

from collections.abc import Iterable, Sequence
from pathlib import Path

# A wheel carries the patches, recipes and suites in data/; a source checkout has them at its top.
_here = Path(__file__).parent
DATA = _here / "data" if (_here / "data").is_dir() else _here.parents[1]


class Error(Exception):
    """A failure that the user can act on, shown as one message."""


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from tabulate import tabulate  # not at the top: images lack it, and run the rest of this file

    print(tabulate(rows, headings, tablefmt="github", disable_numparse=True))
