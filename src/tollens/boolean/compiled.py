"""The compile route: from a formula to its models, numbered. Easy formulas pay for no preparation."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tollens.boolean.circuit import Circuit
from tollens.boolean.cnf import Cnf, Ints, Rows
from tollens.boolean.compiler import compiling
from tollens.boolean.limits import Limits
from tollens.boolean.racing import Steps, for_a_while
from tollens.boolean.ranking import AT_RANDOM, HUGE, Ranking
from tollens.boolean.rows import Collection, Request

if TYPE_CHECKING:
    from tollens.boolean.symmetry import Symmetry


class Numbered(NamedTuple):
    """Assignments of the variables `decided`, numbered from 0. Their rows have False for the others."""

    circuit: Circuit
    ranking: Ranking
    decided: Ints
    symmetry: "Symmetry | None" = None

    @property
    def total(self) -> int:
        """How many there are, or their scaled weight."""
        return self.ranking.total * (self.symmetry.classes if self.symmetry else 1)

    def at(self, ranks: Ints, rng: np.random.Generator) -> Rows:
        """The rows with these numbers; a number that is AT_RANDOM draws a row."""
        inner, classes = self.split(ranks, rng)
        rows = self.ranking.models(inner, self.ranking.seeds(len(ranks), rng))
        return self.symmetry.spread(rows, classes) if self.symmetry else rows

    def draw(self, n: int, rng: np.random.Generator) -> Rows:
        """Independent random rows."""
        return self.at(np.full(n, AT_RANDOM), rng)

    def gather(self, request: Request, rounds: float = math.inf) -> Rows:
        """The rows of a request, by drawing at random and dropping repeats, at most `rounds` times."""
        found = Collection(request.n, self.circuit.variables, not request.replace)
        while found.missing and rounds > 0:
            found.add(self.draw(found.missing + 16, request.rng))
            rounds -= 1
        return found.rows

    def split(self, ranks: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """Each number as a rank in the circuit, where AT_RANDOM stays so, and a class of the symmetry."""
        if not self.symmetry:
            return ranks, np.zeros_like(ranks)
        inner, classes = np.divmod(ranks, self.symmetry.classes)
        return inner, np.where(
            ranks == AT_RANDOM, rng.integers(self.symmetry.classes, size=len(ranks)), classes
        )

    @property
    def is_huge(self) -> bool:
        """Whether the numbers are too large for `at`."""
        return self.total >= HUGE


def numbering(formula: Cnf, limits: Limits) -> Steps[Numbered]:
    """Search at once; look for symmetry if that takes a while, and make a plan if it takes longer."""
    symmetry, decided, plain = None, formula.shown, compiling(formula, formula.shown, limits)
    circuit = yield from for_a_while(500_000 + 50 * len(formula.literals), plain)
    if not circuit:
        from tollens.boolean.planning import prepared
        from tollens.boolean.symmetry import find_symmetry

        if symmetry := find_symmetry(formula):
            formula = symmetry.pin(formula)
            plain = compiling(formula, decided, limits)
        circuit, decided = yield from prepared(formula, plain, limits, keep_all=bool(symmetry))
    return Numbered(circuit, Ranking(circuit, limits, formula.weights), decided, symmetry)
