"""What a benchmark module lists in its `CASES`."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    """One row of the table.

    `measure` runs the case once, on whichever tree is imported, and returns seconds of CPU time
    per `unit`. The pull requests of `patches` quote the row. Cases with the same `curve` are
    drawn as one line of cost against `tokens`.
    """

    name: str
    measure: Callable[[], float]
    unit: str = "token"
    patches: tuple[str, ...] = ()
    curve: str | None = None
    tokens: int | None = None
