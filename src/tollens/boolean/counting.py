"""`count`, which races a compiler against a solver that lists models."""

from fractions import Fraction
from typing import Literal, overload

import numpy as np

from tollens.boolean.cnf import Cnf, check_formula
from tollens.boolean.compiled import numbering
from tollens.boolean.gates import with_short_clauses
from tollens.boolean.limits import DEFAULT_MEMORY, DEFAULT_TIMEOUT, Limits
from tollens.boolean.racing import Steps, after, finish, racing, weighed
from tollens.core.errors import InputError, LimitError

FEW = 2_000  # models that are worth listing in a race
HEAD_START = 30_000_000  # the compile route's, within which most formulas are done


@overload
def count(
    formula: Cnf, *, weighted: Literal[False] | None = None, timeout: float | None = ..., memory: float = ...
) -> int: ...
@overload
def count(
    formula: Cnf, *, weighted: bool | None, timeout: float | None = ..., memory: float = ...
) -> int | Fraction: ...
def count(
    formula: Cnf,
    *,
    weighted: bool | None = None,
    timeout: float | None = DEFAULT_TIMEOUT,
    memory: float = DEFAULT_MEMORY,
) -> int | Fraction:
    """The exact number of models, or of their distinct assignments of the projection.

    Args:
        formula: a `Cnf`.
        weighted: required if the formula has literal weights: True for the models' summed weight, as a
            `Fraction`, or False to ignore the weights.
        timeout: the time limit in seconds, or None for none.
        memory: the memory limit in GB.

    Raises:
        LimitError: there was no answer within the limits.
    """
    limits = Limits(timeout, memory)
    formula, free = _without_unused(weighed_as_asked(formula, weighted))

    def compiled() -> Steps[int | Fraction]:
        models = yield from numbering(with_short_clauses(formula), limits)
        return Fraction(models.total, models.ranking.scale) if weighted else models.total

    def listed() -> Steps[int | Fraction]:
        from tollens.boolean.library import listing

        return len((yield from listing(formula, FEW, limits)))

    routes = {"compile": compiled()} | ({} if weighted else {"list": after(HEAD_START, weighed(4, listed()))})
    try:
        return finish(racing(routes), limits)[1] * (1 << free)
    except LimitError as error:
        raise LimitError(placed(formula, f"could not count the models: {error}")) from None


def _without_unused(formula: Cnf) -> tuple[Cnf, int]:
    """If most variables are in no clause: the formula over the others, and how many counted ones went."""
    if formula.width < 2 * len(formula.literals) + 1000 or formula.weights:
        return formula, 0
    used, numbers = np.unique(np.abs(formula.literals), return_inverse=True)
    shown = None if formula.projection is None else np.flatnonzero(np.isin(used, formula.projection)) + 1
    smaller = formula.replace(
        literals=np.sign(formula.literals) * (numbers.astype(np.int32) + 1),
        variables=int(np.sum(used <= formula.variables)),
        projection=shown,
    )
    return smaller, len(formula.shown) - len(smaller.shown)


def weighed_as_asked(formula: Cnf, weighted: bool | None) -> Cnf:
    """The formula with only the weights that count: those in the projection, if any were asked for."""
    check_formula(formula)
    if not formula.weights:
        return formula
    if weighted is None:
        cause = (
            "the formula has literal weights: pass --weighted or --ignore-weights (weighted=True or False)"
        )
        raise InputError(cause, source=formula.source)
    shown = set(formula.shown.tolist() if weighted else ())
    return formula.replace(
        weights={literal: w for literal, w in formula.weights.items() if abs(literal) in shown}
    )


def placed(formula: Cnf, message: str) -> str:
    """A message that starts with the formula's file, if it has one."""
    return f"{formula.source}: {message}" if formula.source else message
