"""Figures 1 and 2: learnability of random 3-CNF, by size and by distance from the phase transition."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

from tollens.boolean import PHASE_RATIOS, phase_clauses, random_cnf
from tollens.core.estimates import Estimate, Z
from tollens.learners.plain import MLP
from tollens.report import Block, Heading, Plot, Table, Text
from tollens.studies import display
from tollens.studies.paper.experiment import Plan, Request, generated
from tollens.studies.protocols import NeuronSearch
from tollens.studies.results import Row
from tollens.studies.store import Store
from tollens.studies.subjects import Subject, Subjects
from tollens.studies.summaries import Summary, grouped
from tollens.studies.work import Design

SIZES = tuple(PHASE_RATIOS)
LEVELS = range(-5, 6)  # tenths of a clause for each variable, from the phase transition
ACTIVATIONS = ("relu", "logistic")
SIDES = ("under", "on", "over")
BANDS = (5, 10, 20, 50, 100, 200, 500)  # each band's fewest positives; 500 is the most that a dataset has
FEWEST_SHOWN = 10
CELLS = {f"v{size}-level{level:+d}": (size, level) for size in SIZES for level in LEVELS}

Groups = defaultdict[Any, Summary]


def plan(request: Request) -> Plan:
    size = request.size(quick=3, full=1000)

    def make() -> Iterator[Subject]:
        for number in range(size):
            for family, (variables, level) in CELLS.items():
                yield generated(family, number, random_cnf, variables, phase_clauses(variables, level / 10))

    learners = {activation: MLP(activation=activation) for activation in ACTIVATIONS}
    design = Design(learners, NeuronSearch(), request.sampling(), request.seed)
    return Plan("phase", "Figures 1 and 2: random 3-CNF", Subjects(make, size * len(CELLS)), design, _compare)


def _side(level: int) -> str:
    return SIDES[(level >= 0) + (level > 0)]


def _band(row: Row) -> int:
    """-1 for a formula with no score."""
    return bisect_right(BANDS, row["positives"] or 0) - 1


def _compare(store: Store) -> list[Block]:
    def by(key: Callable[[int, int, Row], tuple[Any, ...]]) -> Groups:
        return grouped(store.rows(), lambda row: (row["learner"], *key(*CELLS[row["family"]], row)))

    cells = by(lambda size, level, row: (size, level))
    sides = by(lambda size, level, row: (size, _side(level)))
    sizes = by(lambda size, level, row: (size,))
    bands = by(lambda size, level, row: (_band(row), _side(level)))
    strata = by(lambda size, level, row: (size, _band(row), _side(level)))
    return [
        Heading("By size (paper: smaller is harder, none of 10 variables is learned, ReLU learns more)"),
        _by_size(sizes),
        Heading("Is that for lack of positives? % of scored formulas that ReLU learns, by variables"),
        _by_size_and_band(by(lambda size, level, row: (size, _band(row)))),
        Heading("% learned by constrainedness (paper: under is harder than over)"),
        _by_side(sides, "Variables", {size: str(size) for size in SIZES}, "% of all formulas learned"),
        Heading("The same, within bands of equal positives"),
        _by_side(bands, "Positives", dict(enumerate(_band_names())), "% of scored formulas learned"),
        *(Text(_adjusted(strata, activation)) for activation in ACTIVATIONS),
        *_figures(cells, sides),
    ]


def _by_size(sizes: Groups) -> Table:
    shared = ["Formulas", "Scored", "Median positives"]
    own = {"Perfect % of all": "% of all", "Perfect % of scored": "% of scored", "Mean neurons": "neurons"}
    rows = [
        [
            size,
            *(display.CELLS[column](sizes[ACTIVATIONS[0], size]) for column in shared),
            *(display.CELLS[column](sizes[activation, size]) for activation in ACTIVATIONS for column in own),
        ]
        for size in SIZES
    ]
    header = ["Variables", *shared, *(f"{a} {label}" for a in ACTIVATIONS for label in own.values())]
    return Table(header, rows, "Formulas learned perfectly, and the mean of the fewest neurons that did it.")


def _band_names() -> list[str]:
    return [*(f"{low}-{high - 1}" for low, high in pairwise(BANDS)), str(BANDS[-1])]


def _by_size_and_band(groups: Groups) -> Table:
    def cell(summary: Summary) -> str | None:
        return display.percent(summary.perfect_of_all.value, 0) if summary.total >= FEWEST_SHOWN else None

    rows = [
        [name, *(cell(groups["relu", size, band]) for size in SIZES)]
        for band, name in enumerate(_band_names())
    ]
    return Table(["Positives", *map(str, SIZES)], rows, f"A dash stands for under {FEWEST_SHOWN} formulas.")


def _by_side(groups: Groups, name: str, labels: dict[int, str], caption: str) -> Table:
    rows = [
        [
            label,
            "/".join(str(groups[ACTIVATIONS[0], key, side].total) for side in SIDES),
            *(
                display.percent(groups[a, key, side].perfect_of_all.value)
                for a in ACTIVATIONS
                for side in SIDES
            ),
        ]
        for key, label in labels.items()
    ]
    header = [name, "Formulas", *(f"{activation} {side} %" for activation in ACTIVATIONS for side in SIDES)]
    return Table(header, rows, f"{caption}, under, on and over the phase transition.")


def matched_difference(pairs: list[tuple[Summary, Summary]]) -> Estimate:
    """Mantel and Haenszel's mean over strata of the second group's share learned minus the first's."""
    weight = total = variance = 0.0
    for first, second in pairs:
        if first.total and second.total:
            own = first.total * second.total / (first.total + second.total)
            a, b = first.perfect / first.total, second.perfect / second.total
            weight, total = weight + own, total + own * (b - a)
            variance += own**2 * (a * (1 - a) / first.total + b * (1 - b) / second.total)
    if not weight:
        return Estimate()
    margin = Z * math.sqrt(variance) / weight
    return Estimate(total / weight, total / weight - margin, total / weight + margin)


