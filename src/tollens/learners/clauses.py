"""Valiant's search: every clause of at most k literals that no positive example breaks."""

from math import comb

import numpy as np

from tollens.boolean.cnf import Cnf, starts_of
from tollens.core.errors import LimitError
from tollens.core.jit import kernel

MAX_CANDIDATES = 20_000_000_000
MAX_CLAUSES = 30_000_000


def candidate_clauses(variables: int, k: int) -> int:
    """How many clauses have 1 to k literals. Those of over 64 are left out: the number is vast already."""
    return sum(comb(variables, size) * 2**size for size in range(1, min(k, variables, 64) + 1))


def consistent_clauses(models: np.ndarray, k: int) -> Cnf:
    """The minimal clauses of at most k literals that every row of the Boolean array `models` satisfies."""
    variables = models.shape[1]
    if not len(models):
        return Cnf([[]], variables)
    names = np.arange(1, variables + 1, dtype=np.int32)
    varies = models.any(axis=0) & ~models.all(axis=0)
    k = min(k, max(int(varies.sum()), 1))
    if candidate_clauses(int(varies.sum()), k) > MAX_CANDIDATES:
        raise LimitError(
            f"{varies.sum():,} variables have over {MAX_CANDIDATES:,} clauses of up to {k} literals; lower k"
        )
    units = np.where(models[0], names, -names)[~varies]
    literals = np.stack([names[varies], -names[varies]], axis=1).ravel()
    breakers = bitsets(models[:, np.abs(literals) - 1] != (literals > 0))
    found, size = [np.pad(units[:, None], ((0, 0), (0, k - 1)))], 0
    for first in range(len(literals) if k > 1 else 0):  # one call for each, so that Ctrl-C is heard
        found.append(_clauses_from(first, k, literals, breakers, MAX_CLAUSES - size))
        if (size := size + len(found[-1])) > MAX_CLAUSES:
            raise LimitError(f"over {MAX_CLAUSES:,} clauses fit these examples; lower k or add examples")
    table = np.concatenate(found)
    used = table != 0
    return Cnf(variables=variables).replace(literals=table[used], starts=starts_of(used @ np.ones(k, int)))


def bitsets(table: np.ndarray) -> np.ndarray:
    """Each column of a Boolean table as a row of 64-bit words."""
    padded = np.pad(table, ((0, -len(table) % 64), (0, 0)))
    return np.ascontiguousarray(np.packbits(padded, axis=0).T).view(np.int64)


@kernel
def _clauses_from(first: int, k: int, literals: np.ndarray, breakers: np.ndarray, limit: int) -> np.ndarray:
    """The minimal clauses that start with `literals[first]`, as rows that zeros fill up.

    `breakers[i]` is the set of examples in which literal `i` is false, so a clause holds when its literals'
    sets have nothing in common. `common[d]` is what the first `d + 1` chosen literals have in common.
    """
    found, count = np.zeros((1024, k), np.int32), 0
    chosen, common = np.zeros(k, np.int64), np.zeros((k, breakers.shape[1]), np.int64)
    for word in range(breakers.shape[1]):
        common[0, word] = breakers[first, word]
    chosen[0], depth, following = first, 1, (first | 1) + 1
    while depth > 0 and count <= limit:
        if depth == k - 1:
            following = _next_disjoint(common, depth - 1, breakers, following)
        if following >= len(literals):
            depth -= 1
            following = chosen[depth] + 1
            continue
        chosen[depth] = following
        following += 1
        left, removed = _intersect(common, depth, breakers, chosen[depth])
        if left and removed:  # a literal that removes no example is in no minimal clause
            following = (chosen[depth] | 1) + 1
            depth += 1
        elif not left and _is_minimal(chosen, depth, breakers):
            if count == len(found):
                found = _doubled(found)
            for place in range(depth + 1):
                found[count, place] = literals[chosen[place]]
            count += 1
    return found[:count]


@kernel(inner=True, forceinline=True, _nrt=False)
def _next_disjoint(common: np.ndarray, depth: int, breakers: np.ndarray, start: int) -> int:
    """The first literal from `start` that completes a clause. Most are dismissed by their first word."""
    for literal in range(start, len(breakers)):
        word = 0
        while word < breakers.shape[1] and not common[depth, word] & breakers[literal, word]:
            word += 1
        if word == breakers.shape[1]:
            return literal
    return len(breakers)


@kernel(inner=True, forceinline=True, _nrt=False)
def _intersect(common: np.ndarray, depth: int, breakers: np.ndarray, literal: int) -> tuple[bool, bool]:
    """Fill `common[depth]`, and say whether any example is left in it and whether any was removed."""
    left, removed = 0, 0
    for word in range(breakers.shape[1]):
        common[depth, word] = common[depth - 1, word] & breakers[literal, word]
        left |= common[depth, word]
        removed |= common[depth, word] ^ common[depth - 1, word]
    return left != 0, removed != 0


@kernel(inner=True, forceinline=True, _nrt=False)
def _is_minimal(chosen: np.ndarray, depth: int, breakers: np.ndarray) -> bool:
    """Whether some example breaks the clause once any one of its earlier literals is dropped."""
    for dropped in range(depth):
        shared = 0
        for word in range(breakers.shape[1]):
            shared = -1
            for place in range(depth + 1):
                if place != dropped:
                    shared &= breakers[chosen[place], word]
            if shared:
                break
        if not shared:
            return False
    return True


@kernel(inner=True)
def _doubled(table: np.ndarray) -> np.ndarray:
    larger = np.zeros((2 * len(table), table.shape[1]), np.int32)
    for row in range(len(table)):
        for column in range(table.shape[1]):
            larger[row, column] = table[row, column]
    return larger
