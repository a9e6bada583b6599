"""From a network's logits to probabilities and valid predictions, on arrays, so that no torch is loaded."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import final

import numpy as np

from tollens.core.table_cells import Cells
from tollens.exact.knowledge import Knowledge
from tollens.exact.solving import best_models, extendable
from tollens.exact.verdicts import Truths
from tollens.exact.wiring import IMPOSSIBLE, Wiring
from tollens.tables.sweep import sweep

# Work is a circuit's items times the rows. NumPy's cost for each call counts as this many more rows.
_ROWS_PER_CALL = 1_000
_WORTH_LOADING_NUMBA = 100_000_000
_LARGE_CIRCUIT = 20_000  # items


@final
class Rules:
    """What a `RuleLayer` holds. Without a `wiring` there are no marginals, and `best` uses MaxSAT."""

    def __init__(self, knowledge: Knowledge, wiring: Wiring | None) -> None:
        self.knowledge, self.wiring, self._work = knowledge, wiring, 0

    def known(self, columns: Mapping[str, Cells], rows: int) -> Truths:
        """What each row's inputs settle, after a place for each label."""
        known = np.zeros((rows, self.knowledge.variables), np.int8, order="F")
        known[:, len(self.knowledge.outputs.labels) :] = self.knowledge.conditions(columns, rows)
        return known

    def feasible(self, known: Truths) -> np.ndarray:
        """Which rows have a valid way to fill in their unknown labels."""
        if self.wiring is None:
            return extendable(self.knowledge.formula, np.ascontiguousarray(known))
        return self.best(np.zeros((len(known), len(self.knowledge.outputs.labels)), np.float32), known)[0]

    def best(self, logits: np.ndarray, known: Truths) -> tuple[np.ndarray, np.ndarray]:
        """Which rows have a valid output, and the most probable one of each."""
        if self.wiring is not None:
            return self._sweep(logits, known, best=True)
        gains, outputs = logits.astype(float), self.knowledge.outputs
        for members in outputs.groups.values():  # only a group's best class gains
            group = [outputs.columns[member] for member in members]
            gains[:, group] -= gains[:, group].max(axis=1, keepdims=True) - 1e-6
        models, valid = best_models(self.knowledge.formula, gains, gains > 0, np.ascontiguousarray(known))
        return valid, models.astype(np.float32)

    def marginals(self, logits: np.ndarray, known: Truths) -> tuple[np.ndarray, np.ndarray]:
        """Which rows have a valid output, and each label's probability under the rules."""
        valid, chances = self._sweep(logits, known, best=False)
        return valid, np.minimum(chances, 1, out=chances)

    def _sweep(self, logits: np.ndarray, known: Truths, *, best: bool) -> tuple[np.ndarray, np.ndarray]:
        """In NumPy, until that has cost about as much as it takes to load the kernel."""
        assert self.wiring is not None
        self._work += len(self.wiring.items) * (len(logits) + _ROWS_PER_CALL)
        if self._work < _WORTH_LOADING_NUMBA and len(self.wiring.items) < _LARGE_CIRCUIT:
            totals, result = sweep(self.wiring, logits, known, best=best)
        else:
            from tollens.exact import kernels

            totals, result = kernel_sweep(
                self.wiring, logits, known, kernels.BEST if best else kernels.MARGINALS
            )
        return totals > IMPOSSIBLE / 2, result.astype(np.float32, copy=False)


def kernel_sweep(
    wiring: Wiring, logits: np.ndarray, known: Truths, mode: int
) -> tuple[np.ndarray, np.ndarray]:
    """`kernels.sweep`, with each logit as its label's log weight, as in `sweep`."""
    from tollens.exact import kernels

    arrays = np.ascontiguousarray(logits, float), np.ascontiguousarray(known)
    return kernels.sweep(wiring, np.zeros(logits.shape[1], bool), *arrays, mode)


@final
@dataclass(frozen=True)
class Decoder:
    """The rules of a model.

    Attributes:
        layer: all the hard rules. Every prediction obeys it.
        relaxed: where `layer` has no circuit, a part of the rules that has one, for probabilities.
        nonempty: the rules, and that some label is true. With many uncertain labels the likeliest single
            outcome is often "none at all", though no labelled row is like that.
    """

    layer: Rules
    relaxed: Rules | None = None
    nonempty: Rules | None = None

    def predict(self, logits: np.ndarray, known: Truths) -> tuple[np.ndarray, np.ndarray]:
        """Which rows have a valid output, and their most probable valid labels."""
        valid, labels = self.layer.best(logits, known)
        if self.nonempty is not None and len(rows := np.flatnonzero(valid & ~labels.any(axis=1))):
            allowed, better = self.nonempty.best(logits[rows], known[rows])
            labels[rows[allowed]] = better[allowed]
        return valid, labels
