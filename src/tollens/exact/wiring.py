"""A circuit laid out for weighted evaluation: one numbered slot for every value."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tollens.boolean.circuit import FREE, NEGATIVE, NODE, Circuit
from tollens.boolean.cnf import Ints, starts_of

# The logarithm of 0. It is finite, so that no difference of two values is NaN.
IMPOSSIBLE = -1e30
# Scores are clipped to this, so that no sum of them can be taken for IMPOSSIBLE.
CERTAIN = 1e20
MAX_ITEMS = 2_000_000  # of a circuit, by default


def impossible(totals: Any) -> Any:
    """Which totals, in a tensor or an array, belong to rows with no model."""
    return totals < IMPOSSIBLE / 2


class Wiring(NamedTuple):
    """Slot 0 is false. Then come the true literals, the false literals, and the nodes, children first.

    Node `i` is the OR of the branches `2i` and `2i + 1`, which share no model. Branch `b` is the AND of the
    slots `items[starts[b]:starts[b + 1]]`. The last node is the root.
    """

    variables: int
    starts: NDArray[np.uint32]
    items: NDArray[np.uint32]

    @property
    def nodes(self) -> int:
        """The number of nodes."""
        return len(self.starts) // 2

    @property
    def leaves(self) -> int:
        """The number of slots before the first node."""
        return 2 * self.variables + 1

    @property
    def owners(self) -> Ints:
        """The branch of each item."""
        return np.repeat(np.arange(2 * self.nodes), np.diff(self.starts))

    def is_sound(self) -> bool:
        """Whether evaluation stays inside the arrays. Kernels check no index, so stored ones are tested."""
        starts = self.starts.astype(np.int64)
        shaped = starts.ndim == self.items.ndim == 1 and len(starts) % 2 == 1 and len(starts) > 1
        if not (shaped and starts[0] == 0 and starts[-1] == len(self.items) and (np.diff(starts) >= 0).all()):
            return False
        return bool((self.items < self.leaves + self.owners // 2).all())


def from_circuit(circuit: Circuit) -> Wiring:
    """A free variable becomes a node with both of its literals, and a missing branch becomes false."""
    size, kinds, targets = circuit.variables, circuit.kinds, circuit.targets.astype(np.int64)
    free = np.unique(targets[kinds == FREE])
    slots = np.select(
        [kinds == NEGATIVE, kinds == FREE, kinds == NODE],
        [size + targets, 2 * size + 1 + np.searchsorted(free, targets), 2 * size + 1 + len(free) + targets],
        targets,
    )
    counts = np.diff(circuit.branches)
    absent = np.repeat(circuit.branches[1:], 2 - counts)
    lengths = np.insert(np.diff(circuit.starts), absent, 1)
    slots = np.insert(slots, circuit.starts[absent], 0)
    literals = np.stack((free, size + free), axis=1).ravel()
    return wired(size, np.concatenate((np.ones_like(literals), lengths)), np.concatenate((literals, slots)))


def wired(variables: int, lengths: Ints, items: Ints) -> Wiring:
    """A wiring from the length of each branch, and their items."""
    return Wiring(variables, starts_of(lengths).astype(np.uint32), items.astype(np.uint32))
