"""PySAT's solver as a step of a route: it stops often, and reports its work."""

from collections.abc import Iterable, Sequence

import numpy as np

from tollens.boolean.cnf import Cnf, Ints, Rows
from tollens.boolean.limits import GiveUp, Limits
from tollens.boolean.racing import Steps
from tollens.boolean.rows import Request, random_rows

_PROPAGATIONS = 300_000  # in one step


class Sat:
    """An incremental Glucose solver."""

    def __init__(self) -> None:
        from pysat.solvers import Glucose4

        self._solver = Glucose4()
        self._work = 0
        self.add = self._solver.add_clause
        self.prefer = self._solver.set_phases

    def load(self, clauses: Iterable[list[int]]) -> Steps[None]:
        """Add many clauses."""
        work = 0
        for clause in clauses:
            self.add(clause)
            work += 200 + 30 * len(clause)
            if work > 10_000_000:
                yield work
                work = 0
        yield work

    def solve(self, assumptions: Sequence[int] = (), patience: float = np.inf) -> Steps[bool | None]:
        """Whether there is a model with these literals, or None after `patience` conflicts."""
        give_up = self._solver.accum_stats()["conflicts"] + patience
        while True:
            self._solver.conf_budget(int(min(patience, 5_000)))
            self._solver.prop_budget(_PROPAGATIONS + 2 * self._solver.nof_vars())
            # With expect_interrupt, PySAT leaves Ctrl-C to Python's own handler.
            answer: bool | None = self._solver.solve_limited(assumptions, expect_interrupt=True)
            counts = self._solver.accum_stats()
            before, self._work = self._work, 25 * counts["propagations"] + 1000 * counts["conflicts"]
            yield self._work - before + 2000 + 20 * len(assumptions)
            if answer is not None or counts["conflicts"] >= give_up:
                return answer

    def take_model(self, width: int, shown: Ints) -> Rows:
        """The model just found, as a row. No later one will agree with it on all the variables `shown`."""
        row = self.model(width)
        self.add(np.where(row[shown - 1], -shown, shown).tolist())
        return row

    def model(self, width: int) -> Rows:
        """The model just found, as a row."""
        found = np.array(self._solver.get_model()[:width]) > 0
        return np.concatenate((found, np.zeros(width - len(found), bool)))


def listing(formula: Cnf, most: int, limits: Limits) -> Steps[Rows]:
    """Every model, or one for each assignment of the projection. Gives up if there are over `most`."""
    limits.require(100 * (formula.width + len(formula.literals)), "the formula")
    solver, shown, rows = Sat(), formula.shown, list[Rows]()
    yield from solver.load(formula)
    while (yield from solver.solve()):
        if len(rows) == most:
            raise GiveUp(f"there are over {most:,} models, too many to list")
        limits.require(len(rows) * (2 * formula.width + 4 * len(shown) + 200), "the list of models")
        rows.append(solver.take_model(formula.width, shown))
        yield 5000 + 20 * formula.width + 20 * len(shown) + len(rows) * 10
    return np.array(rows, bool).reshape(len(rows), formula.width)


def guessing(formula: Cnf, request: Request, limits: Limits) -> Steps[Rows]:
    """Up to `n` models from a solver that starts at a random assignment each time. They are not uniform."""
    limits.require(100 * (formula.width + len(formula.literals)), "the formula")
    n, replace, rng = request
    solver, shown, variables = Sat(), formula.shown, np.arange(1, formula.width + 1)
    yield from solver.load(formula)
    rows: list[Rows] = []
    while len(rows) < n:
        solver.prefer(np.where(random_rows(1, formula.width, rng)[0], variables, -variables).tolist())
        if not (yield from solver.solve()):
            break
        rows.append(solver.model(formula.width) if replace else solver.take_model(formula.width, shown))
    return rng.permutation(np.array(rows, bool).reshape(len(rows), formula.width))
