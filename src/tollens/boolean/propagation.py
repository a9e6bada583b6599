"""The clause store and unit propagation, shared by the solver and the compiler.

Inside the kernels, variable `v` has the literals `2v` (true) and `2v + 1` (false). Variable 0 is a constant.
A clause is known by its offset in `arena`, where a header comes before its literals.
"""

from typing import Any, NamedTuple

import numpy as np

from tollens.boolean.cnf import Cnf, Ints, int64
from tollens.core.jit import kernel

inner = kernel(inner=True, _nrt=False)
inlined = kernel(inner=True, _nrt=False, forceinline=True)  # passing a Solver costs 80 words a call

# A clause's header. NEXT and NEXT + 1 link it into the watch lists of its first two literals.
# NOTE is the glue of a learned clause, and the compiler's visit mark on an original one.
SIZE, NOTE, NEXT, HEADER = 0, 1, 2, 4
NO_CLAUSE = 0
FALSE_LITERAL = 1

# The three lists of the original clauses that hold a literal, whose entries are
# (other, clause), (other, other, clause) and (clause).
PAIRS, TRIPLES, LONG, LISTS = 0, 1, 2, 3

_COUNTERS = "assigned propagated level arena originals learned heap call checked conflict"
_COUNTERS += " conflicts restart work pause_at most_learned contradiction originals_only"
_REGISTERS = np.dtype([(name, np.int64) for name in _COUNTERS.split()] + [("bump", np.float64)])
_VARIABLE = np.dtype(
    [("activity", np.float64)]
    + [(name, np.int32) for name in ("level", "reason", "place", "call", "phase", "seen")]
)


class Solver(NamedTuple):
    """A formula under a partial assignment."""

    at: Any  # one record of counters
    arena: Ints
    lists: Ints  # list `k` of literal `l` is entries[lists[LISTS * l + k] : lists[LISTS * l + k + 1]]
    entries: Ints
    watches: Ints  # by literal: the first long or learned clause that watches it
    value: Ints  # by literal: 1 true, -1 false, 0 open
    model: Ints  # by literal: 1 if it is true in the last model found
    variables: Ints  # a record for each
    trail: Ints
    level_starts: Ints
    heap: Ints
    scratch: Ints


def new_solver(formula: Cnf) -> Solver:
    """Load a formula, without its tautologies and repeated literals. Its units wait on the trail."""
    size = formula.width + 1
    solver = Solver(
        at=np.zeros(1, _REGISTERS)[0],
        arena=np.empty(len(formula.literals) + HEADER * len(formula) + 2 * size + (1 << 14), np.uint32),
        lists=np.zeros(2 * LISTS * size + 2, np.uint32),
        entries=np.empty(3 * len(formula.literals), np.uint32),
        watches=np.zeros(2 * size, np.uint32),
        value=np.zeros(2 * size, np.int8),
        model=np.zeros(2 * size, np.int8),
        variables=np.zeros(size, _VARIABLE),
        trail=np.empty(size, np.uint32),
        level_starts=np.empty(size + 1, np.uint32),
        heap=np.empty(size + 1, np.uint32),
        scratch=np.empty(size + 1, np.uint32),
    )
    _load(solver, formula.literals, formula.starts)
    return solver


@kernel(_nrt=False)
def _load(s: Solver, literals: Ints, starts: Ints) -> None:
    s.at.arena, s.at.bump, s.at.most_learned = 1, 1.0, 2000 + len(starts) // 8
    assign(s, FALSE_LITERAL ^ 1, NO_CLAUSE)
    for index in range(len(starts) - 1):
        clause = s.at.arena
        size = _copy_distinct(
            literals[starts[index] : starts[index + 1]], s.arena[clause + HEADER :], s.model
        )
        if size > 1:
            s.arena[clause + SIZE], s.arena[clause + NOTE] = size, 0
            s.at.arena += HEADER + size
            if size > 3:
                watch(s.arena, s.watches, clause)
        elif size == 0 or (size == 1 and s.value[s.arena[clause + HEADER]] < 0):
            s.at.contradiction = 1
        elif size == 1 and s.value[s.arena[clause + HEADER]] == 0:
            assign(s, int64(s.arena[clause + HEADER]), NO_CLAUSE)
    s.at.originals = s.at.arena
    _index(s.arena[: s.at.originals], s.lists, s.entries)


