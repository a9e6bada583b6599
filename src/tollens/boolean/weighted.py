"""Distinct models by weight: one after another, each from those that have not been taken.

Drawing at random and dropping repeats does that, but may wait for ever if a few models hold nearly all the
weight. All three methods here give the same distribution.
"""

import heapq
import math
from random import Random

import numpy as np

from tollens.boolean.circuit import FREE, KIND_BITS, KIND_MASK, NODE, POSITIVE
from tollens.boolean.cnf import Rows
from tollens.boolean.compiled import Numbered
from tollens.boolean.limits import Limits
from tollens.boolean.ranking import Ranking
from tollens.boolean.rows import Request

_LISTED_CELLS = 1 << 24
_PILOT_ROUNDS = 50


def distinct_by_weight(models: Numbered, request: Request, limits: Limits) -> Rows:
    """The pilot's rows are thrown away, so that the choice of a method cannot bias the result."""
    plain = Ranking(models.circuit, limits)
    if plain.total <= max(2 * request.n, _LISTED_CELLS // (plain.variables + 16)):
        rows = plain.models(np.arange(plain.total), plain.seeds(plain.total, request.rng))
        return _heaviest_with_noise(rows, models.ranking, request)
    if len(models.gather(request, _PILOT_ROUNDS)) == request.n:
        return models.gather(request)
    return _from_gaps(models.ranking, request, limits)


def _heaviest_with_noise(rows: Rows, ranking: Ranking, request: Request) -> Rows:
    """Sorting all models by log weight plus Gumbel noise is the same as drawing them one by one."""
    keys = request.rng.gumbel(size=len(rows))
    for variable, (true, false, _) in ranking.weights.items():
        if true and false:
            keys[rows[:, variable - 1]] += math.log(true) - math.log(false)
    return rows[np.argsort(-keys)[: request.n]]


def _from_gaps(ranking: Ranking, request: Request, limits: Limits) -> Rows:
    """Lay the models along a line, each as long as its weight, and pick points in the gaps not yet taken.

    Each gap has a clock that rings at the rate of its length, and the next to ring gets the point. Times
    are logarithms.
    """
    coins, rows = Random(request.rng.bytes(32)), np.zeros((request.n, ranking.variables), bool)
    gaps = [(-math.inf, 0, ranking.total)]
    for row in rows:
        limits.check()
        now, low, high = heapq.heappop(gaps)
        start, length = _model_at(ranking, coins.randrange(low, high), row)
        for first, last in ((low, start), (start + length, high)):
            if first < last:
                wait = -request.rng.gumbel() - math.log(last - first)
                heapq.heappush(gaps, (float(np.logaddexp(now, wait)), first, last))
    return rows


def _model_at(ranking: Ranking, point: int, row: Rows) -> tuple[int, int]:
    """Fill `row` with the model that covers a point of the line. Returns where it starts, and its length."""
    branches = ranking.tables.branches
    start, length, items = 0, ranking.total, [(len(branches) - 2) << KIND_BITS | NODE]

    def goes_first(part: int, whole: int) -> bool:
        """Narrow the stretch to the side that holds the point."""
        nonlocal start, length
        first = length // whole * part
        is_first = point < start + first
        start, length = (start, first) if is_first else (start + first, length - first)
        return is_first

    while items:
        kind, target = items[-1] & KIND_MASK, items.pop() >> KIND_BITS
        if kind == NODE:
            branch = int(branches[target])
            items += ranking.items_of(
                branch + (not goes_first(ranking.branch_total(branch), ranking.node_total(target)))
            )
        elif kind == FREE:
            true, _, either = ranking.weights.get(target, (1, 1, 2))
            row[target - 1] = goes_first(true, either)
        else:
            row[target - 1] = kind == POSITIVE
    return start, length
