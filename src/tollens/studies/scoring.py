"""Training on one split, and the scores of the held-out rows and of their near misses."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tollens.boolean import Cnf
from tollens.learners.examples import as_input, near_misses, row_keys
from tollens.studies.datasets import Dataset
from tollens.studies.results import Row

FLIPS = 2000


@dataclass(frozen=True, eq=False)
class Split:
    """Which rows of a dataset train a learner and which test it. `flips` is its share of `FLIPS`."""

    dataset: Dataset
    formula: Cnf | None
    train: np.ndarray
    test: np.ndarray
    seed: int
    flips: int = FLIPS

    def fit(self, estimator: Any) -> "Trial":
        """Train the estimator, in place, and predict the held-out rows."""
        rows, labels = self.dataset.for_training(self.train)
        estimator.fit(as_input(estimator, rows), labels.astype(int))
        return Trial(self, estimator, _accepts(estimator, self.dataset.rows[self.test]))

    def unseen_near_misses(self) -> np.ndarray:
        """Near misses of the held-out models. In a small formula some are training rows, and are left out."""
        rows, labels = self.dataset.rows, self.dataset.labels
        if self.formula is None:
            return rows[:0]
        missed, _ = near_misses(self.formula, rows[self.test[labels[self.test]]], self.flips, self.seed)
        seen = set(row_keys(rows[self.train]))
        return missed[[key not in seen for key in row_keys(missed)]]


@dataclass(frozen=True, eq=False)
class Trial:
    """A fitted learner, and which of its split's held-out rows it accepts."""

    split: Split
    model: Any
    accepted: np.ndarray

    @property
    def truth(self) -> np.ndarray:
        return self.split.dataset.labels[self.split.test]

    @property
    def errors(self) -> int:
        return int(np.count_nonzero(self.accepted != self.truth))


def _accepts(model: Any, rows: np.ndarray) -> np.ndarray:
    if not len(rows):
        return np.zeros(0, bool)
    answers = np.asarray(model.predict(as_input(model, rows))).reshape(len(rows))
    if not ((answers == 0) | (answers == 1)).all():
        raise ValueError("predict gave values other than 0 and 1; a study needs a classifier")
    return answers == 1


def scores(trials: Iterable[Trial]) -> Row:
    """The score columns, from counts pooled over the trials. Each model is dropped once it is counted."""
    confusion, missed = np.zeros(4, int), np.zeros(2, int)
    for trial in trials:
        confusion += np.bincount(2 * trial.truth + trial.accepted, minlength=4)
        missed += np.bincount(_accepts(trial.model, trial.split.unseen_near_misses()), minlength=2)
        del trial
    true_no, false_yes, false_no, true_yes = confusion.tolist()
    rejected, accepted = missed.tolist()
    positives, negatives, wrong = true_yes + false_no, true_no + false_yes, false_yes + false_no
    return {
        "accuracy": (true_yes + true_no) / (positives + negatives),
        "balanced_accuracy": (true_yes / positives + true_no / negatives) / 2 if negatives else None,
        "f1": 2 * true_yes / (2 * true_yes + wrong),
        "recall": true_yes / positives,
        "near_miss_rejected": rejected / (rejected + accepted) if rejected + accepted else None,
        "perfect": int(not wrong),
        "tested": positives + negatives,
        "tested_positives": positives,
        "near_misses": rejected + accepted,
    }
