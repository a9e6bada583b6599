"""A list of allowed assignments as an ordered decision diagram."""

import numpy as np
from numpy.typing import NDArray

from tollens.boolean.cnf import Rows
from tollens.exact.wiring import Wiring, wired

Hashes = NDArray[np.uint64]
# Choosing the order takes rows * columns² steps. Past this many, the columns keep their order.
_ORDERING_WORK = 300_000_000


def from_assignments(allowed: Rows) -> Wiring:
    """The diagram of some distinct rows, built from the last variable up."""
    count, size = allowed.shape
    order = _narrow_order(allowed)
    allowed = allowed[np.lexsort(allowed.T[order[::-1]])][:, order]
    agreed = np.concatenate(([-1], (allowed[1:] != allowed[:-1]).argmax(axis=1)))  # with the row before
    below = np.full(count, -1)  # the slot that stands for the rest of each row; -1 where nothing is left
    levels, slot = [], 2 * size + 1
    for depth in reversed(range(size)):
        prefix = np.cumsum(agreed < depth) - 1
        children = np.zeros((prefix[-1] + 1, 2), np.int64)
        children[prefix, 1 - allowed[:, depth]] = below
        children, node = np.unique(children, axis=0, return_inverse=True)
        literals = np.where(children == 0, -1, [order[depth] + 1, size + order[depth] + 1])
        levels.append(np.stack((literals, children), axis=2).reshape(-1, 2))
        below, slot = slot + node.ravel()[prefix], slot + len(children)
    pairs = np.concatenate(levels)
    return wired(size, (pairs >= 0).sum(axis=1), pairs[pairs >= 0])


def _narrow_order(allowed: Rows) -> list[int]:
    """Greedily, the next column is the one that leaves the fewest nodes on the level below it.

    Rows are compared by hash here. A collision could only make the order worse, never the diagram wrong.
    """
    left, order = list(range(allowed.shape[1])), []
    if allowed.size * len(left) > _ORDERING_WORK:
        return left
    columns = allowed.T * np.random.default_rng(0).integers(1 << 64, size=(len(left), 1), dtype=np.uint64)
    whole, prefixes = columns.sum(axis=0), np.zeros(len(allowed), np.uint64)
    while left:
        order.append(min(left, key=lambda column: _width(prefixes + columns[column], whole)))
        left.remove(order[-1])
        prefixes += columns[order[-1]]
    return order


def _width(prefixes: Hashes, whole: Hashes) -> tuple[int, int]:
    """How many distinct sets of endings follow the prefixes, and how many prefixes there are."""
    rows = np.argsort(prefixes)
    firsts = np.flatnonzero(np.concatenate(([True], np.diff(prefixes[rows]) != 0)))
    endings = (whole - prefixes)[rows] + np.uint64(1)
    endings *= endings >> np.uint64(29) | np.uint64(1)  # not linear, so that sums tell sets apart
    return len(np.unique(np.add.reduceat(endings, firsts))), len(firsts)
