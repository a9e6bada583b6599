"""Preparation for a formula that a plain search does not finish at once, and the searches that follow."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from inspect import GEN_CLOSED, getgeneratorstate
from typing import Any, NamedTuple

import numpy as np

from tollens.boolean.circuit import Circuit
from tollens.boolean.cnf import Cnf, Ints, check_formula
from tollens.boolean.compiler import MAX_ITEMS, compiling
from tollens.boolean.gates import with_short_clauses
from tollens.boolean.limits import GiveUp, Limits
from tollens.boolean.ordering import best_decomposition, decompose, structure_of
from tollens.boolean.racing import Steps, after, finish, for_a_while, metered, racing, weighed
from tollens.boolean.simplify import independent_support, preprocessed, with_defined
from tollens.core.errors import LimitError

# Widths of a tree decomposition: so small that it needs no preprocessing, and small enough to trust it.
_TRIVIAL, _NARROW = 8, 30
_BEFORE_WRITTEN = 200_000_000  # work


class _Plan(NamedTuple):
    """A formula with the same count over the variables `decided`, and a tree decomposition of it."""

    formula: Cnf
    decided: Ints
    depths: Ints
    is_narrow: bool


def prepared(
    formula: Cnf, plain: Steps[Circuit], limits: Limits, keep_all: bool
) -> Steps[tuple[Circuit, Ints]]:
    """A circuit and the variables that it decides: all that are shown with `keep_all`, or else enough.

    Rules show their gates by auxiliaries. A file shows at most a projection, so there the search in the
    written order starts late and gets a small share.
    """
    planned = _with_plan(formula, plain, limits, keep_all)
    if not formula.auxiliaries:
        patience = math.inf if formula.projection is None else _BEFORE_WRITTEN
        if early := (yield from for_a_while(patience, planned)):
            return early
    own = formula.shown if keep_all else formula.shown[formula.shown <= formula.variables]
    written = weighed(1 if formula.auxiliaries else 16, _as_written(formula, own, limits))
    routes: dict[str, Steps[Any]] = {"planned": planned, "written": written}
    name, result = yield from weighed(0.5, racing(routes))  # the planned search keeps its share of any race
    return (result, own) if name == "written" else result


def _as_written(formula: Cnf, decided: Ints, limits: Limits, max_items: int = MAX_ITEMS) -> Steps[Circuit]:
    """Decide the variables in the order in which the clauses first name them.

    This suits a counter, such as "at most 50 of these". Its treewidth is large, but in this order all that
    the past leaves behind is one number.
    """
    firsts = np.full(formula.width + 1, len(formula.literals))
    np.minimum.at(firsts, np.abs(formula.literals), np.arange(len(formula.literals)))
    return (yield from compiling(formula, decided, limits, firsts, max_items, canonical=True))


def _with_plan(
    formula: Cnf, plain: Steps[Circuit], limits: Limits, keep_all: bool
) -> Steps[tuple[Circuit, Ints]]:
    """Make a plan while the plain search goes on, then race a search along its tree against a free one."""
    head_start = 20_000_000 if formula.projection is None else 2_000_000
    first: dict[str, Steps[Any]] = {
        "plain": weighed(2, plain),
        "plan": after(head_start, _plan(formula, limits, keep_all)),
    }
    name, result = yield from racing(first)
    if name == "plain":
        return result, formula.shown
    plan: _Plan = result
    free, decided = plain, formula.shown
    if len(plan.formula.used) < 0.9 * len(formula.used) or getgeneratorstate(plain) == GEN_CLOSED:
        free, decided = compiling(plan.formula, plan.decided, limits), plan.decided
    along_tree = compiling(plan.formula, plan.decided, limits, plan.depths, canonical=plan.is_narrow)
    name, circuit = yield from racing(
        {"tree": weighed(0.25 if plan.is_narrow else 4, along_tree), "free": free}
    )
    return circuit, plan.decided if name == "tree" else decided


def _plan(formula: Cnf, limits: Limits, keep_all: bool = False) -> Steps[_Plan]:
    """Eliminate the variables that can go, and decompose the rest. A symmetry needs `keep_all`."""
    limits.require(400 * len(formula.literals) + 200 * formula.width, "preprocessing")
    structure, decided, smaller = (yield from structure_of(formula)), formula.shown, formula
    tree = yield from decompose(structure, widest=_TRIVIAL)
    if tree.width <= _TRIVIAL and formula.projection is None:
        return _Plan(formula, decided, tree.depths, True)
    if structure.values == 2 and not keep_all:  # elimination would break up one-hot groups
        if 4 * len(decided) > len(formula.used):  # a small projection is better left whole, to branch on
            decided = yield from independent_support(formula, formula.weights)
        smaller = yield from preprocessed(formula, decided, limits)
        structure = yield from structure_of(smaller)
    tree = yield from best_decomposition(structure)
    is_narrow = tree.width * math.log2(structure.values) <= _NARROW
    if smaller is not formula and (formula.projection is None or is_narrow):
        decided = yield from with_defined(smaller, decided)
    return _Plan(smaller, decided, tree.depths, is_narrow)


def compile_cnf(
    formula: Cnf, *, max_items: int = 2_000_000, max_work: int = 2_000_000_000, timeout: float | None = None
) -> Circuit:
    """A circuit with the formula's models over all of its variables, whatever its projection.

    It is the smallest result of a few branching orders, and auxiliaries do not appear in it.

    Args:
        formula: a `Cnf`.
        max_items: the largest circuit to accept.
        max_work: the limit in steps of work, of which there are roughly 200 million a second.
        timeout: the limit in seconds, which alone depends on the machine.

    Raises:
        LimitError: there is no circuit within the limits.
    """
    check_formula(formula)
    limits, whole = Limits(timeout), with_short_clauses(formula.project(None))

    def along_tree(items: int) -> Steps[Circuit]:
        tree = yield from decompose((yield from structure_of(whole)), tallness=2)
        return (yield from compiling(whole, whole.shown, limits, tree.depths, items))

    orders: dict[str, Callable[[int], Steps[Circuit]]] = {
        "tree": along_tree,
        "plain": partial(compiling, whole, whole.shown, limits, None),
    }
    if formula.auxiliaries:
        orders["written"] = partial(_as_written, whole, np.arange(1, formula.variables + 1), limits)
    race = racing({name: order(max_items) for name, order in orders.items()})
    first, work = finish(metered(for_a_while(max_work, race)), limits)
    if not first:
        raise LimitError(f"no circuit within the limit of {max_work:,} steps of work")
    winner, circuit = first[0], first[1].without_auxiliaries(formula.variables)
    del orders[winner]
    for order in orders.values():
        with suppress(GiveUp):  # auxiliaries take room until the end, so the bar is the first one's size
            other = finish(for_a_while(2 * work + 100_000_000, order(len(first[1].items))), limits)
            other = other.without_auxiliaries(formula.variables) if other else circuit
            circuit = min(circuit, other, key=lambda found: len(found.items))
    return circuit
