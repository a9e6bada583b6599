"""Builds a CNF from gates. Each gate's output is defined by an equivalence, so counts are kept."""

from array import array
from collections.abc import Iterable, Sequence
from itertools import product
from operator import neg

import numpy as np

from tollens.boolean.cnf import MAX_VARIABLES, Cnf, starts_of
from tollens.core.errors import LimitError

# Constants that negate as literals do, and never reach a clause.
TRUE = 1 << 40
FALSE = -TRUE
_LONGEST = 300


def without_constants(clauses: Iterable[list[int]]) -> list[list[int]]:
    """The clauses that TRUE does not satisfy, without FALSE."""
    return [[literal for literal in clause if literal != FALSE] for clause in clauses if TRUE not in clause]


def with_short_clauses(formula: Cnf) -> Cnf:
    """The formula for a search, with each very long clause of shown variables as a tree of OR gates.

    Counts stay the same. Deciding a long clause's variables one by one would take quadratic time and space.
    """
    is_long = np.diff(formula.starts) > _LONGEST
    if not is_long.any():
        return formula
    gates, shown, clauses = Gates(formula.width), set(formula.shown.tolist()), []
    for clause in formula.select(is_long):
        if shown.issuperset(map(abs, clause)):
            while len(clause) > 3:
                clause = [gates.any_of(clause[i : i + 3]) for i in range(0, len(clause), 3)]
        clauses.append(clause)
    short = gates.attach(formula.select(~is_long), without_constants(clauses)).replace(
        weights=formula.weights
    )
    if formula.projection is None:
        return short
    return short.replace(projection=np.r_[formula.projection, formula.width + 1 : short.width + 1])


class Gates:
    """The auxiliaries of a formula under construction. Equal gates are made once."""

    def __init__(self, width: int, definitions: Iterable[list[int]] = ()) -> None:
        self._width = width
        self._literals, self._lengths = array("i"), array("i")
        self._outputs: dict[tuple[object, ...], int] = {}
        for clause in definitions:
            self._add(clause)

    def all_of(self, literals: Iterable[int]) -> int:
        """A literal that is true when all of these are."""
        inputs = set(literals) - {TRUE}
        if FALSE in inputs or any(-literal in inputs for literal in inputs):
            return FALSE
        if len(inputs) < 2:
            return inputs.pop() if inputs else TRUE
        ordered = sorted(inputs)
        return self._define(("and", *ordered), [ordered], [[-literal] for literal in ordered])

    def any_of(self, literals: Iterable[int]) -> int:
        """A literal that is true when one of these is."""
        return -self.all_of(-literal for literal in literals)

    def differ(self, a: int, b: int) -> int:
        """A literal for `a xor b`."""
        sign = 1 if (a > 0) == (b > 0) else -1
        a, b = sorted((abs(a), abs(b)))
        if a == b:
            return sign * FALSE
        if b == TRUE:
            return sign * -a
        return sign * self._define(("xor", a, b), [[a, -b], [-a, b]], [[a, b], [-a, -b]])

    def at_least(self, literals: Sequence[int], most: int) -> list[int]:
        """Literals for "at least k of these hold", for k from 0 to `most`: a sequential counter."""
        deepest = min(most, len(literals))
        _check_width(self._width + deepest * (2 * len(literals) - deepest) // 2)
        reached = [TRUE] + [FALSE] * most
        for seen, literal in enumerate(literals, 1):
            for k in range(min(seen, most), 0, -1):
                reached[k] = self._carry(reached[k], literal, reached[k - 1])
        return reached

    def odd(self, literals: Sequence[int]) -> list[list[int]]:
        """Clauses that hold when an odd number of these do."""
        inputs = sorted(literals, key=abs, reverse=True)
        while len(inputs) > 3:
            inputs.append(self.differ(inputs.pop(), inputs.pop()))
        return [
            [sign * literal for sign, literal in zip(signs, inputs, strict=True)]
            for signs in product((1, -1), repeat=len(inputs))
            if signs.count(-1) % 2 == 0
        ]

    def attach(self, base: Cnf, clauses: Iterable[Iterable[int]]) -> Cnf:
        """The definitions, then the clauses of `base`, then these clauses, which may use the gates."""
        defined = base.replace(
            literals=np.concatenate((np.asarray(self._literals), base.literals)),
            starts=np.concatenate(
                (starts_of(np.asarray(self._lengths)), base.starts[1:] + len(self._literals))
            ),
            auxiliaries=self._width - base.variables,
            definitions=len(self._lengths),
        )
        return defined.with_clauses(clauses)

    def _carry(self, already: int, literal: int, one_short: int) -> int:
        """`already or (literal and one_short)`, where `already` implies `one_short`."""
        if TRUE in (abs(already), abs(literal), abs(one_short)):
            return self.any_of((already, self.all_of((literal, one_short))))
        key = ("carry", already, literal, one_short)
        return self._define(key, [[already], [literal, one_short]], [[-already, -literal], [-one_short]])

    def _define(self, key: tuple[object, ...], on: list[list[int]], off: list[list[int]]) -> int:
        """An output that each conjunction in `on` makes true, and each in `off` false."""
        if key not in self._outputs:
            self._width += 1
            _check_width(self._width)
            self._outputs[key] = self._width
            for output, cases in ((self._width, on), (-self._width, off)):
                for case in cases:
                    self._add([output, *map(neg, case)])
        return self._outputs[key]

    def _add(self, clause: list[int]) -> None:
        self._literals.extend(clause)
        self._lengths.append(len(clause))


def _check_width(width: int) -> None:
    if width > MAX_VARIABLES:
        raise LimitError(f"the formula needs over {MAX_VARIABLES:,} variables as a CNF, which is the limit")
