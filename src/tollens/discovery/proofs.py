"""What a SAT solver can prove about clause sets: implication, redundancy, and who breaks one clause alone."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from math import isqrt

import numpy as np

from tollens.boolean.cnf import Cnf, Ints, Rows
from tollens.boolean.gates import FALSE, TRUE, Gates
from tollens.boolean.limits import Limits

Clause = list[int]

_CONFLICTS = 20_000  # between two looks at the clock
_SOLVERS = 32  # among which `lone_breakers` shares the rules, so that each has few assumptions


class Prover:
    """A solver for very many easy questions, where a call costs more than its search."""

    def __init__(self, clauses: Iterable[Clause], width: int, limits: Limits) -> None:
        from pysat.solvers import Minisat22

        self._solver, self._limits, self._calls = Minisat22(), limits, 0
        self._variables = np.arange(1, width + 1)
        self._negated = -self._variables
        self.add = self._solver.add_clause
        self.add([width + 1, -width - 1])  # so that a model shows every variable
        for clause in clauses:
            self.add(clause)
        self._solver.conf_budget(_CONFLICTS)

    def possible(self, literals: Sequence[int]) -> bool:
        """Whether some model has all these literals."""
        self._calls += 1
        if not self._calls % 256:
            self._limits.check()
        while (answer := self._solver.solve_limited(literals, expect_interrupt=True)) is None:
            self._limits.check()
            self._solver.conf_budget(_CONFLICTS)
        return bool(answer)

    def implies(self, clause: Clause) -> bool:
        """Whether every model satisfies the clause. If not, `take_model` gives one that breaks it."""
        return not self.possible([-literal for literal in clause])

    def core(self) -> list[int]:
        """Some of the literals just found impossible, which are so by themselves."""
        return self._solver.get_core() or []

    def take_model(self) -> Rows:
        """The model just found, which is never found again."""
        literals = np.fromiter(self._solver.get_model(), np.int64, len(self._variables))
        self.add((-literals).tolist())
        return literals > 0

    def prefer(self, row: Rows) -> None:
        """Look for the next model near this row."""
        self._solver.set_phases(np.where(row, self._variables, self._negated).tolist())


def renumbered(formula: Cnf, numbers: Ints, variables: int, width: int) -> Cnf:
    """The formula over more variables: its own take the `numbers`, and its auxiliaries follow `width`."""
    new = np.r_[0, numbers, width + 1 : width + 1 + formula.auxiliaries]
    literals = (np.sign(formula.literals) * new[np.abs(formula.literals)]).astype(np.int32)
    auxiliaries = width - variables + formula.auxiliaries
    return Cnf((), variables).replace(
        literals=literals, starts=formula.starts, auxiliaries=auxiliaries, definitions=formula.definitions
    )


def _side_by_side(first: Cnf, second: Cnf) -> tuple[list[Clause], list[Clause], list[Clause], int]:
    """The definitions of both formulas, the other clauses of each, and the width of all."""
    moved = renumbered(second, np.arange(1, second.variables + 1), first.variables, first.width)
    ours, theirs = first.clauses, moved.clauses
    definitions = ours[: first.definitions] + theirs[: second.definitions]
    return definitions, ours[first.definitions :], theirs[second.definitions :], moved.width


def conjunction(first: Cnf, second: Cnf) -> Cnf:
    """Both formulas at once."""
    definitions, ours, theirs, width = _side_by_side(first, second)
    return Gates(width, definitions).attach(Cnf((), first.variables), ours + theirs)


def difference(first: Cnf, second: Cnf, most: int, limits: Limits) -> Rows:
    """Up to `most` models of `first` that break `second`. If there are none, that is a proof."""
    definitions, ours, theirs, _ = _side_by_side(first, second)
    prover = Prover(definitions + ours, first.variables, limits)
    found: list[Rows] = []
    for clause in theirs:
        if not prover.implies(clause):
            found.append(prover.take_model())
            if len(found) == most:
                break
    return as_rows(found, first.variables)


def as_rows(rows: Sequence[Rows], variables: int) -> Rows:
    """A list of rows as a table, even if it is empty."""
    return np.array(rows, bool).reshape(len(rows), variables)


def irredundant(
    clauses: Sequence[Clause], variables: int, limits: Limits, given: Sequence[Clause] = ()
) -> list[int]:
    """The places of some clauses that imply the rest, with `given`, while none follows from the others.

    Earlier clauses are preferred. A first pass, which needs no selectors, drops nearly all that will go.
    """
    prover, kept = Prover(given, variables, limits), []
    for place, clause in enumerate(clauses):
        if not prover.implies(clause):
            prover.add(clause)
            kept.append(place)
    needed: list[int] = []
    size = 64 + 2 * isqrt(len(kept))  # weighs building solvers against assuming selectors
    while kept:
        kept, turn = kept[:-size], kept[-size:]
        prover = Prover([*given, *(clauses[place] for place in kept + needed)], variables, limits)
        selectors = list(range(variables + 1, variables + 1 + len(turn)))
        for selector, place in zip(selectors, turn, strict=True):
            prover.add([-selector, *clauses[place]])
        for place in reversed(turn):
            selectors.pop()
            if prover.possible(selectors + [-literal for literal in clauses[place]]):
                prover.add(clauses[place])
                needed.append(place)
    return sorted(needed)


def in_the_way(
    clauses: Sequence[Clause],
    cases: Iterable[list[int]],
    variables: int,
    limits: Limits,
    given: Sequence[Clause],
) -> set[int]:
    """The places of some clauses without which each case, a list of literals, has a model.

    Of clauses that together rule a case out, the last goes.
    """
    together, places = Prover([*given, *clauses], variables, limits), range(len(clauses))
    blocked = [case for case in cases if not together.possible(case)]
    guarded = ([-(variables + 1 + place), *clauses[place]] for place in places if blocked)
    prover, selectors = Prover([*given, *guarded], variables, limits), {variables + 1 + p for p in places}
    for case in blocked:
        while not prover.possible([*selectors, *case]) and (blamed := selectors.intersection(prover.core())):
            selectors.remove(max(blamed))
    return {place for place in places if variables + 1 + place not in selectors}


def shortened(formula: Cnf, limits: Limits) -> Cnf:
    """An equivalent subset of plain clauses, the short ones for choice, in which none is redundant."""
    clauses = sorted(formula, key=len)
    kept = irredundant(clauses, formula.variables, limits)
    return Cnf([clauses[place] for place in kept], formula.variables, names=formula.names)


def rules_of(formula: Cnf) -> list[list[Clause]]:
    """The clauses of each rule that the formula was made from; or else each clause, as a rule of its own."""
    clauses = formula.clauses[formula.definitions :]
    if formula.origins is None:
        return [[clause] for clause in clauses]
    rules: list[list[Clause]] = [[] for _ in range(int(formula.origins.max(initial=-1)) + 1)]
    for origin, clause in zip(formula.origins.tolist(), clauses, strict=True):
        rules[origin].append(clause)
    return rules


def lone_breakers(
    formula: Cnf, chosen: Sequence[int], each: int, near: Rows, rng: np.random.Generator, limits: Limits
) -> Iterator[Rows]:
    """For each of the `chosen` among `rules_of(formula)`, up to `each` distinct rows that break it alone.

    Each is sought from a random one of the rows `near`. A rule that the others imply has none.
    """
    rules, definitions = rules_of(formula), formula.clauses[: formula.definitions]
    size = max(16, -(-len(chosen) // _SOLVERS))
    for first in range(0, len(chosen), size):
        turn, gates = chosen[first : first + size], Gates(formula.width, definitions)
        holds = {rule: gates.all_of(map(gates.any_of, rules[rule])) for rule in turn}
        others = [clause for rule, clauses in enumerate(rules) if rule not in holds for clause in clauses]
        prover = Prover(
            chain(gates.attach(Cnf((), formula.variables), []), others), formula.variables, limits
        )
        for rule in turn:
            wanted = [-holds[other] if other == rule else holds[other] for other in turn]
            starts = near[rng.integers(len(near), size=0 if FALSE in wanted else each)]
            yield _distinct_models(prover, [literal for literal in wanted if literal != TRUE], starts)


def _distinct_models(prover: Prover, literals: list[int], starts: Rows) -> Rows:
    found = []
    for start in starts:
        prover.prefer(start)
        if not prover.possible(literals):
            break
        found.append(prover.take_model())
    return as_rows(found, starts.shape[1])
