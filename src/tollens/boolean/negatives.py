"""Uniform, distinct assignments that break a formula, however rare they are."""

import numpy as np

from tollens.boolean.cnf import Cnf, Rows
from tollens.boolean.evaluate import satisfies, violations
from tollens.boolean.gates import Gates, without_constants
from tollens.boolean.limits import DEFAULT_MEMORY, DEFAULT_TIMEOUT, Limits
from tollens.boolean.rows import Collection, Seed, generator, random_rows
from tollens.boolean.sampling import check_size, sample
from tollens.core.errors import UnsatisfiableError

_ROWS_AT_ONCE = 1 << 14


def non_models(
    formula: Cnf,
    n: int = 500,
    *,
    seed: Seed = None,
    timeout: float | None = DEFAULT_TIMEOUT,
    memory: float = DEFAULT_MEMORY,
) -> Rows:
    """`n` distinct rows that are not models, drawn uniformly; all of them, perhaps none, if there are fewer.

    Rows range over every variable, whatever the projection and weights. The arguments are those of `sample`.

    Returns:
        A Boolean array with a column for each variable.
    """
    limits, rng = Limits(timeout, memory), generator(seed)
    check_size(formula, n, limits)
    found = Collection(n, formula.variables)
    while found.missing:
        limits.check()
        rows = random_rows(min(found.missing + 64, _ROWS_AT_ONCE), formula.variables, rng)
        if found.add(rows[~satisfies(formula, rows)]) < len(rows) // 16:
            break
    if not found.missing:
        return found.rows
    clauses = [sorted(set(clause)) for clause in formula.clauses[formula.definitions :]]
    clauses = [clause for clause in clauses if len(set(map(abs, clause))) == len(clause)]
    if (
        clauses
        and not formula.auxiliaries
        and formula.variables - min(map(len, clauses)) > int(n).bit_length()
    ):
        return _through_clauses(Cnf(clauses, formula.variables), n, rng, limits)
    try:
        return sample(_negation(formula, clauses), n, seed=rng, timeout=timeout, memory=memory).rows
    except UnsatisfiableError:
        return np.zeros((0, formula.variables), bool)


def _through_clauses(formula: Cnf, n: int, rng: np.random.Generator, limits: Limits) -> Rows:
    """Karp and Luby's method, for when the shortest clause alone has over 2n non-models.

    Pick a clause in proportion to the rows that break it, and one of those rows. Keep the row if that is the
    first clause that it breaks, so that each non-model has one way to be kept.
    """
    lengths = np.diff(formula.starts)
    shares = np.exp2(lengths.min() - lengths)
    batch = max(1, min(n + 64, (1 << 26) // len(formula.literals)))
    found = Collection(n, formula.variables)
    while found.missing:
        limits.check()
        picks = rng.choice(len(formula), batch, p=shares / shares.sum())
        rows = random_rows(batch, formula.variables, rng)
        for row, clause in zip(rows, picks, strict=True):
            literals = formula.literals[formula.starts[clause] : formula.starts[clause + 1]]
            row[np.abs(literals) - 1] = literals < 0
        broken = violations(formula, rows, np.arange(len(formula)), len(formula))
        found.add(rows[broken.argmax(axis=1) == picks])
    return found.rows


def _negation(formula: Cnf, clauses: list[list[int]]) -> Cnf:
    """The formula's definitions, and that one of these clauses is broken."""
    gates = Gates(formula.width, formula.clauses[: formula.definitions])
    broken = gates.any_of(-gates.any_of(clause) for clause in clauses)
    return gates.attach(Cnf((), formula.variables), without_constants([[broken]]))
