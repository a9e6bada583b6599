"""Conflict-driven search on the compiler's own trail.

The compiler asks "is this branch satisfiable?" once for each decision, millions of times a minute, and
needs the learned clauses for its own propagation; a library's solver can give it neither. Each answer
starts from the last model and repairs only the clauses that the branch breaks, so an easy question costs
as much as the change, whatever the size of the formula.
"""

from typing import Any

import numpy as np

from tollens.boolean.cnf import Ints, int64
from tollens.boolean.limits import with_room
from tollens.boolean.propagation import (
    FALSE_LITERAL,
    HEADER,
    LISTS,
    LONG,
    NO_CLAUSE,
    NOTE,
    SIZE,
    TRIPLES,
    Solver,
    assign,
    decide,
    inlined,
    inner,
    propagate,
    watch,
)
from tollens.core.jit import kernel

UNSATISFIABLE, SATISFIABLE, PAUSED = 0, 1, 2
_DECAY = 0.95
_RESTART_INTERVAL = 100


def refreshed(s: Solver, work: int) -> Solver:
    """The solver, ready to go on for `work` more: with room to learn, and rid of its worst clauses."""
    if s.at["learned"] >= s.at["most_learned"]:
        _forget(s, np.zeros(64, np.int64))
    s.at["pause_at"] = s.at["work"] + work
    return s._replace(arena=with_room(s.arena, int(s.at["arena"]), 2 * len(s.trail) + (1 << 12)))


@inner
def begin(s: Solver) -> None:
    """Start a question about the current trail. With no model yet to repair, every variable is queued."""
    s.at.call += 1
    s.at.checked = 0
    s.at.restart = s.at.conflicts + _RESTART_INTERVAL
    if s.at.call == 1:
        for index in range(1, len(s.variables)):
            variable = s.variables[index]
            variable.call, variable.phase = 1, 2 * index + 1
            variable.activity = 1e-3 * (s.lists[2 * LISTS * (index + 1)] - s.lists[2 * LISTS * index])
            _raise_in_heap(s.at, s.heap, s.variables, index)


@inner
def solve(s: Solver, base: int, unchecked: int) -> int:
    """Look for a model that keeps the first `base` levels; `model` agrees with the trail up to `unchecked`.

    Unless it pauses, it ends at level `base`, where it may have added implied literals.
    """
    if s.at.contradiction:
        return UNSATISFIABLE
    while not _must_pause(s):
        conflict = propagate(s)
        if conflict != NO_CLAUSE:
            s.at.conflicts += 1
            s.at.checked, s.at.conflict = 0, conflict
            if s.at.level == base:
                s.at.contradiction = base == 0
                while s.at.heap:
                    _pop_heap(s.at, s.heap, s.variables)
                s.at.call += 1
                return UNSATISFIABLE
            _learn(s, conflict, base)
            continue
        if s.at.conflicts >= s.at.restart:
            s.at.restart = s.at.conflicts + _RESTART_INTERVAL
            s.at.checked = 0
            backtrack(s, base)
        literal = _next_decision(s, unchecked)
        if literal:
            decide(s, literal)
            continue
        for at in range(unchecked, s.at.assigned):
            s.model[s.trail[at]], s.model[s.trail[at] ^ 1] = 1, 0
        s.at.call += 1
        backtrack(s, base)
        return SATISFIABLE
    return PAUSED


@inlined
def _must_pause(s: Solver) -> bool:
    full = s.at.arena + HEADER + len(s.trail) >= len(s.arena)
    return full | (s.at.work >= s.at.pause_at) | (s.at.learned >= s.at.most_learned)


@inner
def backtrack(s: Solver, level: int) -> None:
    """Undo the levels above `level`. Variables of the current question's conflicts return to the heap."""
    if s.at.level <= level:
        return
    keep = int64(s.level_starts[level])
    for at in range(keep, s.at.assigned):
        literal = s.trail[at]
        s.value[literal] = s.value[literal ^ 1] = 0
        variable = s.variables[literal >> 1]
        variable.phase = literal
        if variable.call == s.at.call and variable.place == 0:
            _raise_in_heap(s.at, s.heap, s.variables, literal >> 1)
    s.at.assigned = s.at.propagated = keep
    s.at.level = level


@inlined
def _next_decision(s: Solver, unchecked: int) -> int:
    """The most active variable of this question's conflicts, or a literal that mends a clause, or 0."""
    while s.at.heap:
        s.at.work += 4
        index = _pop_heap(s.at, s.heap, s.variables)
        if s.value[2 * index] == 0:
            return int64(s.variables[index].phase)
    s.at.checked = max(s.at.checked, unchecked)
    while s.at.checked < s.at.assigned and s.at.call > 1:
        false = s.trail[s.at.checked] ^ 1
        if s.model[false]:
            at, long = int64(s.lists[LISTS * false + TRIPLES]), int64(s.lists[LISTS * false + LONG])
            while at < s.lists[LISTS * false + LONG + 1]:
                s.at.work += 2
                at += 3 if at < long else 1
                literal = _mending_literal(s.arena, s.value, s.model, int64(s.entries[at - 1]))
                if literal:
                    return literal
        s.at.checked += 1
    return 0


@inner
def _mending_literal(arena: Ints, value: Ints, model: Ints, clause: int) -> int:
    """An open literal of the clause, or 0 if it holds with the open variables as in the last model."""
    choice = 0
    for at in range(clause + HEADER, clause + HEADER + arena[clause + SIZE]):
        literal = int64(arena[at])
        if value[literal] + model[literal] > 0:
            return 0
        if value[literal] == 0:
            choice = literal
    return choice