def _adjusted(strata: Groups, activation: str) -> str:
    def difference(bands: range) -> str:
        pairs = [
            (strata[activation, size, band, "under"], strata[activation, size, band, "over"])
            for size in SIZES
            for band in bands
        ]
        value, low, high = (100 * part for part in matched_difference(pairs))
        return (
            "unknown"
            if math.isnan(value)
            else f"{value:+.1f} points (95% interval {low:+.1f} to {high:+.1f})"
        )

    last = len(BANDS) - 1
    return (
        f"With {activation}, at equal variables and band, over minus under is {difference(range(last))} "
        f"where the dataset has every model, and {difference(range(last, last + 1))} where it is full."
    )


def _figures(cells: Groups, sides: Groups) -> list[Block]:
    measures: list[tuple[str, str, str, Callable[[Summary], Estimate]]] = [
        ("Figure 1: formulas learned", "learned", "% of all formulas", lambda s: s.perfect_of_all),
        (
            "Figure 1 over scored formulas only",
            "scored",
            "% of scored formulas",
            lambda s: s.perfect_of_scored,
        ),
        ("Figure 2: neurons needed", "neurons", "mean fewest neurons", _neurons),
    ]
    blocks: list[Block] = []
    for heading, name, unit, measure in measures:
        share = unit.startswith("%")
        scale = 100 if share else 1
        style: dict[str, Any] = {
            "y_label": unit,
            **({"y_limits": (0, 100)} if share else {"y_scale": "log2"}),
        }
        individual, together = [], []
        for a in ACTIVATIONS:
            lines = [
                display.series(str(n), {x: measure(cells[a, n, x]) for x in LEVELS}, scale) for n in SIZES
            ]
            individual.append(
                Plot(
                    f"{a}, individual",
                    lines,
                    "constrainedness",
                    marks=[0],
                    legend_title="variables",
                    ordered=True,
                    name=f"{name}-{a}",
                    **style,
                )
            )
            lines = [
                display.series(side, {n: measure(sides[a, n, side]) for n in SIZES}, scale) for side in SIDES
            ]
            together.append(Plot(f"{a}, grouped", lines, "variables", name=f"{name}-{a}-grouped", **style))
        blocks += [Heading(heading), *individual, *together]
    return blocks


def _neurons(summary: Summary) -> Estimate:
    """The interval is cut to the widths that were tried."""
    widths = NeuronSearch().widths
    value, low, high = summary["neurons"].estimate
    return Estimate(value, max(low, widths[0]), min(high, widths[-1]))
