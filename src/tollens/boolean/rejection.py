"""The reject route: draw uniformly from a superset of the models, and keep the draws that are models.

A pilot measures how many pass, and the superset is tightened until finishing is the cheaper way on. The
pilot's rows are thrown away, and the final draws run outside the race, so that the choice of a route never
depends on the rows that it returns.
"""

import math

import numpy as np

from tollens.boolean.cnf import Cnf, Ints, Rows
from tollens.boolean.limits import GiveUp, Limits
from tollens.boolean.ordering import structure_of
from tollens.boolean.racing import Steps, for_a_while, metered, racing, weighed
from tollens.boolean.ranking import AT_RANDOM
from tollens.boolean.relaxations import Learned, Narrowed, Relaxation
from tollens.boolean.rows import Collection, Request
from tollens.boolean.simplify import independent_support
from tollens.boolean.symmetry import find_symmetry

_HITS = 6  # that a pilot needs for its estimate
_EXHAUSTIBLE = 1 << 22  # up to this many candidates, each is tried at most once
_TRIAL_PERIOD = 500_000_000  # learning succeeds early or rarely, so after this much work it stands back
_PATIENCE = 8  # finish when that is likely to cost at most this many times the work so far


def rejecting(formula: Cnf, request: Request, limits: Limits) -> Steps[Rows]:
    """Uniform models, with their auxiliaries. Fewer than were asked for are all that there are."""
    limits.require(600 * (formula.width + len(formula.literals)), "rejection")

    def learned() -> Steps[Rows]:
        given = (yield from independent_support(formula)) if formula.projection is None else formula.shown
        steps = _rejecting(Learned(formula, given, request.rng, limits), request, formula.width)
        rows = None if _looks_sparse(formula, given) else (yield from for_a_while(_TRIAL_PERIOD, steps))
        return (yield from weighed(8, steps)) if rows is None else rows

    if formula.projection is not None:
        return (yield from learned())
    symmetry = find_symmetry(formula)
    pinned = symmetry.pin(formula) if symmetry else formula
    structure = yield from structure_of(pinned)
    narrowed = _rejecting(Narrowed(pinned, structure, symmetry, request.rng, limits), request, formula.width)
    if structure.values > 2:  # random assignments to one-hot groups are hopeless
        return (yield from weighed(0.3, narrowed))
    return (yield from racing({"learned": learned(), "narrowed": narrowed}))[1]


def _looks_sparse(formula: Cnf, given: Ints) -> bool:
    """Whether nearly all variables are given, and independent clauses would let almost no row pass."""
    bits = -np.log2(1 - np.exp2(-np.diff(formula.starts).clip(1))).sum()
    return bool(len(given) > 0.8 * formula.width and bits > 40)


def _rejecting(relaxation: Relaxation, request: Request, width: int) -> Steps[Rows]:
    """Take turns at piloting and tightening, each turn longer than the last."""
    _, spent = yield from metered(relaxation.tighten())
    tightening: Steps[bool] | None = relaxation.tighten()
    hits = trials = 0
    while relaxation.candidates.total:
        (new_hits, new_trials), work = yield from metered(_pilot(relaxation, spent // 4))
        hits, trials, spent = hits + new_hits, trials + new_trials, spent + work
        needed = _trials_needed(relaxation.candidates.total, request, hits, trials)
        if needed * work / new_trials <= _PATIENCE * spent or (hits > trials / 3 and needed < math.inf):
            rows = yield from weighed(0, _collect(relaxation, request, width, 20 * needed))
            if rows is not None:
                return rows
        if tightening:
            try:
                is_tighter, work = yield from metered(for_a_while(spent // 2, tightening))
            except GiveUp:
                tightening, is_tighter = None, False
            spent += work
            if is_tighter:
                tightening, hits, trials = relaxation.tighten(), 0, 0
    return np.zeros((0, width), bool)


def _pilot(relaxation: Relaxation, budget: int) -> Steps[tuple[int, int]]:
    """How many of how many random candidates are models."""
    hits = trials = spent = 0
    while not trials or (hits < _HITS and spent < budget):
        size = relaxation.batch(max(trials, 16))
        models, work = yield from metered(relaxation.models_among(np.full(size, AT_RANDOM)))
        hits, trials, spent = hits + len(models), trials + size, spent + work
    return hits, trials


def _trials_needed(candidates: int, request: Request, hits: int, trials: int) -> float:
    """An estimate of the draws that would finish the job; infinite if they might never."""
    needed = request.n * trials / hits if hits >= _HITS else math.inf
    if 2 * needed < candidates or (request.replace and hits >= _HITS):
        return needed
    return candidates if candidates <= _EXHAUSTIBLE else math.inf


def _collect(relaxation: Relaxation, request: Request, width: int, most: float) -> Steps[Rows | None]:
    """The rows asked for, or all that there are; None if `most` draws did not settle it."""
    if relaxation.candidates.total <= _EXHAUSTIBLE and (
        not request.replace or most >= 20 * relaxation.candidates.total
    ):
        return (yield from _exhaust(relaxation, request, width))
    found, trials = Collection(request.n, width, not request.replace, relaxation.given), 0
    while found.missing and trials < most:
        size = relaxation.batch(found.missing * (trials + 1) // (len(found.rows) + 1) + 4)
        found.add((yield from relaxation.models_among(np.full(size, AT_RANDOM))))
        trials += size
    return None if found.missing else found.rows


def _exhaust(relaxation: Relaxation, request: Request, width: int) -> Steps[Rows]:
    """Try the candidates in random order: until there are enough models or, if rows may repeat, all."""
    order, models, found = (
        request.rng.permutation(relaxation.candidates.total),
        [np.zeros((0, width), bool)],
        0,
    )
    tried = 0
    while tried < len(order) and (request.replace or found < request.n):
        size = relaxation.batch(max(request.n - found, 16) * (tried + 1) // (found + 1))
        models.append((yield from relaxation.models_among(order[tried : tried + size])))
        tried, found = tried + size, found + len(models[-1])
    rows = np.concatenate(models)
    return rows[request.ranks(found)] if request.replace else rows[: request.n]
