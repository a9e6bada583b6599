"""Drives the search from CNF to circuit: gives it memory, and takes control back after each slice."""

import numpy as np

from tollens.boolean.circuit import Circuit
from tollens.boolean.cnf import Cnf, Ints
from tollens.boolean.components import PART_HEADER, VARIABLES, Parts, reindex
from tollens.boolean.limits import SLICE, GiveUp, Limits, with_room
from tollens.boolean.propagation import Solver, new_solver
from tollens.boolean.racing import Steps
from tollens.boolean.search import ASKING, FRAME, MAX_MARK, Trace, search
from tollens.boolean.solver import refreshed

_COUNTERS = "depth nodes items pending stack cache step mark reached clauses canonical"
_REGISTERS = np.dtype([(name, np.int64) for name in _COUNTERS.split()])
MAX_ITEMS = 1 << 29
_DEPTH_WEIGHT = 1e6


def compiling(
    formula: Cnf,
    shown: Ints,
    limits: Limits,
    depths: Ints | None = None,
    max_items: int = MAX_ITEMS,
    canonical: bool = False,
) -> Steps[Circuit]:
    """Compile the formula's projection on the variables `shown`, deciding those of least depth first.

    With `canonical`, learned clauses prune branches but do not simplify parts. Parts are then larger, but
    do not depend on what has been learned so far, so a narrow tree decomposition bounds their number.
    """
    limits.require(200 * formula.width + 24 * len(formula.literals), "the formula")
    solver = new_solver(formula)
    parts, trace = _start(formula, shown)
    trace.at["canonical"] = canonical
    if depths is not None:
        parts.priority[shown] = _DEPTH_WEIGHT * (depths.max() - depths[shown])
    while True:
        before = int(solver.at["work"])
        solver = refreshed(solver, min(SLICE, max(before, SLICE >> 4)))
        parts, trace = _grown(parts, trace, limits)
        done = search(solver, parts, trace)
        if trace.at["items"] > max_items or trace.at["mark"] >= MAX_MARK:
            raise GiveUp(f"the circuit is larger than the limit of {max_items:,} items")
        if done:
            return _circuit(formula.width, solver, trace)
        yield int(solver.at["work"]) - before


def _start(formula: Cnf, shown: Ints) -> tuple[Parts, Trace]:
    """One part that holds every variable, and the root's frame, which is about to ask for a model."""
    size = formula.width + 1
    at = np.zeros(1, _REGISTERS)[0]
    at["step"], at["stack"], at["cache"] = 4 * size + len(formula) + 16, PART_HEADER + len(shown), 1
    room = 2 * int(at["step"]) + (1 << 14)
    parts = Parts(
        at=at,
        stack=np.empty(room, np.uint32),
        cache=np.empty(2 * room, np.uint32),
        buckets=np.zeros(1 << 11, np.uint32),
        marks=np.zeros(size, np.uint32),
        shortened=np.empty(len(formula) + 1, np.uint32),
        pressure=np.zeros(2 * size, np.float32),
        priority=np.full(size, -1.0),
    )
    parts.priority[shown] = 0
    parts.stack[VARIABLES], parts.stack[PART_HEADER : at["stack"]] = len(shown), shown
    frames = np.zeros(len(shown) + 1, FRAME)
    frames[0]["stage"] = ASKING
    branches, starts = np.zeros(1 << 11, np.int32), np.zeros(1 << 12, np.int32)
    return parts, Trace(at, frames, np.empty(room, np.int32), branches, starts, np.empty(room, np.int32))


def _grown(parts: Parts, trace: Trace, limits: Limits) -> tuple[Parts, Trace]:
    """Room for the next steps. The cache gives way before the circuit does."""
    at = trace.at
    step, nodes = int(at["step"]) + 1, int(at["nodes"])
    needed = 4 * int(at["items"] + at["pending"] + at["stack"]) + 48 * nodes
    limits.require(4 * needed, "the circuit")
    if 4 * at["cache"] > min(limits.bytes // 8, 1 << 32):
        parts.buckets.fill(0)
        at["cache"] = reindex(parts.cache, at["cache"], parts.buckets, at["cache"] // nodes)
    if nodes >= len(parts.buckets):
        parts = parts._replace(buckets=np.zeros(8 << nodes.bit_length() - 1, np.uint32))
        reindex(parts.cache, at["cache"], parts.buckets, step)
    parts = parts._replace(
        stack=with_room(parts.stack, at["stack"], step), cache=with_room(parts.cache, at["cache"], step)
    )
    return parts, trace._replace(
        pending=with_room(trace.pending, at["pending"], step),
        items=with_room(trace.items, at["items"], step),
        branches=with_room(trace.branches, nodes + 1, 4),
        starts=with_room(trace.starts, 2 * nodes + 1, 8),
    )


def _circuit(variables: int, solver: Solver, trace: Trace) -> Circuit:
    branches = trace.branches[: trace.at["nodes"] + 1]
    if branches[-1] == 0 and not solver.at["contradiction"]:  # no variables: one branch, which is empty
        branches[-1] = 1
    return Circuit(variables, branches, trace.starts[: branches[-1] + 1], trace.items[: trace.at["items"]])
