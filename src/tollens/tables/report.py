"""What a fit found: a few lines for the terminal, JSON for programs, and a page."""

from collections import defaultdict
from typing import Any

import numpy as np

from tollens.exact.errors import some
from tollens.report import Heading, Plot, Series, Table, Text
from tollens.tables.fitting import Arm, Outcome
from tollens.tables.preparation import Problem
from tollens.tables.scoring import Scores

_MEASURES = {
    "exact_match": "Exact match",
    "accuracy": "Accuracy, over all targets",
    "f1": "F1 (micro)",
    "average_precision": "Average precision (micro)",
    "breaking": "Rows that break a rule",
}
_FOLD_FROM = 25


def type_lines(problem: Problem) -> list[str]:
    """The inferred type of each column."""
    kinds = defaultdict(list)
    for feature in problem.features:
        kinds[f"Inputs, {feature.kind}" if feature.width else "Not used"].append(feature.name)
    for target in problem.targets.each:
        classes = "" if target.boolean else f" ({some(target.values, 8)})"
        kinds[f"Targets, {'boolean' if target.boolean else 'category'}"].append(target.name + classes)
    return [f"{kind}: {some(names, 20)}" for kind, names in kinds.items()]


def _scored(outcome: Outcome) -> dict[str, Scores]:
    arms = {"Without rules": outcome.plain, "With rules": outcome.ruled}
    return {name: arm.scores for name, arm in arms.items() if arm and arm.scores}


def score_table(outcome: Outcome) -> Table:
    """The scores on held-out rows, side by side."""
    scored = _scored(outcome)
    rows = [[title, *(_share(getattr(s, key)) for s in scored.values())] for key, title in _MEASURES.items()]
    return Table([f"On {outcome.held_out:,} held-out rows", *scored], rows)


def _share(value: float) -> str | None:
    return None if np.isnan(value) else f"{value:.1%}"


def summary(outcome: Outcome) -> dict[str, Any]:
    """The findings as JSON holds them."""
    problem = outcome.problem

    def measures(scores: Scores) -> dict[str, float | None]:
        return {key: None if np.isnan(value := getattr(scores, key)) else value for key in _MEASURES}

    return {
        "rows": len(problem.y),
        "labelled": outcome.labelled,
        "held_out": outcome.held_out,
        "inputs": {feature.name: feature.kind for feature in problem.features},
        "targets": {t.name: "boolean" if t.boolean else list(t.values) for t in problem.targets.each},
        "compiled": problem.layer.wiring is not None,
        "networks": [run.shape.name for run in outcome.ruled.team],
        "scores": {name.lower().replace(" ", "_"): measures(s) for name, s in _scored(outcome).items()},
        "notes": outcome.notes,
    }


def blocks(outcome: Outcome) -> list[Any]:
    """The report, as plain data for `render_page`."""
    problem, rows = outcome.problem, len(outcome.problem.y)
    counts = (
        f"Trained on {rows:,} rows, of which {outcome.labelled:,} have labels. Rules: {len(problem.rules):,}."
    )
    parts: list[Any] = [Text(counts), *map(Text, outcome.notes)]
    if outcome.held_out:
        caveat = (
            "These rows chose the networks and when to stop, so the scores lean a little high. "
            "The saved model adds one more network, which was trained on them too."
        )
        parts += [Heading("Scores"), score_table(outcome), Text(caveat), _by_target(outcome)]
    parts += [Heading("Rules"), _by_rule(outcome)]
    if outcome.held_out:
        parts += [Heading("Learning curves"), _curves(outcome), _networks(outcome.ruled)]
    return [*parts, Heading("Columns"), *map(Text, type_lines(problem))]


def _by_target(outcome: Outcome) -> Table:
    scored, names = _scored(outcome), outcome.problem.targets.names
    rows = [[name, *(_share(s.by_target[i]) for s in scored.values())] for i, name in enumerate(names)]
    return Table(["Target", *scored], rows, "Accuracy for each target", folded=len(rows) > _FOLD_FROM)


def _by_rule(outcome: Outcome) -> Table:
    problem, scored = outcome.problem, _scored(outcome)
    verdicts = [problem.verdicts, *(scores.verdicts for scores in scored.values())]
    counts = np.array([problem.verdicts.undecided.sum(0), *(each.broken.sum(0) for each in verdicts)]).T
    rows = [
        [problem.rules[i].label, "soft" if problem.rules[i].soft else "enforced", *counts[i].tolist()]
        for i in np.argsort(-counts[:, 1:].sum(1), kind="stable")
    ]
    columns = ["Rule", "Kind", "Undecided in the table", "Broken in the table"]
    columns += [f"Broken by predictions {name.lower()}" for name in scored]
    caption = "Rows for each rule, most often broken first. Predictions are for the held-out rows"
    return Table(columns, rows, caption, folded=len(rows) > _FOLD_FROM)


def _curves(outcome: Outcome) -> Plot:
    runs = [(run, False) for run in outcome.ruled.tried]
    runs += [(run, True) for run in (outcome.plain.team[:1] if outcome.plain else ())]
    series = [
        Series(
            run.shape.name + ", without rules" * plain,
            list(dict(run.curve)),
            list(dict(run.curve).values()),
            dashed=plain,
        )
        for run, plain in runs
    ]
    return Plot(
        "Error on held-out rows", series, x_label="Step", y_label="Brier score", name="learning-curves"
    )


def _networks(arm: Arm) -> Table:
    chosen = {run.shape for run in arm.team}
    rows = [
        [
            run.shape.name,
            "-".join(map(str, run.shape.hidden)),
            run.shape.dropout,
            run.steps,
            run.later_steps,
            run.error,
            "yes" if run.shape in chosen else "no",
        ]
        for run in arm.tried
    ]
    columns = ["Network", "Layers", "Dropout", "Steps on labels", "Steps with unlabelled rows", "Brier score"]
    return Table([*columns, "Used"], rows, "The networks tried, each at its best step")
