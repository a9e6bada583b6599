"""Rows that probe a model: flips of true models, and a local search on the model's own score."""

import numpy as np

from tollens.boolean.cnf import Cnf, Rows
from tollens.boolean.limits import Limits
from tollens.boolean.rows import random_rows
from tollens.discovery.judges import Judge
from tollens.learners.examples import row_keys

_MOVES = 128  # that a walker weighs in one step; a wider row gives a random choice of its flips
_KEPT = 4  # accepted rows, for each walker and step
_WALKERS = 16
_STOPS = 8  # rows that each random walk leaves behind


def distinct(rows: Rows, without: set[bytes] | frozenset[bytes] = frozenset()) -> Rows:
    """The first of each kind of row, in order, but for those whose keys are in `without`."""
    places: dict[bytes, int] = {}
    for place, key in enumerate(row_keys(rows)):
        if key not in without:
            places.setdefault(key, place)
    return rows[list(places.values())]


def flipped(rows: Rows, flips: int, rng: np.random.Generator) -> Rows:
    """Each row with this many distinct bits flipped, chosen uniformly by Floyd's algorithm."""
    chosen, each = np.zeros_like(rows), np.arange(len(rows))
    for last in range(rows.shape[1] - flips, rows.shape[1]):
        places = rng.integers(last + 1, size=len(rows))
        chosen[each, np.where(chosen[each, places], last, places)] = True
    return rows ^ chosen


def accepted_rows(judge: Judge, starts: Rows, steps: int, rng: np.random.Generator, limits: Limits) -> Rows:
    """The distinct accepted rows that a tabu search weighs, from each start.

    A walker takes the flip with the highest score, even downhill, and does not undo it for a while.
    """
    rows, (walkers, variables) = starts.copy(), starts.shape
    each, moves = np.arange(walkers), min(variables, _MOVES)
    free_from, found = np.zeros(rows.shape, int), [starts[judge.accepts(starts)]]
    for step in range(steps):
        limits.check()
        columns = rng.permutation(variables)[:moves]
        neighbours = np.repeat(rows[:, None], moves, axis=1)
        neighbours[:, np.arange(moves), columns] ^= True
        scores = judge.scores(neighbours.reshape(-1, variables)).reshape(walkers, moves)
        found.append(rng.permutation(neighbours[scores > 0])[: _KEPT * walkers])
        worth = scores + 1e-9 * rng.random(scores.shape)  # ties fall at random
        best = columns[np.where(free_from[:, columns] > step, -np.inf, worth).argmax(axis=1)]
        rows[each, best] ^= True
        free_from[each, best] = step + 2 + rng.integers(2 + min(variables // 4, 12), size=walkers)
    return distinct(np.concatenate(found))


def wandered(judge: Judge, starts: Rows, least: float, rng: np.random.Generator, limits: Limits) -> Rows:
    """Rows from random walks that never score under `least`. They refute most chance clauses cheaply."""
    rows, found = starts.copy(), []
    for _ in range(_STOPS):
        for _ in range(steps_for(rows.shape[1]) // 4):
            limits.check()
            moved = flipped(rows, 1, rng)
            np.copyto(rows, moved, where=(judge.scores(moved) >= least)[:, None])
        found.append(rows.copy())
    return np.concatenate(found)


def false_accepts(judge: Judge, formula: Cnf, models: Rows, rng: np.random.Generator, limits: Limits) -> Rows:
    """Non-models that the model accepts, sought uphill from random rows and from true models."""
    walkers = max(1, min(_WALKERS, _WALKERS * 1000 // formula.variables))
    starts = np.concatenate((random_rows(walkers, formula.variables, rng), drawn(models, walkers // 4, rng)))
    found = accepted_rows(judge, starts, steps_for(formula.variables), rng, limits)
    return found[~formula.satisfied_by(found)]


def steps_for(variables: int) -> int:
    """Enough steps to set every bit of a row, and to repair some."""
    return min(20 + variables, 200)


def drawn(rows: Rows, size: int, rng: np.random.Generator) -> Rows:
    """`size` of the rows, each as often as the others but for one; none, if there are none."""
    return rows[np.resize(rng.permutation(len(rows)), size if len(rows) else 0)]
