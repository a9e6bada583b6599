"""Counting and sampling."""

import numpy as np

from tollens.boolean.cnf import Cnf
from tollens.boolean.compiler import compiling
from tollens.boolean.extension import Extender
from tollens.boolean.graphs import Seed, generator
from tollens.boolean.limits import DEFAULT_MEMORY, DEFAULT_TIMEOUT, Limits
from tollens.boolean.racing import finish
from tollens.boolean.ranking import AT_RANDOM, HUGE, Ranking
from tollens.boolean.rows import Collection
from tollens.boolean.samples import Samples
from tollens.core.errors import InputError, UnsatisfiableError


def check_size(formula: Cnf, n: int, limits: Limits) -> None:
    if n < 0:
        raise InputError(f"the number of samples must be 0 or more, not {n}")


def _ranking(formula: Cnf, limits: Limits) -> Ranking:
    shown = np.arange(1, formula.width + 1) if formula.projection is None else formula.projection
    return Ranking(finish(compiling(formula, shown, limits), limits), limits)


def count(
    formula: Cnf,
    *,
    weighted: bool | None = None,
    timeout: float | None = DEFAULT_TIMEOUT,
    memory: float = DEFAULT_MEMORY,
) -> int:
    return _ranking(formula, Limits(timeout, memory)).total


def sample(
    formula: Cnf,
    n: int = 500,
    *,
    seed: Seed = None,
    replace: bool = False,
    sampler: str = "auto",
    weighted: bool | None = None,
    timeout: float | None = DEFAULT_TIMEOUT,
    memory: float = DEFAULT_MEMORY,
) -> Samples:
    limits, rng = Limits(timeout, memory), generator(seed)
    ranking = _ranking(formula, limits)
    if not ranking.total:
        raise UnsatisfiableError("the formula is unsatisfiable")
    if ranking.total < HUGE:
        rows = ranking.models(
            rng.choice(ranking.total, n if replace else min(n, ranking.total), replace=replace), rng
        )
    else:
        found = Collection(n, formula.width)
        while found.missing:
            found.add(ranking.models(np.full(found.missing, AT_RANDOM), rng))
        rows = found.rows
    if formula.projection is not None:
        finish(Extender(formula).extend(rows, formula.projection), limits)
    return Samples(rows[:, : formula.variables], "compile", "exact", ranking.total, formula)