@inner
def _learn(s: Solver, conflict: int, base: int) -> None:
    """Add the first-UIP clause, jump back as far as it allows but not below `base`, and assert it."""
    found = _analyse(s, conflict)
    clause = s.at.arena
    literals = s.arena[clause + HEADER :]
    literals[0], literals[1] = s.scratch[0], FALSE_LITERAL
    size, jump, levels = 1, 0, 0
    for i in range(1, found):
        literal = s.scratch[i]
        variable = s.variables[literal >> 1]
        if not _follows_from_seen(s.arena, s.variables, int64(variable.reason)):
            literals[size] = literal
            if variable.level > jump:
                jump, literals[size], literals[1] = variable.level, literals[1], literal
            levels |= 1 << (variable.level % 61)
            size += 1
    for i in range(1, found):
        s.variables[s.scratch[i] >> 1].seen = 0
    glue = 0
    while levels:
        glue, levels = glue + 1, levels & (levels - 1)
    s.arena[clause + SIZE], s.arena[clause + NOTE] = max(size, 2), glue
    s.at.arena += HEADER + max(size, 2)
    s.at.learned += 1
    s.at.bump /= _DECAY
    watch(s.arena, s.watches, clause)
    backtrack(s, max(jump, base))
    assign(s, int64(literals[0]), clause)


@inlined
def _analyse(s: Solver, clause: int) -> int:
    """Resolve until one literal of this level is left. It goes first in `scratch`; the others stay seen."""
    size, waiting, at, pivot = 1, 0, s.at.assigned, 0
    while True:
        s.at.work += 2 * s.arena[clause + SIZE]
        for i in range(clause + HEADER, clause + HEADER + s.arena[clause + SIZE]):
            index = s.arena[i] >> 1
            variable = s.variables[index]
            if variable.seen or variable.level == 0 or index == pivot:
                continue
            variable.seen, variable.call = 1, s.at.call
            _bump(s.at, s.heap, s.variables, index)
            if variable.level == s.at.level:
                waiting += 1
            else:
                s.scratch[size] = s.arena[i]
                size += 1
        at -= 1
        while not s.variables[s.trail[at] >> 1].seen:
            at -= 1
        pivot = s.trail[at] >> 1
        s.variables[pivot].seen = 0
        waiting -= 1
        if waiting == 0:
            s.scratch[0] = s.trail[at] ^ 1
            return size
        clause = int64(s.variables[pivot].reason)


@inner
def _follows_from_seen(arena: Ints, variables: Ints, reason: int) -> bool:
    if reason == NO_CLAUSE:
        return False
    for at in range(reason + HEADER, reason + HEADER + arena[reason + SIZE]):
        variable = variables[arena[at] >> 1]
        if not variable.seen and variable.level > 0:
            return False
    return True


@inner
def _bump(at: Any, heap: Ints, variables: Any, index: int) -> None:
    variables[index].activity += at.bump
    if at.bump > 1e100:
        at.bump *= 1e-100
        for other in range(len(variables)):
            variables[other].activity *= 1e-100
    if variables[index].place:
        _raise_in_heap(at, heap, variables, index)


@inner
def _raise_in_heap(at: Any, heap: Ints, variables: Any, index: int) -> None:
    """Add a variable to the heap, which starts at place 1, or move it up after a bump."""
    place = int64(variables[index].place)
    if place == 0:
        at.heap += 1
        place = at.heap
    while place > 1 and variables[heap[place >> 1]].activity < variables[index].activity:
        heap[place] = heap[place >> 1]
        variables[heap[place]].place = place
        place >>= 1
    heap[place], variables[index].place = index, place


@inner
def _pop_heap(at: Any, heap: Ints, variables: Any) -> int:
    top, last, place = int64(heap[1]), heap[at.heap], 1
    at.heap -= 1
    while 2 * place <= at.heap:
        child = 2 * place
        child += variables[heap[child + 1]].activity > variables[heap[child]].activity
        if variables[heap[child]].activity <= variables[last].activity:
            break
        heap[place] = heap[child]
        variables[heap[place]].place = place
        place = child
    heap[place], variables[last].place = last, place
    variables[top].place = 0
    return top


@kernel(_nrt=False)
def _forget(s: Solver, by_glue: Ints) -> None:
    """Drop the half of the learned clauses with the most glue, oldest first, except the trail's reasons."""
    arena, clause = s.arena, s.at.originals
    while clause < s.at.arena:
        by_glue[arena[clause + NOTE]] += 1
        clause += HEADER + arena[clause + SIZE]
    worst, to_drop = len(by_glue) - 1, s.at.learned // 2
    while by_glue[worst] < to_drop:
        to_drop -= by_glue[worst]
        worst -= 1
    for literal in range(len(s.watches)):
        s.watches[literal] = NO_CLAUSE
    clause = kept = 1
    while clause < s.at.arena:
        length, glue, keep = HEADER + arena[clause + SIZE], int64(arena[clause + NOTE]), True
        if clause >= s.at.originals and glue >= worst:
            to_drop -= glue == worst
            keep = glue == worst and to_drop < 0
        for at in range(clause + HEADER, clause + HEADER + 2):
            if s.value[arena[at]] > 0 and s.variables[arena[at] >> 1].reason == clause:
                s.variables[arena[at] >> 1].reason, keep = kept, True
        if keep:
            for i in range(length):
                arena[kept + i] = arena[clause + i]
            if clause >= s.at.originals or length > HEADER + 3:
                watch(arena, s.watches, kept)
            kept += length
        s.at.learned -= not keep
        clause += length
    s.at.work += s.at.arena >> 2
    s.at.arena = kept
    s.at.most_learned = max(s.at.most_learned + 50, s.at.learned + 500)
