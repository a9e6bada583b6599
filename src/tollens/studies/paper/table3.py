"""Table 3: Valiant's algorithm against the MLP, on random 3-CNF with 100 variables."""

from tollens.boolean import random_cnf
from tollens.core.estimates import Estimate
from tollens.report import Block, Heading, Plot, Table
from tollens.studies import display
from tollens.studies.estimators import learners_of
from tollens.studies.paper.experiment import Plan, Request, generated, interleaved
from tollens.studies.protocols import HoldOut
from tollens.studies.store import Store
from tollens.studies.subjects import Subject, in_file
from tollens.studies.summaries import Summary, grouped
from tollens.studies.work import Design

CLAUSES = (350, 400, 420, 431, 450)
PAPER = {
    ("valiant", "accuracy"): (0.62, 0.81, 0.91, 0.91, 0.95),
    ("mlp", "accuracy"): (0.99, 0.99, 1.00, 1.00, 1.00),
    ("valiant", "f1"): (0.37, 0.74, 0.88, 0.89, 0.92),
    ("mlp", "f1"): (0.99, 0.99, 1.00, 1.00, 1.00),
}
PAPER_TEST_POSITIVES = (124.7, 116.7, 108.0, 107.8, 92.5)
PAPER_MODELS = (2_087_158_074, 11_682_341, 1_964_898, 413_014, 47_582)

_LEARNERS = {"valiant": "Valiant", "mlp": "MLP"}
_SCORES = {
    "accuracy": "accuracy",
    "f1": "F1",
    "recall": "recall",
    "near_miss_rejected": "near misses rejected",
}
_SOURCES = {"generated": "Generated formulas", "authors": "The authors' datasets"}


def plan(request: Request) -> Plan:
    size = request.size(quick=10, full=100)
    families = [
        [generated(f"generated/v100c{m}", i, random_cnf, 100, m) for i in range(size)] for m in CLAUSES
    ]
    if request.data is not None:
        families += [_authors(request, clauses)[:size] for clauses in CLAUSES]
    # The paper's text says 80/20, but its counts of training and test rows are those of 75/25.
    design = Design(learners_of(list(_LEARNERS)), HoldOut(0.25), request.sampling(), request.seed)
    return Plan("table3", "Table 3: Valiant against the MLP", interleaved(families), design, _compare)


def _authors(request: Request, clauses: int) -> list[Subject]:
    return in_file(request.find(f"table3_datasets/v100c{clauses}.npz"), "authors")


def _compare(store: Store) -> list[Block]:
    groups = grouped(store.rows(), lambda row: (row["family"], row["learner"]))
    tables: list[Block] = []
    plots: list[Block] = []
    for source, heading in _SOURCES.items():
        own = {name: [groups[f"{source}/v100c{m}", name] for m in CLAUSES] for name in _LEARNERS}
        if own["mlp"][0].total:
            tables += [Heading(heading), _table(own)]
            plots.append(_plot(own, heading, source))
    return tables + plots


def _table(summaries: dict[str, list[Summary]]) -> Table:
    rows: list[list[object]] = [["Scored", *(f"{s.scored}/{s.total}" for s in summaries["mlp"])]]
    for column, score in _SCORES.items():
        for name, learner in _LEARNERS.items():
            means = [summary[column] for summary in summaries[name]]
            if any(mean.count for mean in means):
                cells = (f"{m.value:.3f} ({m.deviation:.2f})" if m.count > 1 else m.value for m in means)
                rows.append([f"{learner} {score}", *cells])
            if (name, column) in PAPER:
                rows.append(["(paper)", *(f"{value:.2f}" for value in PAPER[name, column])])
    for label, column, paper, places in [
        ("Test positives", "tested_positives", PAPER_TEST_POSITIVES, 1),
        ("Mean models", "models", PAPER_MODELS, 0),
    ]:
        rows.append([label, *(display.number(summary[column].value, places) for summary in summaries["mlp"])])
        rows.append(["(paper)", *(display.number(value, places) for value in paper)])
    caption = "Means, with standard deviations over the formulas in brackets."
    return Table(["Clauses", *map(str, CLAUSES)], rows, caption)


def _plot(summaries: dict[str, list[Summary]], title: str, name: str) -> Plot:
    series = []
    for learner, label in _LEARNERS.items():
        ours = {
            m: summary["accuracy"].estimate for m, summary in zip(CLAUSES, summaries[learner], strict=True)
        }
        theirs = dict(zip(CLAUSES, map(Estimate, PAPER[learner, "accuracy"]), strict=True))
        series += [display.series(label, ours), display.series(f"{label}, paper", theirs, dashed=True)]
    return Plot(title, series, "clauses", "accuracy, %", name=name)
