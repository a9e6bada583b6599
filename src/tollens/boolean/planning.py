"""Preparation for a formula that a plain search does not finish at once, and the searches that follow."""

import math
from contextlib import suppress
from inspect import GEN_CLOSED, getgeneratorstate
from typing import Any, NamedTuple

from tollens.boolean.circuit import Circuit
from tollens.boolean.cnf import Cnf, Ints, check_formula
from tollens.boolean.compiler import compiling
from tollens.boolean.gates import with_short_clauses
from tollens.boolean.limits import GiveUp, Limits
from tollens.boolean.ordering import best_decomposition, decompose, structure_of
from tollens.boolean.racing import Steps, after, finish, for_a_while, metered, racing, weighed
from tollens.boolean.simplify import independent_support, preprocessed, with_defined
from tollens.core.errors import LimitError

# Widths of a tree decomposition: so small that it needs no preprocessing, and small enough to trust it.
_TRIVIAL, _NARROW = 8, 30


class _Plan(NamedTuple):
    """A formula with the same count over the variables `decided`, and a tree decomposition of it."""

    formula: Cnf
    decided: Ints
    depths: Ints
    is_narrow: bool


def with_plan(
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

    It is the smaller result of two branching orders, and auxiliaries do not appear in it. Raises
    `LimitError` past `max_items` items, `max_work` steps of work (roughly 200 million a second) or `timeout`
    seconds; only the last depends on the machine.
    """
    check_formula(formula)
    limits, whole = Limits(timeout), with_short_clauses(formula.project(None))

    def attempt(order: str, items: int) -> Steps[Circuit]:
        tree = (
            (yield from decompose((yield from structure_of(whole)), tallness=2)) if order == "tree" else None
        )
        return (yield from compiling(whole, whole.shown, limits, tree.depths if tree else None, items))

    orders = ["tree", "plain"]
    race = racing({order: attempt(order, max_items) for order in orders})
    first, work = finish(metered(for_a_while(max_work, race)), limits)
    if not first:
        raise LimitError(f"no circuit within the limit of {max_work:,} steps of work")
    winner, circuit = first
    orders.remove(winner)
    with suppress(GiveUp):
        other = attempt(orders[0], len(circuit.items) - 1)
        circuit = finish(for_a_while(2 * work + 100_000_000, other), limits) or circuit
    return circuit.without_auxiliaries(formula.variables)
