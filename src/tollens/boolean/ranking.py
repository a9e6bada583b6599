"""Counts a circuit's models, and turns a rank into the model that has it."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from tollens.boolean.circuit import FREE, KIND_BITS, KIND_MASK, NODE, POSITIVE, Circuit
from tollens.boolean.cnf import Ints, Rows, int64
from tollens.boolean.limits import Limits
from tollens.core.jit import kernel

# Kernels hold counts below this. The few nodes above it are counted in Python's integers.
HUGE = 1 << 62
AT_RANDOM = -1


class Tables(NamedTuple):
    """A circuit, with what a walk from its root needs."""

    branches: Ints
    starts: Ints
    items: Ints
    counts: Ints  # by node, up to HUGE
    firsts: Ints  # by node: how many of those ranks belong to the first branch
    leanings: Ints  # by variable: its chance of being true where it is free, out of HUGE


class Ranking:
    """The models of a circuit, in a fixed order. With `weights`, `total` is their summed weight."""

    def __init__(self, circuit: Circuit, limits: Limits, weights: dict[int, Fraction] | None = None) -> None:
        self.variables = circuit.variables
        self._limits = limits
        counts, firsts = np.empty((2, circuit.nodes), np.int64)
        leanings = np.full(circuit.variables + 1, HUGE // 2)
        self.tables = Tables(circuit.branches, circuit.starts, circuit.items, counts, firsts, leanings)

        self.scale = 1  # weights are scaled to integers: the summed weight is total / scale
        self.weights: dict[int, tuple[int, int, int]] = {}  # by variable and kind of item, scaled
        self._exact: dict[int, int] = {}  # the counts of the nodes at HUGE
        if weights:
            self._scale(weights)
            counts.fill(HUGE)
        else:
            _count(self.tables)
        self.total: int = int(counts[-1]) if counts[-1] < HUGE else self._count_huge()

    @staticmethod
    def seeds(n: int, rng: np.random.Generator) -> Ints:
        """A seed for each of `n` walks."""
        return rng.integers(-(1 << 63), 1 << 63, size=n)

    def models(self, ranks: Ints, seeds: Ints) -> Rows:
        """The model of each rank. For a rank of AT_RANDOM, its seed draws one, however many there are."""
        rows, states = np.zeros((len(ranks), self.variables), bool), seeds.copy()
        stack = np.empty((self.variables + 1, 2), np.int64)
        step = max(1, (1 << 22) // (self.variables + 1))
        for first in range(0, len(ranks), step):
            self._limits.check()
            part = slice(first, first + step)
            _unrank(self.tables, ranks[part], states[part], stack, rows[part])
        return rows

    def _scale(self, weights: dict[int, Fraction]) -> None:
        for variable in (literal for literal in weights if literal > 0):
            scale = math.lcm(weights[variable].denominator, weights[-variable].denominator)
            true, false = int(weights[variable] * scale), int(weights[-variable] * scale)
            self.weights[variable] = true, false, true + false
            self.tables.leanings[variable] = _share(true, true + false)
            self.scale *= scale

    def _count_huge(self) -> int:
        """Count the nodes at HUGE exactly, and give each first branch its share of HUGE ranks."""
        branches, _, _, counts, firsts, _ = self.tables
        for done, node in enumerate(np.flatnonzero(counts == HUGE).tolist()):
            if done % 256 == 0:
                self._limits.check()
            sides = [self.branch_total(branch) for branch in range(branches[node], branches[node + 1])]
            self._exact[node] = sum(sides)
            firsts[node] = _share(sum(sides[:1]), self._exact[node])
        return self._exact[node]

    def node_total(self, node: int) -> int:
        """The exact number of a node's models, or their scaled weight."""
        return self._exact[node] if node in self._exact else int(self.tables.counts[node])

    def items_of(self, branch: int) -> list[int]:
        """The items of a branch, packed as in `Circuit`."""
        return self.tables.items[self.tables.starts[branch] : self.tables.starts[branch + 1]].tolist()

    def branch_total(self, branch: int) -> int:
        """The same as `node_total`, for a branch."""
        factors, doublings = [1], 0
        for item in self.items_of(branch):
            kind, target = item & KIND_MASK, item >> KIND_BITS
            if kind == NODE:
                factors.append(self.node_total(target))
            elif target in self.weights:
                factors.append(self.weights[target][kind])
            else:
                doublings += kind == FREE
        while len(factors) > 16:  # in groups, since one long running product takes quadratic time
            factors = [math.prod(factors[i : i + 4]) for i in range(0, len(factors), 4)]
        return math.prod(factors) << doublings


def _share(part: int, whole: int) -> int:
    return part * HUGE // whole if 0 < part <= whole else 0


@kernel(_nrt=False)
def _count(t: Tables) -> None:
    for node in range(len(t.counts)):
        total = 0
        for branch in range(t.branches[node], t.branches[node + 1]):
            product = 1
            for at in range(t.starts[branch], t.starts[branch + 1]):
                kind = t.items[at] & KIND_MASK
                if kind >= FREE:
                    factor = 2 if kind == FREE else t.counts[t.items[at] >> KIND_BITS]
                    product = min(product * factor, HUGE) if float(product) * factor < 1.5 * HUGE else HUGE
            if total == 0:
                t.firsts[node] = product
            total = min(total, HUGE - product) + product
        t.counts[node] = total


@kernel(_nrt=False)
def _unrank(t: Tables, ranks: Ints, states: Ints, stack: Ints, rows: Rows) -> None:
    for row in range(len(rows)):
        stack[0, 0], stack[0, 1] = len(t.counts) - 1, ranks[row]
        waiting = 1
        while waiting:
            waiting = descend(t, states[row : row + 1], stack, waiting, rows[row])[0]


@kernel(inner=True, _nrt=False, forceinline=True)
def descend(t: Tables, state: Ints, stack: Ints, waiting: int, row: Rows) -> tuple[int, int]:
    """Replace the last (node, rank) on the stack by its children. Returns the stack's size and the branch.

    A rank is a number in mixed radix, with a digit for each item. A HUGE node draws its branch and digits.
    """
    waiting -= 1
    node, rank = stack[waiting, 0], stack[waiting, 1]
    huge = t.counts[node] == HUGE
    if rank == AT_RANDOM:
        rank = below(state, t.counts[node])
    branch = int64(t.branches[node])
    if rank >= t.firsts[node]:
        branch, rank = branch + 1, rank - t.firsts[node]
    for at in range(t.starts[branch], t.starts[branch + 1]):
        kind, target = t.items[at] & KIND_MASK, t.items[at] >> KIND_BITS
        if kind < FREE:
            row[target - 1] = kind == POSITIVE
        elif kind == FREE:
            row[target - 1] = below(state, HUGE) < t.leanings[target] if huge else rank & 1 == 1
            rank >>= 1
        else:
            digit = AT_RANDOM if huge else rank
            if not huge and rank >= t.counts[target]:
                rank, digit = divmod(rank, t.counts[target])
            else:
                rank = 0
            stack[waiting, 0], stack[waiting, 1] = target, digit
            waiting += 1
    return waiting, branch


@kernel(inner=True, _nrt=False)
def below(state: Ints, bound: int) -> int:
    """A uniform integer from 0 up to `bound`, at most HUGE, by SplitMix64 and rejection."""
    mask = bound - 1
    for shift in range(6):
        mask |= mask >> (1 << shift)
    while True:
        state[0] += -0x61C8864680B583EB
        bits = np.uint64(state[0])
        bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        draw = int64(bits ^ (bits >> np.uint64(31))) & mask
        if draw < bound:
            return draw
