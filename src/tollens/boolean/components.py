"""Splits what is left of a formula into independent parts, and remembers the parts already compiled.

A part is its open variables and those of its clauses that have lost a literal. That fixes it exactly: its
other clauses are the ones with all their variables in it. The cache compares whole parts, never only
hashes.
"""

from typing import Any, NamedTuple

from tollens.boolean.cnf import Ints, int64
from tollens.boolean.propagation import (
    HEADER,
    LISTS,
    LONG,
    NOTE,
    PAIRS,
    SIZE,
    TRIPLES,
    Solver,
    inlined,
    inner,
)
from tollens.core.jit import kernel

# A part's header, which its variables and then its clauses follow. On the stack, CHOICE is the variable to
# decide; in the cache it is the part's node, and CHAIN is the next entry of the bucket.
VARIABLES, CLAUSES, HASH, CHOICE, CHAIN, PART_HEADER = 0, 1, 2, 3, 4, 5

# A variable's score is the weight of its open clauses, where one of two literals counts _SHORT and a longer
# one 1, with bonuses for having both signs and for taking part in recent conflicts.
_SHORT, _BALANCE, _ACTIVITY = 3.0, 0.5, 4.0


class Parts(NamedTuple):
    """The stack of parts that wait to be compiled, and the cache of those that are done."""

    at: Any  # one record of counters
    stack: Ints
    cache: Ints
    buckets: Ints
    marks: Ints  # by variable: the last part that reached it
    shortened: Ints  # scratch: the clauses of the part being gathered
    pressure: Ints  # by literal: its weight in the long clauses of that part
    priority: Ints  # by variable: a bonus for deciding it early, or -1 if it is not to be decided


@inlined
def gather(s: Solver, p: Parts, seed: int) -> int:
    """Write the part around an open variable just above the stack, with its most promising variable."""
    p.at.mark += 1
    part, mark = p.at.stack, p.at.mark
    p.at.reached, p.at.clauses = part + PART_HEADER + 1, 0
    p.stack[part + PART_HEADER], p.marks[seed] = seed, mark
    at, best, best_score, digest = part + PART_HEADER, 0, -1.0, 0
    while at < p.at.reached:
        variable = int64(p.stack[at])
        at += 1
        digest += _mix(variable)
        positive = negative = 0.0
        for literal in range(2 * variable, 2 * variable + 2):
            positive, negative = negative, _visit(s, p, literal)
        if p.priority[variable] >= 0:
            score = positive * negative * _BALANCE + positive + negative + p.priority[variable]
            score += _ACTIVITY * s.variables[variable].activity / s.at.bump
            if score > best_score or (score == best_score and variable < best):
                best, best_score = variable, score
    for i in range(p.at.clauses):
        p.stack[at + i] = p.shortened[i]
        digest += _mix(-int64(p.shortened[i]))
    p.stack[part + VARIABLES], p.stack[part + CLAUSES] = at - part - PART_HEADER, p.at.clauses
    p.stack[part + HASH], p.stack[part + CHOICE] = digest >> 32, best
    return part


@inlined
def _visit(s: Solver, p: Parts, literal: int) -> float:
    """Add the variables of a literal's open clauses to the part, and return those clauses' weight."""
    value, entries, arena, marks, stack = s.value, s.entries, s.arena, p.marks, p.stack
    mark, reached, clauses = p.at.mark, p.at.reached, p.at.clauses
    at, triples = int64(s.lists[LISTS * literal + PAIRS]), int64(s.lists[LISTS * literal + TRIPLES])
    long, end = int64(s.lists[LISTS * literal + LONG]), int64(s.lists[LISTS * literal + LONG + 1])
    s.at.work += 2 + ((end - at) >> 2)
    pairs = longer = 0
    while at < triples:
        other = entries[at]
        is_open = value[other] == 0
        pairs += is_open
        reached = _reach(stack, marks, reached, other >> 1, mark, is_open)
        at += 2
    while at < long:
        a, b = entries[at], entries[at + 1]
        total = value[a] + value[b]
        if (value[a] | value[b]) == 0:
            longer += 1
            reached = _reach(stack, marks, reached, a >> 1, mark, True)
            reached = _reach(stack, marks, reached, b >> 1, mark, True)
        elif total < 0:
            pairs += 1
            other = a if value[a] == 0 else b
            reached = _reach(stack, marks, reached, other >> 1, mark, True)
            p.shortened[clauses], arena[entries[at + 2] + NOTE] = entries[at + 2], mark
            clauses += literal < other
        at += 3
    weight = _SHORT * pairs + longer
    while at < end:
        clause = int64(entries[at])
        at += 1
        if arena[clause + NOTE] == mark:
            continue
        size = int64(arena[clause + SIZE])
        length = _open_length(arena, value, clause)
        s.at.work += 1 + (size >> 2)
        if length == 0:
            continue
        arena[clause + NOTE] = mark
        p.shortened[clauses] = clause
        clauses += length < size
        share = _SHORT if length == 2 else 1.0
        for i in range(clause + HEADER, clause + HEADER + size):
            if value[arena[i]] == 0:
                reached = _reach(stack, marks, reached, arena[i] >> 1, mark, True)
                p.pressure[arena[i]] += share
    weight += p.pressure[literal]
    p.pressure[literal] = 0
    p.at.reached, p.at.clauses = reached, clauses
    return weight


