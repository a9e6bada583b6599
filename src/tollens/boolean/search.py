"""The search whose trace is the circuit: decide a variable, split what is left, and compile each part.

It enters only branches that the solver has shown satisfiable. So every part on the stack has a model, no
learned clause can spoil a cached part, and a part with no variable to decide is simply true. The stack is
explicit, and the kernel can pause between any two steps.
"""

from typing import Any, NamedTuple

import numpy as np

from tollens.boolean.circuit import FREE, KIND_BITS, NODE
from tollens.boolean.cnf import Ints, int64
from tollens.boolean.components import (
    CHOICE,
    PART_HEADER,
    VARIABLES,
    Parts,
    gather,
    length_of,
    recall,
    remember,
)
from tollens.boolean.propagation import Solver, decide, inlined, inner, propagate
from tollens.boolean.solver import PAUSED, SATISFIABLE, backtrack, begin, solve
from tollens.core.jit import kernel

# A frame's stages: in the branch of the known model, asking about the other branch, and in that one.
FIRST, ASKING, SECOND = 0, 1, 2
MAX_MARK = (1 << 32) - (1 << 26)

# `next` to `end` are the frame's waiting parts on the stack. Its branches are `items` to `middle`, and on
# from there, among the pending items.
FRAME = np.dtype(
    [(name, np.int64) for name in ("part", "literal", "stage", "next", "end", "items", "middle")]
)


class Trace(NamedTuple):
    """The circuit so far, in the layout of `Circuit`, and the decisions that are still open."""

    at: Any  # one record of counters, shared with the parts
    frames: Ints
    pending: Ints
    branches: Ints
    starts: Ints
    items: Ints


@kernel(_nrt=False)
def search(s: Solver, p: Parts, t: Trace) -> bool:
    """Go on until the circuit is complete (True), or the work or the room runs out."""
    if s.at.call == 0:
        begin(s)
    while s.at.work < s.at.pause_at and _has_room(p, t):
        depth = t.at.depth
        frame = t.frames[depth]
        if frame.stage == ASKING:
            answer = solve(s, depth, int64(s.level_starts[depth - 1]) if depth else 0)
            if answer == PAUSED:
                return False
            frame.stage = SECOND
            if answer == SATISFIABLE:
                if depth and t.at.canonical:
                    backtrack(s, depth - 1)
                    _enter(s, t, frame.literal ^ 1)
                _expand(s, p, t)
        elif frame.next < frame.end:
            part = frame.next
            frame.next += length_of(p.stack, part)
            t.at.depth += 1
            frame = t.frames[depth + 1]
            frame.part, frame.stage, frame.items = part, FIRST, t.at.pending
            frame.literal = 2 * p.stack[part + CHOICE] + 1 - s.model[2 * p.stack[part + CHOICE]]
            _enter(s, t, frame.literal)
            _expand(s, p, t)
        elif frame.stage == FIRST:
            backtrack(s, depth - 1)
            decide(s, frame.literal ^ 1)
            begin(s)
            frame.stage, frame.middle = ASKING, t.at.pending
            p.at.stack = t.frames[depth - 1].end
        else:
            node = _close(t, frame.items, frame.middle)
            if depth == 0:
                return True
            remember(p, frame.part, node)
            _push(t, node, NODE)
            backtrack(s, depth - 1)
            t.at.depth -= 1
            p.at.stack = t.frames[depth - 1].end
    return False


@inlined
def _enter(s: Solver, t: Trace, literal: int) -> None:
    """Open a branch that the last model is in, so that there can be no conflict."""
    s.at.originals_only = t.at.canonical
    decide(s, literal)
    propagate(s)
    s.at.originals_only = 0


@inlined
def _has_room(p: Parts, t: Trace) -> bool:
    """Whether any one step fits."""
    at = t.at
    return (
        (at.stack + at.step < len(p.stack))
        & (at.cache + at.step < len(p.cache))
        & (at.pending + at.step < len(t.pending))
        & (at.items + at.step < len(t.items))
        & (2 * at.nodes + 4 < len(t.starts))
        & (at.nodes + 2 < len(t.branches))
        & (at.mark < MAX_MARK)
    )


@inner
def _expand(s: Solver, p: Parts, t: Trace) -> None:
    """Sort the frame's variables into the branch's literals, free variables, known parts and new parts."""
    frame = t.frames[t.at.depth]
    frame.next, before = p.at.stack, p.at.mark
    first = frame.part + PART_HEADER
    s.at.work += 20 + (p.stack[frame.part + VARIABLES] >> 1)
    for at in range(first, first + p.stack[frame.part + VARIABLES]):
        variable = int64(p.stack[at])
        if p.priority[variable] < 0:
            continue
        if s.value[2 * variable]:
            _push(t, variable, int64(s.value[2 * variable] < 0))
        elif p.marks[variable] <= before:
            part = gather(s, p, variable)
            if p.stack[part + VARIABLES] == 1:
                _push(t, variable, FREE)
                continue
            node = recall(p, s.arena, part)
            if node >= 0:
                _push(t, node, NODE)
            else:
                p.at.stack += length_of(p.stack, part)
    frame.end = p.at.stack


@inlined
def _push(t: Trace, target: int, kind: int) -> None:
    t.pending[t.at.pending] = target << KIND_BITS | kind
    t.at.pending += 1


@inlined
def _close(t: Trace, first: int, middle: int) -> int:
    """Move a frame's pending items to a new node, which has a branch for each side that is not empty."""
    branch = int64(t.branches[t.at.nodes])
    for at in range(first, t.at.pending):
        t.items[t.at.items] = t.pending[at]
        t.at.items += 1
        if at + 1 == middle or at + 1 == t.at.pending:
            branch += 1
            t.starts[branch] = t.at.items
    t.at.pending = first
    t.at.nodes += 1
    t.branches[t.at.nodes] = branch
    return t.at.nodes - 1
