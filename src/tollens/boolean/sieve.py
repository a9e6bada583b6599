"""Unit propagation on thousands of rows at once, as a straight run of bitwise operations.

It drops only rows that have no model, and when the given variables determine the others it drops nearly
all of those, hundreds of times faster than a solver could.
"""

from collections import defaultdict
from functools import reduce
from operator import and_
from random import Random

import numpy as np

from tollens.boolean.cnf import Cnf, Ints, Rows, flatten, int64
from tollens.boolean.racing import Steps
from tollens.core.jit import kernel

_ALL_CASES = (1 << 64) - 1
_WORDS = 16
_LANES = 64 * _WORDS


class Sieve:
    """Clauses in an order for propagation, each starting with the literal that it may set."""

    def __init__(self, program: list[list[int]], given: Ints, width: int) -> None:
        literals, self._starts = flatten(program)
        self._literals = (2 * np.abs(literals) + (literals < 0)).astype(np.uint32)
        self._given = given
        self._planes = np.empty((2 * width + 2, _WORDS), np.int64)

    def survivors(self, rows: Rows) -> Steps[Rows]:
        """Which rows, with a column for each given variable, propagation does not refute."""
        alive, step = np.empty(len(rows), bool), _LANES * (1 + 1_000_000 // (len(self._literals) + 1))
        for first in range(0, len(rows), step):
            part = slice(first, first + step)
            yield _sift(self._literals, self._starts, self._given, rows[part], self._planes, alive[part])
        return alive


def sieve_for(formula: Cnf, given: Ints) -> Steps[Sieve]:
    """Order the clauses as the gates of a circuit, from the given variables on.

    A clause comes when all its variables but one are ready. That one is ready in turn when such clauses force
    it both ways, and one way or the other in each of 64 random cases. A poor order only refutes fewer rows.
    """
    clauses = [clause for clause in map(list, map(dict.fromkeys, formula)) if clause]
    holders, waiting = defaultdict(list), []
    for index, clause in enumerate(clauses):
        waiting.append(len(variables := set(map(abs, clause))))
        for variable in variables:
            holders[variable].append(index)
        if index % 4096 == 0:
            yield 1_000_000
    program = [clause for clause, size in zip(clauses, waiting, strict=True) if size == 1]
    # A stack of variables that are ready, on top of all the others, which are taken when it is stuck.
    stack = [*formula.used[::-1].tolist(), *given[::-1].tolist(), *(abs(clause[0]) for clause in program)]
    cases: dict[int, int] = {}  # by literal of a ready variable: the cases in which it is false
    forced, coins = defaultdict[int, int](int), Random(0)
    while stack:
        if (variable := stack.pop()) in cases:
            continue
        cases[variable] = coins.getrandbits(64)
        cases[-variable] = cases[variable] ^ _ALL_CASES
        for index in holders[variable]:
            waiting[index] -= 1
            if waiting[index] == 1:
                head, *rest = clause = sorted(clauses[index], key=cases.__contains__)
                program.append(clause)
                forced[head] |= reduce(and_, (cases.get(literal, 0) for literal in rest), _ALL_CASES)
                if -head in forced and forced[head] | forced[-head] == _ALL_CASES:
                    stack.append(abs(head))
        if len(cases) % 2048 == 0:
            yield 2_000_000
    return Sieve(program, given, formula.width)


@kernel(_nrt=False)
def _sift(literals: Ints, starts: Ints, given: Ints, rows: Rows, planes: Ints, alive: Rows) -> int:
    """`planes[l]` marks the rows where literal `l` is true. Returns the work done."""
    forced, dead, work = planes[0], planes[1], rows.size // 4
    for first in range(0, len(rows), _LANES):
        lanes = min(_LANES, len(rows) - first)
        _set_given(given, rows[first : first + lanes], planes)
        for clause in range(len(starts) - 1):
            head = literals[starts[clause]]
            for word in range(_WORDS):
                forced[word] = -1
            for at in range(starts[clause] + 1, starts[clause + 1]):
                false = planes[literals[at] ^ 1]
                for word in range(_WORDS):
                    forced[word] &= false[word]
            all_dead = -1
            for word in range(_WORDS):
                planes[head, word] |= forced[word]
                dead[word] |= forced[word] & planes[head ^ 1, word]
                all_dead &= dead[word]
            work += 5
            if all_dead == -1:
                break
        for lane in range(lanes):
            alive[first + lane] = dead[lane >> 6] >> (lane & 63) & 1 == 0
    return work


@kernel(inner=True, _nrt=False)
def _set_given(given: Ints, rows: Rows, planes: Ints) -> None:
    for literal in range(len(planes)):
        for word in range(_WORDS):
            planes[literal, word] = 0
    for word in range((len(rows) + 63) >> 6):
        block = rows[64 * word : 64 * word + 64]
        for column in range(len(given)):
            bits = 0
            for lane in range(len(block)):
                bits |= int64(block[lane, column]) << lane
            planes[2 * given[column], word], planes[2 * given[column] + 1, word] = bits, ~bits
