"""`count` and `sample`: which routes race, and what their results promise."""

import math
from contextlib import suppress
from fractions import Fraction
from numbers import Integral
from typing import Literal, overload

import numpy as np

from tollens.boolean import unigen
from tollens.boolean.cnf import Cnf, Ints, Rows
from tollens.boolean.compiled import Numbered, numbering
from tollens.boolean.extension import Extender
from tollens.boolean.gates import with_short_clauses
from tollens.boolean.library import guessing, listing
from tollens.boolean.limits import DEFAULT_MEMORY, DEFAULT_TIMEOUT, GiveUp, Limits
from tollens.boolean.racing import Steps, after, finish, for_a_while, racing, weighed
from tollens.boolean.ranking import Ranking
from tollens.boolean.rejection import rejecting
from tollens.boolean.rows import Collection, Request, Seed, generator
from tollens.boolean.samples import Guarantee, Samples
from tollens.core.errors import InputError, LimitError, UnsatisfiableError, suggest

SAMPLERS = ("auto", "list", "compile", "reject", "unigen", "heuristic")

_FEW = 2_000  # models that are worth listing in a race
_HEAD_START = 30_000_000  # the compile route's, within which most formulas are done
_BEFORE_UNIGEN = 40_000_000_000
_GUARANTEES: dict[str, Guarantee] = {"unigen": "almost-uniform", "heuristic": "none"}

_Drawn = tuple[Rows, int | None]  # rows with their auxiliaries, and the number of models if it is known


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

    A formula with literal weights needs `weighted`: True for the models' summed weight, as a `Fraction`, or
    False to ignore them. Raises `LimitError` past `timeout` seconds or `memory` GB.
    """
    formula, limits = _weighed_as_asked(formula, weighted), Limits(timeout, memory)

    def compiled() -> Steps[int | Fraction]:
        models = yield from numbering(with_short_clauses(formula), limits)
        return Fraction(models.total, models.ranking.scale) if weighted else models.total

    def listed() -> Steps[int | Fraction]:
        return len((yield from listing(formula, _FEW, limits)))

    routes = {"compile": compiled()} | (
        {} if weighted else {"list": after(_HEAD_START, weighed(4, listed()))}
    )
    try:
        return finish(racing(routes), limits)[1]
    except LimitError as error:
        raise LimitError(_placed(formula, f"could not count the models: {error}")) from None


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
        sampler: `auto` races the exact routes (`list`, `compile`, `reject`) and falls back on `unigen`.
            `heuristic` is never chosen for you: it has no guarantee, but needs only a SAT solver.
        weighted: for a formula with literal weights, True to draw in proportion to them, or False.

    Raises:
        UnsatisfiableError: there is no model.
        LimitError: no route ended within `timeout` seconds and `memory` GB.
    """
    formula, limits = _weighed_as_asked(formula, weighted), Limits(timeout, memory)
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
        raise LimitError(_placed(formula, f"could not sample: {error}{hint}")) from None
    if not len(rows):
        cause = "no model has a positive weight" if formula.weights else "the formula is unsatisfiable"
        raise UnsatisfiableError(_placed(formula, cause))
    if len(rows) < request.n and not formula.weights:
        models = len(rows)
    rows = np.ascontiguousarray(rows[:n, : formula.variables])
    return Samples(rows, name, _GUARANTEES.get(name, "exact"), models, formula)


def check_size(formula: Cnf, n: int, limits: Limits) -> None:
    """Refuse a number of rows that is no number, or that could not fit in memory."""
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
        return (yield from rejecting(formula, request._replace(rng=generator(int(own_seed))), limits)), None

    if sampler == "compile" or formula.weights:
        return {"compile": _compiled(formula, request, limits)}
    if sampler == "list":
        return {"list": _listed(formula, request, 1_000_000, limits)}
    if sampler == "reject":
        return {"reject": rejected()}
    return {
        "compile": _compiled(formula, request, limits),
        "reject": after(_HEAD_START, rejected()),
        "list": after(_HEAD_START, weighed(4, _listed(formula, request, _FEW, limits))),
    }


def _listed(formula: Cnf, request: Request, most: int, limits: Limits) -> Steps[_Drawn]:
    rows = yield from listing(formula, most, limits)
    return rows[request.ranks(len(rows))], len(rows)


def _compiled(formula: Cnf, request: Request, limits: Limits) -> Steps[_Drawn]:
    formula = with_short_clauses(formula)
    models = yield from numbering(formula, limits)
    if (
        formula.weights
        and not request.replace
        and (few := _few_by_weight(formula, models, request, limits)) is not None
    ):
        rows = few
    elif (formula.weights or models.is_huge) and models.total:
        found = Collection(request.n, formula.width, not request.replace)
        while found.missing:
            found.add(models.draw(found.missing + 16, request.rng))
        rows = found.rows
    else:
        rows = models.at(request.ranks(models.total), request.rng)
    rows = yield from weighed(0, _completed(formula, rows, models.decided))
    return rows, None if formula.weights else models.total


def _few_by_weight(formula: Cnf, models: Numbered, request: Request, limits: Limits) -> Rows | None:
    """Distinct draws by weight from a short list, where waiting for a rare model could take for ever.

    Sorting by log weight plus Gumbel noise is the same as drawing one by one without replacement.
    """
    plain = Ranking(models.circuit, limits)
    if plain.total > max(2 * request.n, (1 << 24) // (formula.width + 16)):
        return None
    rows = plain.models(np.arange(plain.total), plain.seeds(plain.total, request.rng))
    keys = request.rng.gumbel(size=len(rows))
    for literal, weight in formula.weights.items():
        if weight:
            keys[rows[:, abs(literal) - 1] == (literal > 0)] += math.log(weight.numerator) - math.log(
                weight.denominator
            )
    return rows[np.argsort(-keys)[: request.n]]


def _completed(formula: Cnf, rows: Rows, decided: Ints) -> Steps[Rows]:
    """Models that agree with the rows on the variables `decided`."""
    if len(decided) == formula.width or not len(rows):
        return rows
    models, extended, _ = yield from Extender(formula).extend(rows[:, decided - 1], decided)
    if not extended.all():
        raise AssertionError("a sample does not extend to a model; this is a fault in Tollens")
    return models


def _weighed_as_asked(formula: Cnf, weighted: bool | None) -> Cnf:
    """The formula with only the weights that count: those in the projection, if any were asked for."""
    if not isinstance(formula, Cnf):
        raise InputError(
            f"expected a Cnf, not {type(formula).__name__}; see Cnf, Cnf.read and Cnf.from_rules"
        )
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
            "the unigen sampler needs pyunigen, which has wheels for x86-64 Linux up to Python 3.12"
        )


def _placed(formula: Cnf, message: str) -> str:
    return f"{formula.source}: {message}" if formula.source else message
