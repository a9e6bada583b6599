"""Shrinks a formula without changing its count, in the manner of B+E and Arjun.

A variable is *defined* by others if no two models agree on those and differ on it. Defined variables can
be left out of the projection and then eliminated, and any that remain may be decided like projected ones.
"""

from collections.abc import Collection

import numpy as np

from tollens.boolean import worker
from tollens.boolean.cnf import Cnf, Ints
from tollens.boolean.library import Sat
from tollens.boolean.limits import Limits
from tollens.boolean.racing import Steps, metered

_PATIENCE = 300  # conflicts, before a variable is taken to be undefined
_BUDGET = 400_000_000  # work for one pass over the variables
_IN_PROCESS = 50_000  # literals that the preprocessor gets through in a fraction of a second


def _twins(formula: Cnf) -> Steps[Sat]:
    """Two copies of the formula, for Padoa's method. Literal `2 * width + v` makes them agree on v."""
    solver, width = Sat(), formula.width
    yield from solver.load(formula)
    yield from solver.load(formula.replace(literals=formula.literals + np.sign(formula.literals) * width))
    for sign in (1, -1):
        used = formula.used.tolist()
        yield from solver.load([sign * v, -sign * (width + v), -2 * width - v] for v in used)
    return solver


def _defined(formula: Cnf, known: list[int], candidates: list[int], keep_all: bool) -> Steps[set[int]]:
    """The candidates that `known` and the earlier defined ones define; with `keep_all`, any earlier ones."""
    solver, width, defined, spent = (yield from _twins(formula)), formula.width, set(), 0
    yield from solver.load([2 * width + v] for v in known)
    for v in candidates:
        differs, work = yield from metered(solver.solve([v, -width - v], _PATIENCE))
        if differs is False:
            defined.add(v)
        if differs is False or keep_all:
            solver.add([2 * width + v])
        if (spent := spent + work) > _BUDGET:
            break
    return defined


def independent_support(formula: Cnf, keep: Collection[int] = ()) -> Steps[Ints]:
    """Shown variables that define all the shown ones, `keep` among them.

    The first pass asks whether the earlier variables define each, which is cheap and settles the gates of a
    circuit. The second asks whether all the others that are left do.
    """
    candidates = np.intersect1d(formula.shown, formula.used).tolist()
    defined = (yield from _defined(formula, [], candidates, keep_all=True)).difference(keep)
    left = [v for v in candidates if v not in defined]
    solver, width, spent = (yield from _twins(formula)), formula.width, 0
    while left and spent < _BUDGET:
        v = left.pop()
        agree = [2 * width + other for other in left]
        differs, work = yield from metered(solver.solve([*agree, v, -width - v], _PATIENCE))
        spent += work
        if differs is False and v not in keep:
            defined.add(v)
        else:
            solver.add([2 * width + v])
    return np.setdiff1d(formula.shown, list(defined))


def with_defined(formula: Cnf, support: Ints) -> Steps[Ints]:
    """The support, and the variables in the formula's clauses that it defines."""
    others = np.setdiff1d(formula.used, support).tolist()
    defined = yield from _defined(formula, support.tolist(), others, keep_all=False)
    return np.union1d(support, np.array(list(defined), np.int64))


def preprocessed(formula: Cnf, support: Ints, limits: Limits) -> Steps[Cnf]:
    """A smaller formula with the same projection on the support, and the same numbering."""
    yield 600 * len(formula.literals)
    keep = np.intersect1d(support, formula.used).tolist()
    if len(formula.literals) > _IN_PROCESS:
        from tollens.boolean.child import in_child

        return Cnf(in_child("preprocess", limits, clauses=formula.clauses, keep=keep), formula.width)
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as thread:  # in the main thread, PySAT would take over Ctrl-C
        return Cnf(thread.submit(worker.preprocess, formula.clauses, keep).result(), formula.width)
