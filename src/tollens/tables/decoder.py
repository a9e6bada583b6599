"""From a network's logits to valid predictions."""

from dataclasses import dataclass
from typing import final

import numpy as np

from tollens.exact.arrays import Rules
from tollens.exact.verdicts import Truths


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
