"""A circuit's marginals and best models in plain NumPy.

Loading Numba and its kernel takes longer than most predictions do, so small jobs are done here. The method
is that of `exact.kernels`, a node at a time, with rows along the vectors.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from tollens.exact.verdicts import FALSE, TRUE, Truths
from tollens.exact.wiring import CERTAIN, IMPOSSIBLE, Wiring

_ROWS_AT_ONCE = 4096


def sweep(wiring: Wiring, logits: np.ndarray, known: Truths, *, best: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each row's total score, and its `best` model or else its marginals.

    A true label weighs its logit and a false one nothing, which differs from the log of a probability only
    by what all of a row's models share.
    """
    items = wiring.items.tolist()
    branches = [items[start:end] for start, end in pairwise(wiring.starts.tolist())]
    totals, result = np.empty(len(logits)), np.empty(logits.shape, np.float32, order="F")
    for first in range(0, len(logits), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        values = _leaves(wiring, logits[rows], known[rows])
        shares = _ascend(branches, values, wiring.leaves, best)
        totals[rows] = values[-1]
        result[rows] = _descend(branches, values, wiring.leaves, shares)[1 : 1 + logits.shape[1]].T
    return totals, result


def _leaves(wiring: Wiring, logits: np.ndarray, known: Truths) -> np.ndarray:
    """Every slot's value, with the nodes' still 0."""
    values, labels = np.zeros((wiring.leaves + wiring.nodes, len(logits))), logits.shape[1]
    true, false = values[1 : 1 + wiring.variables], values[1 + wiring.variables : wiring.leaves]
    values[0], true[:labels] = IMPOSSIBLE, logits.clip(-CERTAIN, CERTAIN).T
    fixed = np.flatnonzero(known.any(axis=0))
    true[fixed] += IMPOSSIBLE * (known.T[fixed] == FALSE)
    false[fixed] += IMPOSSIBLE * (known.T[fixed] == TRUE)
    return values


def _ascend(branches: list[list[int]], values: np.ndarray, leaves: int, best: bool) -> list[np.ndarray]:
    """Fill in the nodes' values. The result is each branch's share of its node."""
    shares: list[Any] = []
    for node, pair in enumerate(zip(branches[::2], branches[1::2], strict=True), leaves):
        left, right = (sum((values[item] for item in branch), np.float64(0)) for branch in pair)
        np.maximum(left, right, out=values[node])
        if best or 0 in pair[0] or 0 in pair[1]:
            shares += [left > right, left <= right]
            continue
        left, right = (np.exp(np.maximum(side - values[node], -300.0)) for side in (left, right))
        total = left + right
        values[node] += np.log(total)
        shares += [left / total, right / total]
    return shares


def _descend(
    branches: list[list[int]], flows: np.ndarray, leaves: int, shares: list[np.ndarray]
) -> np.ndarray:
    flows[:-1], flows[-1] = 0, 1
    for branch in reversed(range(len(branches))):
        flow = flows[leaves + branch // 2] * shares[branch]
        for item in branches[branch]:
            flows[item] += flow
    return flows
