"""How well a model does on labelled rows, and which rules its predictions break."""

from dataclasses import dataclass
from typing import final

import numpy as np

from tollens.core.table.cells import Cells
from tollens.core.table.columns import Columns
from tollens.exact.truth import Evaluator
from tollens.exact.verdicts import Verdicts
from tollens.tables.model import Model, Predictions
from tollens.tables.preparation import Problem
from tollens.tables.targets import agreement, exact_match


@final
@dataclass(frozen=True)
class Scores:
    """Shares from 0 to 1, over the labels that are known."""

    exact_match: float
    accuracy: float
    f1: float
    average_precision: float
    breaking: float  # rows whose prediction breaks a hard rule
    by_target: np.ndarray
    verdicts: Verdicts


def score(model: Model, problem: Problem, rows: np.ndarray) -> Scores:
    """The scores on some of the problem's rows."""
    columns, y = problem.columns.take(rows), problem.y[rows]
    found = model.predict(columns)
    wrong, known = agreement(model.targets, found.labels, y)
    truth, guess, chance = (array[~np.isnan(y)] for array in (y, found.labels, found.probabilities))
    verdicts = verdicts_on(found, problem, columns)
    hard = np.array([not rule.soft for rule in problem.rules], bool)
    with np.errstate(invalid="ignore"):
        return Scores(
            exact_match(wrong, known),
            1 - float(wrong.sum() / known.sum()),
            float(2 * (truth * guess).sum() / (truth.sum() + guess.sum())),
            average_precision(truth, chance) if truth.any() else np.nan,
            float(verdicts.broken[:, hard].any(axis=1).mean()),
            1 - wrong.sum(axis=0) / known.sum(axis=0),
            verdicts,
        )


def average_precision(truth: np.ndarray, chance: np.ndarray) -> float:
    """As scikit-learn's, whose import would be a tenth of a small fit."""
    ranked, positives = np.sort(chance), np.sort(chance[truth == 1])
    right, chosen = (len(each) - np.searchsorted(each, positives) for each in (positives, ranked))
    return float(np.mean(right / chosen))


def verdicts_on(found: Predictions, problem: Problem, columns: Columns) -> Verdicts:
    """Every rule, soft ones too, on the predictions as a user would get them."""
    predicted = {
        target.name: Cells(target.name, found.labels[:, at.start])
        if target.boolean
        else Cells(target.name, np.array(target.values, object)[found.choices(target, at)])
        for target, at in problem.targets
    }
    inputs = {name: columns[name] for name in columns if name not in predicted}
    return Evaluator(inputs | predicted, len(found.valid)).verdicts(problem.rules)
