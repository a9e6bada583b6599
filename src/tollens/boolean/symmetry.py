"""Interchangeable values, as in graph colouring: search one arrangement of them, and derive the rest.

Say that the formula has groups of k variables with exactly one true, and that permuting the k positions
in all groups at once maps its clauses onto themselves. If q groups must all differ, the models fall into
k!/(k-q)! classes of equal size, one for each way to give those groups their values.
"""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from tollens.boolean.cnf import Cnf, Ints, Rows

_MOST_VALUES = 64
_CLIQUE_STARTS = 200


@dataclass(frozen=True, eq=False)
class Symmetry:
    """`groups[g, c]` is the variable that gives group g the value c; the groups `pinned` must all differ."""

    groups: Ints
    pinned: list[int]

    @property
    def classes(self) -> int:
        """How many models each model of the pinned formula stands for."""
        return math.perm(self.groups.shape[1], len(self.pinned))

    def pin(self, formula: Cnf) -> Cnf:
        """The formula with the values 0, 1, ... given to the pinned groups."""
        return formula.with_clauses(self.groups[self.pinned, range(len(self.pinned))][:, None])

    def spread(self, rows: Rows, classes: Ints) -> Rows:
        """Move each model of the pinned formula, in place, to the class with the given number."""
        values = self.groups.shape[1]
        images = np.tile(np.arange(values), (len(rows), 1))
        every = np.arange(len(rows))
        for i in range(len(self.pinned)):  # the digits of a class number drive a partial shuffle
            classes, j = classes // (values - i), i + (classes % (values - i)).astype(int)
            images[every, i], images[every, j] = images[every, j], images[every, i]
        held, moved = rows.take(self.groups.T - 1, 1), np.empty((len(rows), values, len(self.groups)), bool)
        moved[every[:, None], images] = held
        rows[:, self.groups.T - 1] = moved
        return rows


def find_symmetry(formula: Cnf) -> Symmetry | None:
    """A symmetry that has been checked against every clause, or None."""
    if formula.projection is not None or formula.weights:
        return None
    tables = clause_tables(formula)
    groups = one_hot_groups(tables, formula.width)
    if not 2 <= groups.shape[1] <= _MOST_VALUES or len(groups) < 2:
        return None
    group_of = np.full(formula.width + 1, -1)
    group_of[groups] = np.arange(len(groups))[:, None]
    clashes = -tables[2][tables[2][:, 1] < 0]
    ends = group_of[clashes]
    clashes = clashes[(ends >= 0).all(axis=1) & (ends[:, 0] != ends[:, 1])]
    if not _interchangeable(groups, tables, formula.width):
        groups = _aligned(groups, clashes, formula.width)
        if not _interchangeable(groups, tables, formula.width):
            return None
    differing = group_of[clashes[np.isin(clashes, groups[:, 0]).all(axis=1)]]
    pinned = _clique(differing.tolist())[: groups.shape[1]]
    while math.perm(groups.shape[1], len(pinned)) >> 40:
        pinned.pop()
    return Symmetry(groups, pinned or [0])


def clause_tables(formula: Cnf) -> dict[int, Ints]:
    """For each length, the distinct clauses as the rows of an array, in a canonical order."""
    lengths = np.diff(formula.starts)
    return {
        length: _canonical(formula.literals[formula.starts[:-1][lengths == length, None] + np.arange(length)])
        for length in np.unique(lengths[lengths > 0]).tolist()
    }


def one_hot_groups(tables: dict[int, Ints], width: int) -> Ints:
    """Disjoint groups of one size, as many as possible, in each of which exactly one variable is true."""
    best = np.zeros((0, 0), np.int64)
    if 2 not in tables:
        return best
    pairs = tables[2].astype(np.int64) @ [4 * width, 1]
    for length, table in tables.items():
        groups = table[table[:, 0] > 0].astype(np.int64)
        if length < 2 or not 0 < len(groups) * math.comb(length, 2) <= len(pairs):
            continue
        low, high = np.triu_indices(length, 1)
        exclusive = np.isin(-groups[:, high] * 4 * width - groups[:, low], pairs).all(axis=1)
        groups = groups[exclusive]
        groups = groups[(np.bincount(groups.ravel())[groups] == 1).all(axis=1)]
        if groups.size > best.size:
            best = groups
    return best


def _canonical(table: Ints) -> Ints:
    table = np.sort(table, axis=1)
    table = table[np.lexsort(table.T)]
    return table[np.r_[True, (table[1:] != table[:-1]).any(axis=1)]]


def _interchangeable(groups: Ints, tables: dict[int, Ints], width: int) -> bool:
    """Whether a swap and a rotation of the values, which generate all permutations, keep the clauses."""
    values = groups.shape[1]
    for permutation in ([1, 0, *range(2, values)], [*range(1, values), 0]):
        image = np.r_[0 : width + 1, -width:0]  # by literal
        image[groups], image[-groups] = groups[:, permutation], -groups[:, permutation]
        if not all(np.array_equal(_canonical(image[table]), table) for table in tables.values()):
            return False
    return True


def _aligned(groups: Ints, clashes: Ints, width: int) -> Ints:
    """The groups in an order where variables that clash share a column, however they were numbered."""
    leader = list(range(width + 1))

    def find(variable: int) -> int:
        while leader[variable] != variable:
            leader[variable] = variable = leader[leader[variable]]
        return variable

    for a, b in clashes.tolist():
        leader[find(a)] = find(b)
    labels = np.array([find(variable) for variable in range(width + 1)])
    return np.take_along_axis(groups, np.argsort(labels[groups], axis=1), 1)


def _clique(edges: list[list[int]]) -> list[int]:
    """A large clique among the busiest nodes, found greedily."""
    neighbours = defaultdict(set)
    for a, b in edges:
        neighbours[a].add(b)
        neighbours[b].add(a)

    def busyness(node: int) -> tuple[int, int]:
        return len(neighbours[node]), -node

    cliques: list[list[int]] = [[]]
    for start in sorted(neighbours, key=busyness, reverse=True)[:_CLIQUE_STARTS]:
        clique, candidates = [start], neighbours[start]
        while candidates and len(clique) < _MOST_VALUES:
            clique.append(
                max(candidates, key=lambda node: (len(candidates & neighbours[node]), busyness(node)))
            )
            candidates = candidates & neighbours[clique[-1]]
        cliques.append(clique)
    return max(cliques, key=lambda clique: (len(clique), sum(len(neighbours[node]) for node in clique)))
