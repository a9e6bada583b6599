"""What any study shows and writes: its tables, its figures and its failures."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from heapq import nsmallest
from itertools import islice, pairwise
from pathlib import Path
from textwrap import fill

from tollens.core.estimates import Estimate
from tollens.report import Block, Heading, Plot, Table, Text, write_page
from tollens.studies import display
from tollens.studies.protocols import PAC_CONFIDENCE, LearningCurve, NeuronSearch
from tollens.studies.results import Row, Status, write_csv
from tollens.studies.store import Store
from tollens.studies.summaries import Group, Summary, by_family, records
from tollens.studies.work import Design

MOST_ROWS = 500  # of single results on a page; results.csv has them all
MOST_FAMILIES = 40
MOST_CURVES = 8

NEAR_MISSES = (
    "A near miss is a non-model one flip from a held-out model. Read it beside recall: a learner that "
    "rejects everything rejects every near miss."
)
_PERFECT = ["Perfect % of all", "Perfect % of scored"]
_SHORTCUT = ["Recall %", "Near misses rejected %"]


@dataclass(frozen=True)
class Findings:
    """A finished study in brief. It prints as the command does.

    Attributes:
        shown: the headings, paragraphs and tables that it prints.
        summary: the rows of `summarise`, as dicts.
        failures: the first results that have no score, with the commonplace lack of models last.
        statuses: how many results have each status.
    """

    shown: Sequence[Heading | Text | Table]
    summary: list[Row]
    failures: list[Row]
    statuses: Counter[str]

    @property
    def unscored(self) -> str:
        """A sentence that counts the failures, if there are any."""
        counts = ", ".join(f"{n:,} {status}" for status, n in self.statuses.items() if status != Status.OK)
        return counts and f"Of {self.statuses.total():,} results, these have no score: {counts}."

    def __str__(self) -> str:
        return "\n\n".join(b.compact() if isinstance(b, Table) else fill(b.text, 100) for b in self.shown)


def publish(
    folder: Path | None,
    store: Store,
    design: Design,
    title: str = "Learnability study",
    headline: Sequence[Block] = (),
) -> Findings:
    """Write `results.csv`, `report.html` and the figures. A `headline` replaces the usual figures."""
    groups = by_family(store.rows())
    statuses = Counter(row["status"] for row in store.rows())
    failed = (row for row in store.rows() if row["status"] != Status.OK)
    failures = nsmallest(MOST_ROWS, failed, key=lambda row: row["status"] == Status.TOO_FEW_MODELS)
    shown = _for_terminal(headline) or [_scores(groups, design, brief=True)]
    findings = Findings(shown, records(groups), failures, statuses)
    if folder is not None:
        write_csv(folder / "results.csv", store.rows())
        scores = _scores(groups, design, folded=bool(headline))
        blocks = [
            Text(_method(design)),
            *headline,
            Heading("Scores"),
            scores,
            *(() if headline else _plots(groups, design)),
            _single_results(store),
            *_failures(findings),
            Heading("Settings"),
            Table(
                ["Setting", "Value"],
                [*_flattened(store.settings), *(["software", v] for v in store.versions())],
            ),
        ]
        write_page(folder / "report.html", title, blocks, figures=folder / "figures")
    return findings


def _for_terminal(blocks: Sequence[Block]) -> list[Heading | Text | Table]:
    """All but the plots and their headings."""
    return [
        block
        for block, following in pairwise([*blocks, None])
        if isinstance(block, Text | Table) or (isinstance(block, Heading) and not isinstance(following, Plot))
    ]


def _method(design: Design) -> str:
    sampling = design.sampling
    uniform, near = (
        f"{sampling.non_models:,} uniform non-models",
        f"{sampling.near_per_model} near misses a model",
    )
    negatives = {"uniform": uniform, "near": near, "mixed": f"{uniform}, with {near}"}[sampling.negatives]
    size = f"{sampling.models:,} models and {negatives}"
    return (
        f"Protocol: {design.protocol}, with seed {design.seed}. A formula's dataset has up to {size}, all "
        "distinct. Bars and bands are 95% confidence intervals."
    )


def _scores(
    groups: dict[Group, Summary], design: Design, *, brief: bool = False, folded: bool = False
) -> Table:
    keys, note = ["Family", "Learner"], "A formula with no score counts as not perfect."
    columns = [
        "Accuracy %",
        *_SHORTCUT,
        "Worst accuracy %",
        *(() if brief else ["Balanced %", "F1 %"]),
        *_PERFECT,
    ]
    if isinstance(design.protocol, NeuronSearch):
        columns = [*_PERFECT, "Mean neurons", *_SHORTCUT]
        note += " Neurons, recall and near misses are those of the formulas that were learned."
    elif isinstance(design.protocol, LearningCurve):
        keys, columns, note = [*keys, "Training rows"], columns[:-2], "Each repeat counts as a formula."
        groups = {group: summary for group, summary in groups.items() if group.train_size} or groups
    columns = [*columns, "Formulas", "Scored", "Median positives"]
    if not brief or any(summary.samplers["heuristic"] for summary in groups.values()):
        columns.append("Sampler")
    rows = ((group[: len(keys)], summary) for group, summary in groups.items())
    caption = "Each family and learner" if folded else f"{note} {NEAR_MISSES}"
    return display.table(keys, rows, columns, caption, folded=folded)


def _plots(groups: dict[Group, Summary], design: Design) -> list[Plot]:
    families = list(dict.fromkeys(group.family for group, summary in groups.items() if summary.scored))
    if isinstance(design.protocol, LearningCurve):
        curves = enumerate(families[:MOST_CURVES], start=1)
        return [plot for place, family in curves for plot in _curves(groups, design, family, place)]

    def dots(name: str, title: str, unit: str, figure: Callable[[Summary], Estimate]) -> Plot:
        shown = [(g, summary) for g, summary in groups.items() if g.family in families[:MOST_FAMILIES]]
        points = {n: {g.family: figure(s) for g, s in shown if g.learner == n} for n in design.learners}
        share = unit.startswith("%")
        series = [display.series(learner, values, 100 if share else 1) for learner, values in points.items()]
        limits = (0, 100) if share and name != "accuracy" else None
        caption = f"The first {MOST_FAMILIES} families." if len(families) > MOST_FAMILIES else ""
        return Plot(title, series, y_label=unit, y_limits=limits, caption=caption, name=name)

    if not families:
        return []
    searched = isinstance(design.protocol, NeuronSearch)
    return [
        dots("neurons", "Fewest neurons", "mean over learned formulas", lambda s: s["neurons"].estimate)
        if searched
        else dots("accuracy", "Accuracy", "% of held-out rows", lambda s: s["accuracy"].estimate),
        dots("perfect", "Learned perfectly", "% of all formulas", lambda s: s.perfect_of_all),
        dots("recall", "Recall", "% of held-out models", lambda s: s["recall"].estimate),
        dots(
            "near-misses",
            "Near misses rejected",
            "% of near misses",
            lambda s: s["near_miss_rejected"].estimate,
        ),
    ]


def _curves(groups: dict[Group, Summary], design: Design, family: str, place: int) -> list[Plot]:
    def curve(learner: str, column: str) -> dict[int, Estimate]:
        own = {g.train_size: s for g, s in groups.items() if g[:2] == (family, learner) and g.train_size}
        return {size: summary[column].estimate for size, summary in own.items()}

    accuracy = [display.series(name, curve(name, "accuracy")) for name in design.learners]
    shortcut = [
        display.series(f"{name}, {label}", curve(name, column), dashed=column == "recall")
        for name in design.learners
        for column, label in (("near_miss_rejected", "rejected"), ("recall", "recall"))
    ]
    caption = ""
    if isinstance(design.protocol, LearningCurve) and design.protocol.iid:
        bound = curve(next(iter(design.learners)), "pac_accuracy")
        accuracy.append(display.series("PAC bound", bound, dashed=True))
        caption = f"Any consistent k-CNF learner is above the bound with probability {PAC_CONFIDENCE:g}."
    return [
        Plot(f"{title}: {family}", series, "training rows", "%", "log", caption=note, name=f"{name}-{place}")
        for title, series, note, name in [
            ("Accuracy", accuracy, caption, "curve"),
            ("Near misses and recall", shortcut, "", "near-miss-curve"),
        ]
    ]


def _single_results(store: Store) -> Table:
    rows = list(islice((row for row in store.rows() if row["status"] == Status.OK), MOST_ROWS))
    plain = ["formula", "family", "learner", "sampler", "positives", "train_size", "repeat", "neurons"]
    plain = [column for column in plain if any(row[column] is not None for row in rows)]
    shares = {"accuracy": "Accuracy %", "recall": _SHORTCUT[0], "near_miss_rejected": _SHORTCUT[1]}
    return Table(
        [*(column.capitalize().replace("_", " ") for column in plain), *shares.values()],
        [[*(row[c] for c in plain), *(display.percent(row[c], 2) for c in shares)] for row in rows],
        f"The first {MOST_ROWS} results; results.csv has all" if len(rows) == MOST_ROWS else "Each formula",
        folded=True,
    )


def _failures(findings: Findings) -> list[Block]:
    if not findings.failures:
        return [Heading("Failures"), Text("None: every formula has a score.")]
    learners: dict[tuple[str, ...], dict[str, None]] = defaultdict(dict)
    for row in findings.failures:
        learners[row["formula"], row["family"], row["status"], row["detail"]][row["learner"]] = None
    rows = [[*key[:2], ", ".join(names), *key[2:]] for key, names in learners.items()]
    many, cut = len(rows) > MOST_FAMILIES, len(findings.failures) == MOST_ROWS
    caption = "The first of them; results.csv has all" if cut else "Each failure" if many else ""
    listing = Table(["Formula", "Family", "Learners", "Status", "Detail"], rows, caption, folded=many)
    return [Heading("Failures"), Text(findings.unscored), listing]


def _flattened(settings: Row) -> list[list[str]]:
    """A line for each setting, and for each learner."""
    learners = {f"learner {name}": value for name, value in settings["learners"].items()}
    lines = {name: value for name, value in settings.items() if name != "learners" and value != {}} | learners
    return [
        [name, ", ".join(f"{k}={v}" for k, v in value.items()) if isinstance(value, dict) else str(value)]
        for name, value in lines.items()
    ]