@inner
def _copy_distinct(clause: Ints, copy: Ints, marks: Ints) -> int:
    """The number of distinct literals copied, or -1 for a tautology."""
    size, tautology = 0, False
    for i in range(len(clause)):
        literal = to_inner(clause[i])
        tautology |= marks[literal ^ 1] != 0
        copy[size] = literal
        size += 1 - marks[literal]
        marks[literal] = 1
    for i in range(size):
        marks[copy[i]] = 0
    return -1 if tautology else size


@inner
def _index(arena: Ints, lists: Ints, entries: Ints) -> None:
    """A counting sort of the clauses into their literals' lists: one pass to measure, one to fill."""
    for filling in range(2):
        clause = 1
        while clause < len(arena):
            size = int64(arena[clause + SIZE])
            kind, others = (size - 2, size - 1) if size <= 3 else (LONG, 0)
            for i in range(size):
                which = LISTS * arena[clause + HEADER + i] + kind + 2 - filling
                if filling:
                    for j in range(others):
                        entries[lists[which] + j] = arena[clause + HEADER + j + (j >= i)]
                    entries[lists[which] + others] = clause
                lists[which] += others + 1
            clause += HEADER + size
        if not filling:
            for which in range(1, len(lists)):
                lists[which] += lists[which - 1]


@inner
def to_inner(literal: int) -> int:
    """A DIMACS literal in the kernels' numbering."""
    return 2 * literal if literal > 0 else 1 - 2 * literal


@inner
def watch(arena: Ints, watches: Ints, clause: int) -> None:
    """Link a clause into the watch lists of its first two literals."""
    for i in range(2):
        literal = arena[clause + HEADER + i]
        arena[clause + NEXT + i] = watches[literal]
        watches[literal] = clause


@inlined
def assign(s: Solver, literal: int, reason: int) -> None:
    """Make an open literal true at the current level."""
    s.value[literal], s.value[literal ^ 1] = 1, -1
    variable = s.variables[literal >> 1]
    variable.level, variable.reason = s.at.level, reason
    s.trail[s.at.assigned] = literal
    s.at.assigned += 1


@inlined
def decide(s: Solver, literal: int) -> None:
    """Open a level with this literal."""
    s.level_starts[s.at.level] = s.at.assigned
    s.at.level += 1
    assign(s, literal, NO_CLAUSE)


@inner
def propagate(s: Solver) -> int:
    """Assign all that the trail implies. Returns a falsified clause, or NO_CLAUSE."""
    value, entries, lists = s.value, s.entries, s.lists
    while s.at.propagated < s.at.assigned:
        false = s.trail[s.at.propagated] ^ 1
        s.at.propagated += 1
        at, triples, end = (
            int64(lists[LISTS * false + PAIRS]),
            int64(lists[LISTS * false + TRIPLES]),
            int64(lists[LISTS * false + LONG]),
        )
        s.at.work += 3 + ((end - at) >> 2)
        while at < triples:
            other = int64(entries[at])
            if value[other] <= 0:
                if value[other] < 0:
                    return int64(entries[at + 1])
                assign(s, other, int64(entries[at + 1]))
            at += 2
        while at < end:
            a, b = int64(entries[at]), int64(entries[at + 1])
            if value[a] + value[b] < 0:
                if value[a] == value[b]:
                    return int64(entries[at + 2])
                assign(s, a if value[a] == 0 else b, int64(entries[at + 2]))
            at += 3
        conflict = _visit_watchers(s, false)
        if conflict != NO_CLAUSE:
            return conflict
    return NO_CLAUSE


@inlined
def _visit_watchers(s: Solver, false: int) -> int:
    """Move each watch off a literal that has become false, or else propagate its clause."""
    arena, value = s.arena, s.value
    link, clause = 0, int64(s.watches[false])  # link is where the arena points to clause; 0 at the head
    while clause != NO_CLAUSE:
        s.at.work += 1
        side = int64(arena[clause + HEADER] != false)
        other = int64(arena[clause + HEADER + (side ^ 1)])
        following = int64(arena[clause + NEXT + side])
        if value[other] <= 0:
            at, end = clause + HEADER + 2, clause + HEADER + arena[clause + SIZE]
            while at < end and value[arena[at]] < 0:
                at += 1
            s.at.work += (at - clause) >> 2
            if at < end:
                literal = arena[at]
                arena[at], arena[clause + HEADER + side] = false, literal
                arena[clause + NEXT + side], s.watches[literal] = s.watches[literal], clause
                if link:
                    arena[link] = following
                else:
                    s.watches[false] = following
                clause = following
                continue
            if value[other] < 0:
                return clause
            if clause < s.at.originals or not s.at.originals_only:
                assign(s, other, clause)
        link, clause = clause + NEXT + side, following
    return NO_CLAUSE
