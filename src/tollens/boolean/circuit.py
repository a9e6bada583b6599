"""A compiled formula: a smooth decision-DNNF circuit, as plain arrays."""

from dataclasses import dataclass
from typing import final

import numpy as np

from tollens.boolean.cnf import Ints, starts_of

POSITIVE, NEGATIVE, FREE, NODE = range(4)
KIND_BITS = 2
KIND_MASK = (1 << KIND_BITS) - 1


@final
@dataclass(frozen=True, eq=False)
class Circuit:
    """A node is the OR of its branches, and a branch is the AND of its items.

    Node `i` has the branches `branches[i]` to `branches[i + 1]`: one, or two that share no model.
    Branch `b` has the items `starts[b]` to `starts[b + 1]`, which share no variable. By its kind, an item
    says that the variable `target` is true (POSITIVE), false (NEGATIVE) or either (FREE), or is the
    earlier node `target` (NODE). Both branches of a node cover the same variables.

    The last node is the root. It has one branch, which covers every compiled variable exactly once along
    any path, or none if there is no model. Variables are numbered from 1, as in the formula.
    """

    variables: int
    branches: Ints
    starts: Ints
    items: Ints  # target << KIND_BITS | kind

    @property
    def nodes(self) -> int:
        """The number of nodes."""
        return len(self.branches) - 1

    @property
    def kinds(self) -> Ints:
        """The kind of each item."""
        return (self.items & KIND_MASK).astype(np.uint8)

    @property
    def targets(self) -> Ints:
        """The variable or node of each item."""
        return self.items >> KIND_BITS

    @property
    def satisfiable(self) -> bool:
        """Whether there is a model."""
        return bool(self.branches[-1] > self.branches[-2])

    def without_auxiliaries(self, variables: int) -> "Circuit":
        """The circuit over the first `variables` only, which must determine the others."""
        if variables == self.variables:
            return self
        kept = (self.kinds == NODE) | (self.targets <= variables)
        return Circuit(
            variables, self.branches, starts_of(kept)[self.starts].astype(np.int32), self.items[kept]
        )

    def __repr__(self) -> str:
        return f"<Circuit: {self.variables} variables, {self.nodes} nodes, {len(self.items)} items>"
