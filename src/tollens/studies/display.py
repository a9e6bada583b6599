"""Summaries as the cells of tables and the series of plots."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from tollens.core.estimates import Estimate
from tollens.report import Series, Table
from tollens.studies.summaries import Summary

Cell = Callable[[Summary], Any]


def percent(share: float | None, places: int = 1) -> str | None:
    """A share that is not exactly 1 never shows as 100, since that means no error at all."""
    if share is None or math.isnan(share):
        return None
    return f"{min(100 * share, 100 - 10**-places) if share < 1 else 100:.{places}f}"


def number(value: float, places: int = 0) -> str | None:
    return None if math.isnan(value) else f"{value:,.{places}f}"


def _samplers(summary: Summary) -> str:
    """Which routes drew the models. The heuristic one, which has no guarantee, is always counted."""
    counts = summary.samplers.most_common()
    return ", ".join(
        name if len(counts) == 1 and name != "heuristic" else f"{name} {n}" for name, n in counts
    )


CELLS: dict[str, Cell] = {
    "Formulas": lambda s: s.total,
    "Scored": lambda s: s.scored,
    "Variables": lambda s: number(s["variables"].value),
    "Clauses": lambda s: number(s["clauses"].value),
    "Median positives": lambda s: number(s.median_positives, 1 if s.median_positives % 1 else 0),
    "Accuracy %": lambda s: percent(s["accuracy"].value, 2),
    "Worst accuracy %": lambda s: percent(s["accuracy"].least, 2),
    "Balanced %": lambda s: percent(s["balanced_accuracy"].value, 2),
    "F1 %": lambda s: percent(s["f1"].value, 2),
    "Recall %": lambda s: percent(s["recall"].value),
    "Near misses rejected %": lambda s: percent(s["near_miss_rejected"].value),
    "Perfect % of all": lambda s: percent(s.perfect_of_all.value),
    "Perfect % of scored": lambda s: percent(s.perfect_of_scored.value),
    "Mean neurons": lambda s: number(s["neurons"].value, 1),
    "Sampler": _samplers,
}


def table(
    keys: Sequence[str],
    groups: Iterable[tuple[Sequence[Any], Summary]],
    columns: Sequence[str],
    caption: str = "",
    *,
    folded: bool = False,
) -> Table:
    """A row for each group: its key, then these of the `CELLS`."""
    rows = [[*key, *(CELLS[column](summary) for column in columns)] for key, summary in groups]
    return Table([*keys, *columns], rows, caption, folded)


def series(label: str, points: Mapping[Any, Estimate], scale: float = 100, *, dashed: bool = False) -> Series:
    """Estimates by x; shares become percentages."""
    y, low, high = ([scale * estimate[part] for estimate in points.values()] for part in range(3))
    return Series(label, list(points), y, low, high, dashed)
