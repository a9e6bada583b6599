"""A circuit on the CPU: values up and flows down, in log space, on a block of rows at a time.

Each row of a block has a lane, and every inner loop runs over the lanes, so it becomes vector instructions.
The flow into a slot is the probability that a model uses it, which gives marginals and gradients at once.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tollens.core.jit import kernel
from tollens.exact.verdicts import FALSE, TRUE, Truths
from tollens.exact.wiring import CERTAIN, IMPOSSIBLE, Wiring

Floats = NDArray[np.float64]

# What a sweep gives beside the total: nothing, the total's gradient, the marginals, or the best model.
TOTAL, SLOPES, MARGINALS, BEST = range(4)

_LANES = 64
_VALUES_AT_ONCE = 1 << 23  # a huge circuit gets fewer lanes
_EXP = np.array([1 / math.factorial(n) for n in reversed(range(14))])
_ATANH = 1 / np.arange(31, 0, -2)
_LN2, _LN2_REST = 0.6931471803691238, 1.9082149292705877e-10
_ROUNDER = 2.0**52 + 1023  # adding it leaves an integer, biased as an exponent, in the low bits

_inner = kernel(inner=True, _nrt=False, error_model="numpy", fastmath={"contract"}, forceinline=True)


class _Block(NamedTuple):
    """The last axis of each array is the lanes.

    Rows that one loop writes lie in separate halves, or the compiler's test for overlap turns vectors off.
    """

    values: Floats  # of each slot on the way up, and its flow on the way down
    shares: Floats  # (2, nodes, lanes): of the two branches in their node
    chances: Floats  # (2, labels, lanes): of true and of false, before the rules


def sweep(
    wiring: Wiring, sigmoids: NDArray[np.bool_], scores: Floats, known: Truths, mode: int
) -> tuple[Floats, Floats]:
    """For each row, the log of the models' total weight, and what `mode` asks for, shaped as `scores`.

    The first variables have a score each: a logit where `sigmoids` says so, and otherwise the log weight
    of being true. The others weigh 1 either way. `known` has no rows, or fixes variables for each row.
    """
    lanes = max(1, min(len(scores), _LANES, _VALUES_AT_ONCE // (wiring.leaves + wiring.nodes)))
    values = np.empty((wiring.leaves + wiring.nodes, lanes))
    block = values, np.empty((2, wiring.nodes, lanes)), np.empty((2, len(sigmoids), lanes))
    totals, result = np.empty(len(scores)), np.empty((0, 0) if mode == TOTAL else scores.shape)
    _sweep(wiring.starts, wiring.items, sigmoids, scores, known, mode, *block, totals, result)
    return totals, result


@kernel(_nrt=False, error_model="numpy", fastmath={"contract"})
def _sweep(
    starts: NDArray[np.uint32],
    items: NDArray[np.uint32],
    sigmoids: NDArray[np.bool_],
    scores: Floats,
    known: Truths,
    mode: int,
    values: Floats,
    shares: Floats,
    chances: Floats,
    totals: Floats,
    result: Floats,
) -> None:
    """Takes plain arrays, since a call from Python with named tuples costs as much as a small circuit."""
    wiring = Wiring((len(values) - shares.shape[1]) // 2, starts, items)
    block = _Block(values, shares, chances)
    for first in range(0, len(scores), values.shape[1]):
        last = min(first + values.shape[1], len(scores))
        _weigh(wiring.variables, sigmoids, scores[first:last], block)
        _fix(known[first:last], values)
        _ascend(wiring, block, mode == BEST)
        for row in range(first, last):
            totals[row] = values[-1, row - first]
        if mode != TOTAL:
            _descend(wiring, block)
            _collect(wiring.variables, block, mode == SLOPES, result[first:last])


@_inner
def _split(gap: float) -> tuple[float, float, float]:
    """For two weights whose logs differ by `gap`: the log of their sum over the larger, and their shares.

    The series for exp and log1p are written out because calls to the C library cannot be vectorised.
    """
    distance = min(abs(gap), 700.0)
    rounded = _ROUNDER - distance * (1 / _LN2)
    rest = (_ROUNDER - rounded) * _LN2 - distance + (_ROUNDER - rounded) * _LN2_REST
    ratio = 0.0
    for term in range(len(_EXP)):
        ratio = ratio * rest + _EXP[term]
    ratio *= np.int64(np.float64(rounded).view(np.int64) << 52).view(np.float64)
    ratio = ratio if distance < 700.0 else 0.0
    z, series = ratio / (2 + ratio), 0.0
    for term in range(len(_ATANH)):
        series = series * (z * z) + _ATANH[term]
    larger = 1 / (1 + ratio)
    smaller = ratio * larger
    return 2 * z * series, (larger if gap > 0 else smaller), (smaller if gap > 0 else larger)


@_inner
def _weigh(variables: int, sigmoids: NDArray[np.bool_], scores: Floats, block: _Block) -> None:
    values, chances, spare = block.values, block.chances, block.shares[0, 0]
    _fill(values, 2 * variables + 1, 0.0)
    _fill(values, 1, IMPOSSIBLE)
    for label in range(len(sigmoids)):
        true, yes, no = values[label + 1], chances[0, label], chances[1, label]
        for lane in range(len(scores)):
            true[lane] = min(max(scores[lane, label], -CERTAIN), CERTAIN)
        if not sigmoids[label]:
            for lane in range(len(true)):
                yes[lane], no[lane] = 0.0, 1.0
            continue
        for lane in range(len(true)):
            logit = true[lane]
            excess, yes[lane], no[lane] = _split(logit)
            true[lane], spare[lane] = min(logit, 0.0) - excess, min(-logit, 0.0) - excess
        _add(values[variables + label + 1], spare)


@_inner
def _fix(known: Truths, values: Floats) -> None:
    variables = known.shape[1]
    for lane in range(len(known)):
        for variable in range(variables):
            if known[lane, variable] == FALSE:
                values[variable + 1, lane] = IMPOSSIBLE
            elif known[lane, variable] == TRUE:
                values[variables + variable + 1, lane] = IMPOSSIBLE


@_inner
def _ascend(wiring: Wiring, block: _Block, best: bool) -> None:
    values, shares = block.values, block.shares
    for node in range(shares.shape[1]):
        plain = best  # a node with a false branch needs no sum either
        for side in range(2):
            _fill(shares[side, node:], 1, 0.0)
            for at in range(wiring.starts[2 * node + side], wiring.starts[2 * node + side + 1]):
                _add(shares[side, node], values[wiring.items[at]])
                plain |= wiring.items[at] == 0
        left, right, value = shares[0, node], shares[1, node], values[2 * wiring.variables + 1 + node]
        if plain:
            for lane in range(len(value)):
                a, b = left[lane], right[lane]
                value[lane], left[lane], right[lane] = max(a, b), np.float64(a > b), np.float64(a <= b)
            continue
        for lane in range(len(value)):
            a, b = left[lane], right[lane]
            excess, left[lane], right[lane] = _split(a - b)
            value[lane] = max(a, b) + excess


@_inner
def _descend(wiring: Wiring, block: _Block) -> None:
    flows, shares = block.values, block.shares
    _fill(flows, len(flows), 0.0)
    _fill(flows[-1:], 1, 1.0)
    for branch in range(2 * shares.shape[1] - 1, -1, -1):
        share, flow = shares[branch % 2, branch // 2], flows[2 * wiring.variables + 1 + branch // 2]
        for lane in range(len(share)):
            part = share[lane] * flow[lane]
            share[lane] = part if part > 1e-150 else 0.0  # products stay clear of slow subnormal numbers
        for at in range(wiring.starts[branch], wiring.starts[branch + 1]):
            _add(flows[wiring.items[at]], share)


@_inner
def _collect(variables: int, block: _Block, slopes: bool, result: Floats) -> None:
    for label in range(result.shape[1]):
        true, false = block.values[label + 1], block.values[variables + label + 1]
        if slopes:  # the marginal minus the chance, in a form that does not cancel near 1
            yes, no = block.chances[0, label], block.chances[1, label]
            for lane in range(len(true)):
                true[lane] = true[lane] * no[lane] - false[lane] * yes[lane]
        for lane in range(len(result)):
            result[lane, label] = true[lane]


@_inner
def _add(total: Floats, part: Floats) -> None:
    for lane in range(len(total)):
        total[lane] += part[lane]


@_inner
def _fill(array: Floats, rows: int, value: float) -> None:
    for row in range(rows):
        for lane in range(array.shape[1]):
            array[row, lane] = value
