"""A layer's rules on NumPy arrays, for callers that need no gradient and should load no torch."""

from collections.abc import Mapping
from typing import final

import numpy as np

from tollens.core.table.cells import Cells
from tollens.exact import kernels
from tollens.exact.knowledge import Knowledge
from tollens.exact.solving import best_models, extendable
from tollens.exact.verdicts import Truths
from tollens.exact.wiring import Wiring, impossible


@final
class Rules:
    """What a `RuleLayer` holds. Without a `wiring` there are no marginals, and `best` uses MaxSAT."""

    def __init__(self, knowledge: Knowledge, wiring: Wiring | None) -> None:
        self.knowledge, self.wiring = knowledge, wiring

    def known(self, columns: Mapping[str, Cells], rows: int) -> Truths:
        """What each row's inputs settle, after a place for each label."""
        known = np.zeros((rows, self.knowledge.variables), np.int8)
        known[:, len(self.knowledge.outputs.labels) :] = self.knowledge.conditions(columns, rows)
        return known

    def feasible(self, known: Truths) -> np.ndarray:
        """Which rows have a valid way to fill in their unknown labels."""
        if self.wiring is None:
            return extendable(self.knowledge.formula, known)
        return self.best(np.zeros((len(known), len(self.knowledge.outputs.labels))), known)[0]

    def best(self, logits: np.ndarray, known: Truths) -> tuple[np.ndarray, np.ndarray]:
        """Which rows have a valid output, and the most probable one of each."""
        if self.wiring is not None:
            totals, labels = self.sweep(logits, known, kernels.BEST)
            return ~impossible(totals), labels
        gains, outputs = logits.astype(float), self.knowledge.outputs
        for members in outputs.groups.values():  # a shift changes no choice; only the best class gains
            group = [outputs.columns[member] for member in members]
            gains[:, group] -= gains[:, group].max(axis=1, keepdims=True) - 1e-6
        models, valid = best_models(self.knowledge.formula, gains, gains > 0, known)
        return valid, models

    def marginals(self, logits: np.ndarray, known: Truths) -> tuple[np.ndarray, np.ndarray]:
        """Which rows have a valid output, and each label's probability under the rules."""
        totals, chances = self.sweep(logits, known)
        return ~impossible(totals), np.minimum(chances, 1, out=chances)

    def sweep(
        self, logits: np.ndarray, known: Truths, mode: int = kernels.MARGINALS
    ) -> tuple[np.ndarray, np.ndarray]:
        """See `kernels.sweep`. A true label weighs its logit, and a false one nothing.

        That differs from the log of a probability only by what all of a row's models share.
        """
        assert self.wiring is not None
        arrays = np.require(logits, np.float64, ("C", "W")), np.require(known, np.int8, ("C", "W"))
        return kernels.sweep(self.wiring, np.zeros(logits.shape[1], bool), *arrays, mode)
