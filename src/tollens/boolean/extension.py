"""Extends assignments of some variables to full models, or says why they have none."""

import numpy as np

from tollens.boolean.cnf import Cnf, Ints, Rows, int64
from tollens.boolean.limits import SLICE
from tollens.boolean.propagation import HEADER, NO_CLAUSE, SIZE, Solver, decide, inner, new_solver, propagate
from tollens.boolean.racing import Steps
from tollens.boolean.solver import PAUSED, SATISFIABLE, backtrack, begin, refreshed, solve
from tollens.core.jit import kernel

# Where the kernel stands: the row (-1 before the first model), the level of its assumptions while it is
# being solved (else -1), and how much of the trail the last model agrees with.
_ROW, _BASE, _UNCHECKED = range(3)


class Extender:
    """A solver that keeps what it learns from one batch of rows to the next."""

    def __init__(self, formula: Cnf) -> None:
        self._solver, self._width = new_solver(formula), formula.width

    def extend(
        self, values: Rows, given: Ints, assumed: Rows | None = None
    ) -> Steps[tuple[Rows, Rows, Rows]]:
        """Complete each row of values of the variables `given`, or only of those marked in `assumed`.

        Returns whole rows, which of them are models and, for each of the others, which of its values
        together rule it out.
        """
        rows, extended = np.zeros((len(values), self._width), bool), np.zeros(len(values), bool)
        rows[:, given - 1] = values
        cores = np.ones(values.shape, bool) if assumed is None else assumed.copy()
        at = np.array([0 if self._solver.at["call"] else -1, -1, 0])
        while at[_ROW] < len(rows):
            before = int(self._solver.at["work"])
            self._solver = refreshed(self._solver, SLICE)
            _extend(self._solver, at, given, rows, extended, cores)
            yield int(self._solver.at["work"]) - before
        return rows, extended, cores


def has_model(formula: Cnf) -> Steps[bool]:
    """Whether the formula is satisfiable."""
    _, extended, _ = yield from Extender(formula).extend(np.zeros((1, 0), bool), np.zeros(0, np.int64))
    return bool(extended[0])


@kernel(_nrt=False)
def _extend(s: Solver, at: Ints, given: Ints, rows: Rows, extended: Rows, cores: Rows) -> None:
    while at[_ROW] < len(rows) and s.at.work < s.at.pause_at:
        row = at[_ROW]
        if at[_BASE] < 0:
            at[_UNCHECKED] = s.at.assigned if row >= 0 else 0
            if row >= 0 and not _assume(s, given, rows[row], cores[row]):
                backtrack(s, int64(0))
                at[_ROW] += 1
                continue
            at[_BASE] = s.at.level
            begin(s)
        answer = solve(s, at[_BASE], at[_UNCHECKED])
        if answer == PAUSED:
            return
        if row >= 0 and answer == SATISFIABLE:
            extended[row] = True
            for column in range(rows.shape[1]):
                rows[row, column] = s.model[2 * column + 2] != 0
            s.at.work += rows.shape[1] >> 2
        elif row >= 0:
            _blame(s, s.at.conflict, given, cores[row])
        backtrack(s, int64(0))
        at[_ROW], at[_BASE] = row + 1, -1


@inner
def _assume(s: Solver, given: Ints, row: Rows, core: Rows) -> bool:
    """Decide the variables marked in `core` as in the row. If that fails, `core` becomes the cause."""
    for i in range(len(given)):
        literal = 2 * given[i] + 1 - row[given[i] - 1]
        if not core[i] or s.value[literal] > 0:
            continue
        if s.value[literal] < 0 or s.at.contradiction:
            s.variables[given[i]].seen = s.variables[given[i]].level > 0
            _blame(s, int64(NO_CLAUSE), given, core)
            core[i] = True
            return False
        decide(s, literal)
        conflict = propagate(s)
        if conflict != NO_CLAUSE:
            _blame(s, conflict, given, core)
            return False
    return True


@inner
def _blame(s: Solver, conflict: int, given: Ints, core: Rows) -> None:
    """Mark in `core` the decisions behind a falsified clause, and behind the variables already seen."""
    _see(s.arena, s.variables, conflict)
    for at in range(s.at.assigned - 1, s.level_starts[0] - 1 if s.at.level else s.at.assigned, -1):
        variable = s.variables[s.trail[at] >> 1]
        if variable.seen and variable.reason != NO_CLAUSE:
            _see(s.arena, s.variables, int64(variable.reason))
            variable.seen = 0
    for i in range(len(given)):
        core[i] = s.variables[given[i]].seen != 0
        s.variables[given[i]].seen = 0


@inner
def _see(arena: Ints, variables: Ints, clause: int) -> None:
    for at in range(clause + HEADER, clause + HEADER + (arena[clause + SIZE] if clause != NO_CLAUSE else 0)):
        variables[arena[at] >> 1].seen = variables[arena[at] >> 1].level > 0