@inner
def _reach(stack: Ints, marks: Ints, reached: int, variable: int, mark: int, is_open: bool) -> int:
    """Queue an open variable unless it is there already, without a branch to mispredict."""
    stack[reached] = variable
    is_new = is_open & (marks[variable] != mark)
    marks[variable] = mark if is_open else marks[variable]
    return reached + is_new


@inner
def _open_length(arena: Ints, value: Ints, clause: int) -> int:
    """The number of open literals, or 0 if the clause holds."""
    length = 0
    for at in range(clause + HEADER, clause + HEADER + arena[clause + SIZE]):
        if value[arena[at]] > 0:
            return 0
        length += value[arena[at]] == 0
    return length


@inner
def _mix(number: int) -> int:
    number *= 0x2545F4914F6CDD1D
    return (number ^ (number >> 29)) * 0x5851F42D4C957F2D


@inner
def length_of(parts: Ints, part: int) -> int:
    """How many entries a part takes, header included."""
    return PART_HEADER + int64(parts[part + VARIABLES]) + int64(parts[part + CLAUSES])


@inlined
def recall(p: Parts, arena: Ints, part: int) -> int:
    """The node of the part just gathered, or -1. Its members are still marked, so order does not matter."""
    entry = int64(p.buckets[p.stack[part + HASH] & (len(p.buckets) - 1)])
    while entry:
        same = True
        for field in range(HASH + 1):
            same &= p.cache[entry + field] == p.stack[part + field]
        if same:
            clauses = entry + PART_HEADER + p.cache[entry + VARIABLES]
            for at in range(entry + PART_HEADER, clauses):
                same &= p.marks[p.cache[at]] == p.at.mark
            for at in range(clauses, entry + length_of(p.cache, entry)):
                same &= arena[p.cache[at] + NOTE] == p.at.mark
            if same:
                return int64(p.cache[entry + CHOICE])
        entry = int64(p.cache[entry + CHAIN])
    return -1


@inlined
def remember(p: Parts, part: int, node: int) -> None:
    """Copy a compiled part from the stack to the cache."""
    entry, length = p.at.cache, length_of(p.stack, part)
    for i in range(length):
        p.cache[entry + i] = p.stack[part + i]
    p.cache[entry + CHOICE] = node
    p.at.cache += length
    _link(p.cache, p.buckets, entry)


@inner
def _link(cache: Ints, buckets: Ints, entry: int) -> None:
    bucket = cache[entry + HASH] & (len(buckets) - 1)
    cache[entry + CHAIN], buckets[bucket] = buckets[bucket], entry


@kernel(_nrt=False)
def reindex(cache: Ints, used: int, buckets: Ints, longest: int) -> int:
    """Link the entries into empty buckets, dropping those longer than `longest`. Returns the length used."""
    entry = kept = 1
    while entry < used:
        length = length_of(cache, entry)
        if length <= longest:
            for i in range(length if kept < entry else 0):
                cache[kept + i] = cache[entry + i]
            _link(cache, buckets, kept)
            kept += length
        entry += length
    return kept
