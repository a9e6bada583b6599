"""Table 1: the 200-100 MLP on graph colouring and clique formulas."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from tollens.boolean import Cnf, colouring_cnf, flat_graph, morphed_colouring_cnf, random_clique_cnf
from tollens.core.estimates import Estimate
from tollens.report import Block, Plot, Table, Text
from tollens.studies import display
from tollens.studies.estimators import learners_of
from tollens.studies.pages import NEAR_MISSES
from tollens.studies.paper.experiment import Plan, Request, generated, interleaved
from tollens.studies.protocols import KFold
from tollens.studies.store import Store
from tollens.studies.subjects import Subject, files_in
from tollens.studies.summaries import grouped
from tollens.studies.work import Design

QUICK_TIMEOUT, FULL_TIMEOUT = 5, 600


class Family(NamedTuple):
    """A row: its formulas' generator, and the paper's mean accuracy, minimum accuracy and % perfect."""

    name: str
    generator: Callable[..., Cnf]
    arguments: tuple[Any, ...]
    paper: tuple[float, float, float]


def flat_colouring_cnf(nodes: int, edges: int, *, seed: int, timeout: float) -> Cnf:
    """A stand-in for one of SATLIB's flat formulas."""
    return colouring_cnf(flat_graph(nodes, edges, seed=seed), 3)


_FLAT = {
    (30, 60): (99.92, 99.46, 65.0),
    (50, 115): (99.97, 99.17, 89.0),
    (75, 180): (99.98, 99.40, 94.0),
    (100, 239): (99.97, 99.21, 88.0),
    (125, 301): (99.98, 99.21, 90.0),
    (150, 360): (99.98, 99.60, 91.9),
    (175, 417): (99.84, 98.44, 73.2),
    (200, 479): (99.82, 98.24, 64.1),
}
_PERFECT = (100.0, 100.0, 100.0)
_MORPHED = [  # the morph ratio is 2 to the minus place
    *[_PERFECT] * 4,
    (99.95, 99.47, 75.0),
    (99.79, 99.20, 26.0),
    (99.93, 99.47, 66.0),
    (100.0, 99.84, 98.0),
    (99.99, 99.84, 96.0),
]
_CLIQUE = {50: (100.0, 99.88, 97.0), 100: (100.0, 99.76, 98.0), 150: (100.0, 99.88, 96.0)}
_RING = "sw100-8-p0-c5"  # the ring lattice itself, of which there is one

FAMILIES = [
    *(Family(f"flat{n}-{e}", flat_colouring_cnf, (n, e), paper) for (n, e), paper in _FLAT.items()),
    *(Family(f"sw100-8-lp{i}-c5", morphed_colouring_cnf, (100, 2.0**-i), p) for i, p in enumerate(_MORPHED)),
    Family(_RING, morphed_colouring_cnf, (100, 0.0), _PERFECT),
    *(Family(f"clique{nodes}", random_clique_cnf, (nodes,), paper) for nodes, paper in _CLIQUE.items()),
]


def plan(request: Request) -> Plan:
    sampling = request.sampling(FULL_TIMEOUT if request.full else QUICK_TIMEOUT, heuristic_fallback=True)
    design = Design(learners_of("mlp"), KFold(), sampling, request.seed)
    subjects = interleaved([_subjects(family, request) for family in FAMILIES])
    source = "generated" if request.data is None else "SATLIB's"
    note = (
        f"The colouring formulas are {source}, and the clique formulas are generated. The heuristic sampler, "
        f"which has no guarantee, took over where no other finished in {sampling.timeout:g} s."
    )
    title = "Table 1: colouring and clique formulas"
    return Plan(f"table1, {source}", title, subjects, design, partial(_compare, note))


def _subjects(family: Family, request: Request) -> list[Subject]:
    size = 1 if family.name == _RING else request.size(quick=2, full=100)
    if request.data is None or family.generator is random_clique_cnf:
        return [generated(family.name, number, family.generator, *family.arguments) for number in range(size)]
    paths = files_in(request.find(f"satlib/{family.name}"))
    return [Subject(path.name, family.name, path) for path in paths[:size]]


def _compare(note: str, store: Store) -> list[Block]:
    groups = grouped(store.rows(), lambda row: row["family"])
    columns = [
        "Scored",
        "Accuracy %",
        "Worst accuracy %",
        "Perfect % of all",
        "Recall %",
        "Near misses rejected %",
        "Sampler",
    ]
    rows = []
    for family in FAMILIES:
        summary = groups[family.name]
        scored, *ours, recall, rejected, sampler = (display.CELLS[name](summary) for name in columns)
        theirs = (f"{value:.{places}f}" for value, places in zip(family.paper, (2, 2, 1), strict=True))
        pairs = [cell for pair in zip(ours, theirs, strict=True) for cell in pair]
        rows.append([family.name, f"{scored}/{summary.total}", *pairs, recall, rejected, sampler])
    header = [
        "Family",
        "Scored",
        "Mean %",
        "Paper",
        "Worst accuracy %",
        "Paper",
        "Perfect %",
        "Paper",
        *columns[-3:],
    ]
    perfect = [
        display.series("Tollens", {f.name: groups[f.name].perfect_of_all for f in FAMILIES}),
        display.series("paper", {f.name: Estimate(f.paper[2]) for f in FAMILIES}, scale=1),
    ]
    shortcut = [
        display.series(label, {f.name: groups[f.name][column].estimate for f in FAMILIES})
        for label, column in (("recall", "recall"), ("near misses rejected", "near_miss_rejected"))
    ]
    return [
        Table(header, rows, NEAR_MISSES),
        Text(note),
        Plot("Learned perfectly", perfect, y_label="% of formulas", y_limits=(0, 100), name="perfect"),
        Plot("Recall and near misses", shortcut, y_label="%", y_limits=(0, 100), name="near-misses"),
    ]
