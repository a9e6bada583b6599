"""What training minimises: the labels' likelihood under the rules, and a penalty for the other rules."""

from collections.abc import Sequence
from typing import final

import numpy as np

from tollens.core.table.columns import Columns
from tollens.exact import kernels
from tollens.exact.arrays import Rules
from tollens.exact.truth import truths_of
from tollens.syntax import Rule
from tollens.tables.targets import Targets

# A Boolean target with no labels at all is drawn gently to this logit: false, unless a rule says otherwise.
_DEFAULT_LOGIT, _DEFAULT_WEIGHT = -4.0, 0.01


@final
class Objective:
    """The losses on rows of one table. `x` holds its inputs, and `y` its labels with NaN for unknown.

    Training needs only the slopes of a batch's mean loss along its logits. For -log P(labels | the rules
    hold), they are the marginals under the rules, less those under the labels too.
    """

    def __init__(
        self,
        x: np.ndarray,
        y: np.ndarray,
        columns: Columns,
        targets: Targets,
        layer: Rules,
        fuzzy: Sequence[Rule],
    ) -> None:
        self.x, self._y, self._layer = x, y, layer
        self._known = layer.known(columns, len(x))
        self._penalty = None
        if fuzzy:
            from tollens.tables.penalty import Penalty

            self._penalty = Penalty(fuzzy, targets, columns)
        empty = np.isnan(y)
        self.unlabelled, self._incomplete = np.flatnonzero(empty.all(axis=1)), empty.any(axis=1)
        self._never_labelled = np.flatnonzero(empty.all(axis=0) & targets.booleans)

    def biases(self, rows: np.ndarray) -> np.ndarray:
        """The logits to start from: their marginals under the rules are about the labels' frequencies."""
        y = self._y[rows]
        wanted = _logit((np.nansum(y, axis=0) + 0.1) / ((~np.isnan(y)).sum(axis=0) + 0.2))
        count = min(len(rows), 64 if self._layer.knowledge.inputs else 1)
        logits, known = wanted.copy(), self._known[rows[np.linspace(0, len(y) - 1, count).astype(int)]]
        for _ in range(60):
            found = self._layer.sweep(np.tile(logits, (count, 1)), known)[1].astype(np.float32).mean(axis=0)
            settled = (found < 1e-30) | (found == 1)  # by the rules alone
            logits += 0.3 * (wanted - _logit(found.clip(1e-6, 1 - 1e-6))).clip(-3, 3) * ~settled
        logits[self._never_labelled] = _DEFAULT_LOGIT
        return logits.clip(-30, 10)

    def supervised(self, logits: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The slopes on labelled rows."""
        marginals, wanted = self._layer.sweep(logits, self._known[rows])[1], self._y[rows]
        if len(gaps := np.flatnonzero(self._incomplete[rows])):
            observed = self._known[rows[gaps]]
            observed[:, : wanted.shape[1]] = truths_of(wanted[gaps])
            wanted = wanted.astype(float)
            wanted[gaps] = self._layer.sweep(logits[gaps], observed)[1]
        return (marginals - wanted) / len(rows) + self._unsupervised(logits, marginals, rows)[1]

    def self_taught(self, logits: np.ndarray, teacher: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The slopes on unlabelled rows: towards the teacher's best valid labels, by their probability."""
        known = self._known[rows]
        top, guess = self._layer.sweep(teacher, known, kernels.BEST)
        trust = np.exp(top - self._layer.sweep(teacher, known, kernels.TOTAL)[0])
        marginals = self._layer.sweep(logits, known)[1]
        slopes = (marginals - guess) * trust[:, None] / len(rows)
        return slopes + self._unsupervised(logits, marginals, rows)[1]

    def brier(self, logits: np.ndarray, rows: np.ndarray) -> float:
        """The squared error of the probabilities, summed over the known labels, for a mean row.

        Labels cannot judge a target that has none, so then the rules' cost counts too.
        """
        marginals = self._layer.sweep(logits, self._known[rows])[1]
        error = float(np.nansum(np.square(marginals - self._y[rows]))) / len(rows)
        return error + (self._unsupervised(logits, marginals, rows)[0] if len(self._never_labelled) else 0)

    def _unsupervised(
        self, logits: np.ndarray, marginals: np.ndarray, rows: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """The cost that needs no labels, and its slopes."""
        cost, slopes = self._penalty(marginals, rows) if self._penalty else (0.0, np.zeros_like(logits))
        if len(self._never_labelled):
            drift = logits[:, self._never_labelled] - _DEFAULT_LOGIT
            cost += _DEFAULT_WEIGHT * float(np.square(drift).sum()) / len(rows)
            slopes[:, self._never_labelled] += 2 * _DEFAULT_WEIGHT * drift / len(rows)
        return cost, slopes


def _logit(chances: np.ndarray) -> np.ndarray:
    return np.log(chances / (1 - chances))
