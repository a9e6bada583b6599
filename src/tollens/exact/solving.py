"""What needs a SAT solver and no circuit: minimal clashes, and the best model of a tangled formula."""

from collections.abc import Sequence
from typing import Any, final

import numpy as np

from tollens import boolean
from tollens.boolean.cnf import Cnf, Ints, Rows
from tollens.exact.verdicts import TRUE, UNKNOWN, Truths

_SOLVER = "glucose4"
# MaxSAT takes whole weights. A score is rounded to a multiple of this, and clipped to the second.
_RESOLUTION, _LARGEST = 1e-6, 1e9


def _solver(clauses: list[list[int]]) -> Any:
    from pysat.solvers import Solver  # serving a compiled layer needs none

    return Solver(_SOLVER, bootstrap_with=clauses)


def literals_of(known: Truths) -> list[int]:
    """One row's known values as literals."""
    variables = np.flatnonzero(known)
    return ((variables + 1) * known[variables]).tolist()


def minimal_clash(formula: Cnf, origins: Ints, facts: Sequence[int] = ()) -> list[int] | None:
    """Rules that cannot hold with the facts, though any fewer of them can; None if all can.

    `origins` gives the rule behind each clause after the definitions.
    """
    clauses, first = formula.clauses, formula.width + 1
    for clause, rule in zip(clauses[formula.definitions :], origins.tolist(), strict=True):
        clause.append(-(first + rule))
    with _solver(clauses + [[fact] for fact in facts]) as solver:
        if solver.solve((first + np.unique(origins)).tolist()):
            return None
        needed: list[int] = []
        doubtful = sorted(solver.get_core() or ())
        while doubtful:
            tried = doubtful.pop()
            if solver.solve(needed + doubtful):
                needed.append(tried)
            else:
                doubtful = sorted(set(doubtful).intersection(solver.get_core() or ()))
    return sorted(selector - first for selector in needed)


def extendable(formula: Cnf, known: Truths) -> Rows:
    """Which rows of known values some model agrees with."""
    answers = boolean.satisfies(formula, known == TRUE)
    if len(open_rows := np.flatnonzero(~answers & (known == UNKNOWN).any(axis=1))):
        with _solver(formula.clauses) as solver:
            answers[open_rows] = [solver.solve(literals_of(known[row])) for row in open_rows]
    return answers


def best_models(formula: Cnf, gains: np.ndarray, guesses: Rows, known: Truths) -> tuple[Rows, Rows]:
    """For each row, the model whose true labels gain most, and whether there is one.

    `guesses` are the best labels without the rules: a row whose guess is a model needs no search.
    """
    labels = gains.shape[1]
    models = known == TRUE
    models[:, :labels] |= guesses & (known[:, :labels] == UNKNOWN)
    found = boolean.satisfies(formula, models)
    if found.all():
        return models[:, :labels], found
    search = _Search(formula)
    for row in np.flatnonzero(~found):
        if (model := search.best(gains[row].clip(-_LARGEST, _LARGEST), known[row])) is not None:
            found[row], models[row] = True, model[: formula.variables]
    return models[:, :labels], found


@final
class _Search:
    """Weighted MaxSAT on one formula.

    The linear relaxation goes first. Where its optimum is whole, as it always is for a hierarchy, that is the
    answer; a core-guided search would need a solver call for each of thousands of labels.
    """

    def __init__(self, formula: Cnf) -> None:
        from scipy.sparse import csr_array

        self._width, self._clauses = formula.width, formula.clauses
        entries = np.sign(formula.literals).astype(float), np.abs(formula.literals) - 1, formula.starts.copy()
        self._matrix = csr_array(entries, (len(formula), formula.width))
        negatives = np.concatenate(([0], np.cumsum(formula.literals < 0)))
        self._least = 1 - np.diff(negatives[formula.starts])

    def best(self, gains: np.ndarray, known: Truths) -> Rows | None:
        from scipy.optimize import milp

        costs, fixed = (np.pad(row, (0, self._width - len(row))) for row in (-gains, known))
        rows, bounds = (self._matrix, self._least, np.inf), (fixed == TRUE, fixed >= UNKNOWN)
        point = milp(costs, constraints=rows, bounds=bounds, options={"presolve": False}).x
        if point is not None and np.abs(point - np.rint(point)).max() < 1e-9:
            return point > 0.5
        model = _best_model(self._width, self._clauses, gains, literals_of(known))
        return None if model is None else np.isin(np.arange(1, self._width + 1), model)


def _best_model(
    width: int, clauses: list[list[int]], gains: np.ndarray, facts: list[int]
) -> list[int] | None:
    from pysat.examples.rc2 import RC2Stratified
    from pysat.formula import WCNF

    weights = np.rint(gains / _RESOLUTION).astype(np.int64)
    problem = WCNF()
    problem.nv, problem.hard = width, clauses + [[fact] for fact in facts]
    problem.soft = [[literal] for literal in literals_of(np.sign(weights))]
    problem.wght = np.abs(weights[weights != 0]).tolist()
    if not problem.soft:
        with _solver(problem.hard) as solver:
            return solver.get_model() if solver.solve() else None
    with RC2Stratified(problem, solver=_SOLVER, blo="div", minz=True) as search:
        return search.compute()
