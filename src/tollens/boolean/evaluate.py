"""The crisp evaluator: which rows satisfy a formula, 64 rows at a time."""

import numpy as np
from numpy.typing import ArrayLike

from tollens.boolean.cnf import Cnf, Ints, Rows, int64
from tollens.core.errors import InputError
from tollens.core.jit import kernel


def satisfies(formula: Cnf, rows: ArrayLike) -> Rows:
    """For each row of `rows`, shaped (rows, variables), whether it is a model."""
    return ~violations(formula, rows, np.zeros(len(formula) - formula.definitions, np.int64), 1)[:, 0]


def violations(formula: Cnf, rows: ArrayLike, groups: Ints, group_count: int) -> Rows:
    """Which rows break which groups of clauses, shaped (rows, group_count).

    `groups` gives the group of each clause after the definitions, as `formula.origins` does.
    """
    table = np.asarray(rows)
    if table.ndim != 2 or table.shape[1] != formula.variables:
        raise InputError(f"expected rows of {formula.variables} values, not an array of shape {table.shape}")
    if table.dtype != bool and not ((table == 0) | (table == 1)).all():
        raise InputError("rows must hold only 0 and 1, or False and True")
    groups = np.array(groups, np.int64)
    if len(groups) != len(formula) - formula.definitions or ((groups < 0) | (groups >= group_count)).any():
        raise InputError(f"each clause needs a group from 0 to {group_count - 1}")
    broken = np.zeros((len(table), group_count), bool)
    planes = np.empty(formula.width + 1, np.int64)
    _mark_broken(
        formula.literals, formula.starts, groups, np.require(table, bool, ["C", "W"]), planes, broken
    )
    return broken


@kernel(_nrt=False)
def _mark_broken(literals: Ints, starts: Ints, groups: Ints, rows: Rows, planes: Ints, broken: Rows) -> None:
    """Bit `i` of `planes[v]` is the value of variable `v` in row `i` of the current block."""
    definitions = len(starts) - 1 - len(groups)
    for first in range(0, len(rows), 64):
        block = min(64, len(rows) - first)
        for variable in range(len(planes)):
            planes[variable] = 0
        for row in range(block):
            for column in range(rows.shape[1]):
                planes[column + 1] |= int64(rows[first + row, column]) << row
        unbroken = -1 if block == 64 else (1 << block) - 1
        for clause in range(len(starts) - 1):
            false = unbroken
            for at in range(starts[clause], starts[clause + 1]):
                literal = literals[at]
                false &= ~planes[literal] if literal > 0 else planes[-literal]
            if false == 0:
                continue
            if clause < definitions:  # an auxiliary is false until a clause needs it true
                planes[abs(literals[starts[clause]])] |= false
                continue
            for row in range(block):
                if false >> row & 1:
                    broken[first + row, groups[clause - definitions]] = True
            if broken.shape[1] == 1:
                unbroken &= ~false
                if unbroken == 0:
                    break
