"""Checks a few clauses during the walk down a circuit, so that a bad draw is dropped at its first fault."""

from typing import NamedTuple

import numpy as np

from tollens.boolean.circuit import FREE, KIND_BITS, KIND_MASK, NODE
from tollens.boolean.cnf import Cnf, Ints, Rows, starts_of
from tollens.boolean.ranking import Tables, descend
from tollens.core.jit import kernel


class _Clauses(NamedTuple):
    """Clauses over the literals `2v` and `2v + 1`, and the clauses that hold each literal."""

    literals: Ints
    starts: Ints
    holders: Ints
    holder_starts: Ints


class Screen:
    """A circuit without the literals that cannot break the clauses. Ranks and seeds walk it as before."""

    def __init__(self, tables: Tables, clauses: Cnf) -> None:
        literals = 2 * np.abs(clauses.literals.astype(np.int64)) + (clauses.literals < 0)
        holders = np.repeat(np.arange(len(clauses)), np.diff(clauses.starts))[np.argsort(literals)]
        held = np.bincount(literals, minlength=2 * clauses.width + 2)
        self._clauses = _Clauses(literals, clauses.starts, holders, starts_of(held))
        kinds, targets = tables.items & KIND_MASK, tables.items >> KIND_BITS
        kept = (kinds >= FREE) | (held[np.where(kinds < FREE, 2 * targets + 1 - kinds, 0)] > 0)
        self._tables = tables._replace(
            starts=starts_of(kept)[tables.starts].astype(np.int32), items=tables.items[kept]
        )
        self._width = clauses.width

    def passing(self, ranks: Ints, seeds: Ints) -> tuple[Rows, int]:
        """Which of these draws satisfy the clauses, and the work that it took to tell."""
        passed, false_in = np.ones(len(ranks), bool), np.full(2 * self._width + 2, -1)
        stack, row = np.empty((self._width + 1, 2), np.int64), np.empty(self._width, bool)
        return passed, _screen(self._tables, self._clauses, ranks, seeds.copy(), stack, row, false_in, passed)


@kernel(_nrt=False)
def _screen(
    t: Tables, c: _Clauses, ranks: Ints, seeds: Ints, stack: Ints, row: Rows, false_in: Ints, passed: Rows
) -> int:
    """`false_in[l]` is the last draw that made literal `l` false."""
    work = 0
    for draw in range(len(ranks)):
        stack[0, 0], stack[0, 1] = len(t.counts) - 1, ranks[draw]
        waiting, state = 1, seeds[draw : draw + 1]
        while waiting and passed[draw]:
            waiting, branch = descend(t, state, stack, waiting, row)
            work += 8 + t.starts[branch + 1] - t.starts[branch]
            for at in range(t.starts[branch], t.starts[branch + 1]):
                if t.items[at] & KIND_MASK != NODE:
                    variable = t.items[at] >> KIND_BITS
                    if _breaks(c, false_in, 2 * variable + row[variable - 1], draw):
                        passed[draw] = False
    return work


@kernel(inner=True, _nrt=False, forceinline=True)
def _breaks(c: _Clauses, false_in: Ints, literal: int, draw: int) -> bool:
    """Make a literal false, and say whether a clause is now all false."""
    false_in[literal] = draw
    for holder in range(c.holder_starts[literal], c.holder_starts[literal + 1]):
        broken = True
        for at in range(c.starts[c.holders[holder]], c.starts[c.holders[holder] + 1]):
            broken &= false_in[c.literals[at]] == draw
        if broken:
            return True
    return False
