"""Draws cost against length: one panel a curve."""

from pathlib import Path

from matplotlib.figure import Figure

from .worker import Result


def plot(results: list[Result], file: Path) -> None:
    curves: dict[str, list[Result]] = {}
    for result in results:
        if result.curve:
            curves.setdefault(result.curve, []).append(result)
    if not curves:
        return
    columns = min(3, len(curves))
    rows = -(-len(curves) // columns)
    figure = Figure(figsize=(4 * columns, 3 * rows), layout="constrained")
    for place, (title, points) in enumerate(curves.items(), 1):
        points.sort(key=lambda point: point.tokens or 0)
        tokens = [point.tokens or 0 for point in points]
        axes = figure.add_subplot(rows, columns, place)
        axes.loglog(tokens, [p.unpatched for p in points], "o--", color="C1", label="unpatched")
        axes.loglog(tokens, [p.patched for p in points], "o-", color="C0", label="patched")
        axes.set_xticks(tokens, [f"{n // 1024}k" if n >= 1024 else str(n) for n in tokens])
        axes.set_xticks([], minor=True)
        axes.set(xlabel="tokens", ylabel=f"µs per {points[0].unit}")
        axes.set_title(title, fontsize=10)
        axes.legend(frameon=False)
    figure.savefig(file, dpi=90)
