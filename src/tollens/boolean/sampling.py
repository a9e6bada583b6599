"""`sample`: which routes race, and what their results promise."""

from contextlib import suppress
from numbers import Integral

import numpy as np

from tollens.boolean import unigen
from tollens.boolean.cnf import Cnf, Ints, Rows, check_formula
from tollens.boolean.compiled import numbering
from tollens.boolean.counting import FEW, HEAD_START, placed, weighed_as_asked
from tollens.boolean.extension import Extender
from tollens.boolean.gates import with_short_clauses
from tollens.boolean.library import guessing, listing
from tollens.boolean.limits import DEFAULT_MEMORY, DEFAULT_TIMEOUT, GiveUp, Limits
from tollens.boolean.racing import Steps, after, finish, for_a_while, racing, weighed
from tollens.boolean.rows import Request, Seed, generator
from tollens.boolean.samples import Guarantee, Samples
from tollens.core.errors import InputError, LimitError, UnsatisfiableError, suggest

SAMPLERS = ("auto", "list", "compile", "reject", "unigen", "heuristic")

_BEFORE_UNIGEN = 40_000_000_000
_GUARANTEES: dict[str, Guarantee] = {"unigen": "almost-uniform", "heuristic": "none"}

_Drawn = tuple[Rows, int | None]  # rows with their auxiliaries, and the number of models if it is known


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
    """`n` distinct, uniformly random models, or all of them if there are fewer. `replace` lets them repeat.

    With a projection, its assignments are what is uniform and distinct, and each is completed to a model.
    A seed gives the same rows however busy the machine is.

    Args:
        formula: a `Cnf`.
        n: the number of rows.
        seed: an integer or a NumPy generator; None takes a fresh one.
        replace: whether the rows are independent, and so may repeat.
        sampler: `auto` races the exact routes (`list`, `compile`, `reject`) and falls back on `unigen`.
            `heuristic` is never chosen for you: it has no guarantee, but needs only a SAT solver.
        weighted: for a formula with literal weights, True to draw in proportion to them, or False.
        timeout: the time limit in seconds, or None for none.
        memory: the memory limit in GB.

    Returns:
        The rows, with the route that drew them and its guarantee.

    Raises:
        UnsatisfiableError: there is no model.
        LimitError: no route ended within `timeout` seconds and `memory` GB.
    """
    formula, limits = weighed_as_asked(formula, weighted), Limits(timeout, memory)
    _check_sampler(sampler, formula)
    check_size(formula, n, limits)
    request = Request(max(int(n), 1), replace, generator(seed))
    try:
        name, (rows, models) = _draw(_without_weightless(formula), request, sampler, limits)
    except LimitError as error:
        hint = (
            ""
            if sampler == "heuristic" or formula.weights
            else "; the heuristic sampler needs less, but has no guarantee"
        )
        raise LimitError(placed(formula, f"could not sample: {error}{hint}")) from None
    if not len(rows):
        cause = "no model has a positive weight" if formula.weights else "the formula is unsatisfiable"
        raise UnsatisfiableError(placed(formula, cause))
    if len(rows) < request.n and not formula.weights:
        models = len(rows)
    rows = np.ascontiguousarray(rows[:n, : formula.variables])
    return Samples(rows, name, _GUARANTEES.get(name, "exact"), models, formula)


def check_size(formula: Cnf, n: int, limits: Limits) -> None:
    """Refuse a number of rows that is no number, or that could not fit in memory."""
    check_formula(formula)
    if not isinstance(n, Integral) or n < 0:
        raise InputError(f"the number of rows must be an integer, 0 or more, not {n!r}")
    limits.require(int(n) * (2 * formula.width + 16), f"a table of {n:,} rows")


def _draw(formula: Cnf, request: Request, sampler: str, limits: Limits) -> tuple[str, _Drawn]:
    if sampler == "heuristic":
        return sampler, (finish(guessing(formula, request, limits), limits), None)
    if sampler != "unigen":
        race = racing(_routes(formula, request, sampler, limits))
        if sampler != "auto" or formula.weights or not unigen.is_installed():
            return finish(race, limits)
        with suppress(GiveUp):
            if answer := finish(for_a_while(_BEFORE_UNIGEN, race), limits):
                return answer
        del race  # and its memory
    try:  # UniGen ends the interpreter if there is no model, and cannot tell when it has seen them all
        return "list", finish(_listed(formula, request, 1 if request.replace else request.n, limits), limits)
    except GiveUp:
        rows = unigen.unigen_rows(formula, request, limits)
    return "unigen", (finish(_completed(formula, rows, formula.shown), limits), None)


def _routes(formula: Cnf, request: Request, sampler: str, limits: Limits) -> dict[str, Steps[_Drawn]]:
    own_seed = request.rng.integers(1 << 63)  # so that its pilots do not shift the other routes' rows

    def rejected() -> Steps[_Drawn]:
        from tollens.boolean.rejection import rejecting

        return (yield from rejecting(formula, request._replace(rng=generator(int(own_seed))), limits)), None

    if sampler == "compile" or formula.weights:
        return {"compile": _compiled(formula, request, limits)}
    if sampler == "list":
        return {"list": _listed(formula, request, 1_000_000, limits)}
    if sampler == "reject":
        return {"reject": rejected()}
    return {
        "compile": _compiled(formula, request, limits),
        "reject": after(HEAD_START, rejected()),
        "list": after(HEAD_START, weighed(4, _listed(formula, request, FEW, limits))),
    }


def _listed(formula: Cnf, request: Request, most: int, limits: Limits) -> Steps[_Drawn]:
    rows = yield from listing(formula, most, limits)
    return rows[request.ranks(len(rows))], len(rows)


def _compiled(formula: Cnf, request: Request, limits: Limits) -> Steps[_Drawn]:
    formula = with_short_clauses(formula)
    models = yield from numbering(formula, limits)
    if formula.weights and models.total and not request.replace:
        from tollens.boolean.weighted import distinct_by_weight

        rows = distinct_by_weight(models, request, limits)
    elif (formula.weights or models.is_huge) and models.total:
        rows = models.gather(request)
    else:
        rows = models.at(request.ranks(models.total), request.rng)
    rows = yield from weighed(0, _completed(formula, rows, models.decided))
    return rows, None if formula.weights else models.total


def _completed(formula: Cnf, rows: Rows, decided: Ints) -> Steps[Rows]:
    """Models that agree with the rows on the variables `decided`."""
    if len(decided) == formula.width or not len(rows):
        return rows
    models, extended, _ = yield from Extender(formula).extend(rows[:, decided - 1], decided)
    if not extended.all():
        raise AssertionError("a sample does not extend to a model; this is a fault in Tollens")
    return models


def _without_weightless(formula: Cnf) -> Cnf:
    weightless = [[-literal] for literal, weight in formula.weights.items() if weight == 0]
    return formula.with_clauses(weightless) if weightless else formula


def _check_sampler(sampler: str, formula: Cnf) -> None:
    if sampler not in SAMPLERS:
        raise InputError(f"unknown sampler {sampler!r}{suggest(str(sampler), SAMPLERS)}")
    if formula.weights and sampler not in ("auto", "compile"):
        raise InputError(f"the {sampler} sampler cannot follow weights; only compile can")
    if any(weight < 0 for weight in formula.weights.values()):
        raise InputError("a negative weight can be counted, but not sampled", source=formula.source)
    if sampler == "unigen" and not unigen.is_installed():
        raise InputError(
            "the unigen sampler needs pyunigen, which is not installed (it has wheels for x86-64 Linux up to "
            "Python 3.12); the default sampler works without it"
        )
