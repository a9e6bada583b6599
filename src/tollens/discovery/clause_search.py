"""The kernels of `mine`: every clause that (nearly) holds in a table, and how far chance would explain it."""

import math
from typing import NamedTuple

import numpy as np

from tollens.boolean.cnf import Ints, Rows
from tollens.core.jit import kernel
from tollens.discovery.models import Scores

SUPPORT, EXCEPTIONS, LOG_P = range(-3, 0)  # the last columns of a result, after its literals


class Bitsets(NamedTuple):
    """For each literal, rarely false ones first: the rows where it is false, and those where it is known.

    For clauses of three literals or more, `pairs` marks the literals that are false together often enough.
    """

    false: Ints
    known: Ints
    atoms: Ints
    log_factorials: Scores
    pairs: Rows


class Demands(NamedTuple):
    """What a clause of `size` literals must meet. No smaller `support` could reach `log_p`."""

    size: int
    tolerance: float
    support: int
    log_p: float


@kernel
def clauses_from(first: int, bits: Bitsets, demands: Demands, most: int) -> Scores:
    """A row for each passing clause whose first literal is `first`: its literals, then its evidence.

    It stops once there are more than `most`.

    `common[d]` holds the rows in which the first `d + 1` chosen literals are all false. They bound the
    support of every clause that starts so, and hence its exceptions, which ends most branches at once.
    """
    size, words = demands.size, bits.false.shape[1]
    found, count = np.empty((64, size + 3)), 0
    chosen, counts = np.zeros(size, np.int64), np.zeros(size, np.int64)
    common, result = np.zeros((size, words), np.int64), np.zeros(3)
    live = np.zeros(words + 1, np.int64)
    chosen[0] = first
    for word in range(words):
        common[0, word] = bits.false[first, word]
        counts[0] += _ones(common[0, word])
    depth, following = int(counts[0] >= demands.support), first + 1
    _list_live(common, 0, live)
    while depth > 0 and count <= most:
        if depth == size - 1:
            allowed = int(demands.tolerance * counts[depth - 1] + 1e-9)
            following = _next_rare(common, chosen, live, bits, following, allowed)
        if following >= len(bits.false):
            depth -= 1
            following = chosen[depth] + 1
            continue
        chosen[depth] = following
        following += 1
        if not _may_join(chosen, depth, chosen[depth], bits):
            continue
        counts[depth] = _intersect(common, depth, bits.false, chosen[depth])
        if depth < size - 1:
            if demands.support <= counts[depth] < counts[depth - 1]:
                _list_live(common, depth, live)
                depth += 1
        elif _passes(chosen, counts[depth], bits, demands, result):
            if count == len(found):
                found = np.concatenate((found, found))
            for column in range(size + 3):
                found[count, column] = chosen[column] if column < size else result[column - size]
            count += 1
    return found[:count]


@kernel
def false_together(false: Ints, least: int) -> Rows:
    """Which pairs of literals are both false in at least `least` rows. No other is in a longer rule."""
    pairs = np.zeros((len(false), len(false)), np.bool_)
    for first in range(len(false)):
        for second in range(first + 1, len(false)):
            shared, word = 0, 0
            while shared < least and word < false.shape[1]:
                shared += _ones(false[first, word] & false[second, word])
                word += 1
            pairs[first, second] = shared >= least
    return pairs


@kernel
def log_factorials(largest: int) -> Scores:
    """For 0 to `largest`."""
    logs = np.empty(largest + 1)
    for number in range(largest + 1):
        logs[number] = math.lgamma(number + 1.0)
    return logs


@kernel(inner=True, forceinline=True, _nrt=False)
def _ones(word: int) -> int:
    """The number of set bits, in the form that LLVM turns into one instruction."""
    x = np.uint64(word)
    x = x - ((x >> np.uint64(1)) & np.uint64(0x5555555555555555))
    x = (x & np.uint64(0x3333333333333333)) + ((x >> np.uint64(2)) & np.uint64(0x3333333333333333))
    x = (x + (x >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((x * np.uint64(0x0101010101010101)) >> np.uint64(56))  # type: ignore[return-value]


@kernel(inner=True, forceinline=True, _nrt=False)
def _list_live(common: Ints, depth: int, live: Ints) -> None:
    """The places of the words that hold a common row, then -1. With rare labels they are few."""
    count = 0
    for word in range(common.shape[1]):
        live[count] = word
        count += common[depth, word] != 0
    live[count] = -1


@kernel(inner=True, forceinline=True, _nrt=False)
def _next_rare(common: Ints, chosen: Ints, live: Ints, bits: Bitsets, start: int, allowed: int) -> int:
    """The first literal from `start` that ends the clause: false in at most `allowed` of the common rows."""
    depth, false, pairs = len(chosen) - 2, bits.false, bits.pairs
    first, last = chosen[0], chosen[depth]
    for literal in range(start, len(false)):
        if depth and not (pairs[first, literal] and pairs[last, literal]):
            continue
        shared, place = 0, 0
        while shared <= allowed and live[place] >= 0:
            shared += _ones(common[depth, live[place]] & false[literal, live[place]])
            place += 1
        if shared <= allowed:
            return literal
    return len(false)


@kernel(inner=True, forceinline=True, _nrt=False)
def _may_join(chosen: Ints, depth: int, literal: int, bits: Bitsets) -> bool:
    fits = True
    for place in range(depth):
        fits &= bits.atoms[chosen[place]] != bits.atoms[literal]
        if len(chosen) > 2:
            fits &= bits.pairs[chosen[place], literal]
    return fits


@kernel(inner=True, forceinline=True, _nrt=False)
def _intersect(common: Ints, depth: int, false: Ints, literal: int) -> int:
    count = 0
    for word in range(false.shape[1]):
        common[depth, word] = common[depth - 1, word] & false[literal, word]
        count += _ones(common[depth, word])
    return count


@kernel(inner=True, _nrt=False)
def _passes(chosen: Ints, exceptions: int, bits: Bitsets, demands: Demands, result: Scores) -> bool:
    """Test each pair of literals, among the rows in which all the others are false, and fill `result`."""
    support, worst = 1 << 62, -math.inf
    for j in range(len(chosen) - 1, 0, -1):
        for i in range(j - 1, -1, -1):
            rows, first, second = _margins(chosen, i, j, bits)
            support = min(support, first, second)
            if support < demands.support or exceptions > demands.tolerance * support + 1e-9:
                return False
            worst = max(worst, _fisher(rows, first, second, exceptions, bits.log_factorials, demands.log_p))
            if worst > demands.log_p:
                return False
    result[SUPPORT], result[EXCEPTIONS], result[LOG_P] = support, exceptions, worst
    return True


@kernel(inner=True, _nrt=False)
def _margins(chosen: Ints, i: int, j: int, bits: Bitsets) -> tuple[int, int, int]:
    """How many rows know literals `i` and `j` and have the rest false; and in how many each is false."""
    rows, first, second = 0, 0, 0
    for word in range(bits.false.shape[1]):
        base = bits.known[chosen[i], word] & bits.known[chosen[j], word]
        for place in range(len(chosen)):
            if place != i and place != j:
                base &= bits.false[chosen[place], word]
        rows += _ones(base)
        first += _ones(base & bits.false[chosen[i], word])
        second += _ones(base & bits.false[chosen[j], word])
    return rows, first, second


@kernel(inner=True, _nrt=False)
def _fisher(rows: int, first: int, second: int, both: int, logs: Scores, enough: float) -> float:
    """The log chance that random sets of `first` and `second` rows share at most `both`, or a part of it
    that is already above `enough`."""
    margins = logs[first] + logs[rows - first] + logs[second] + logs[rows - second] - logs[rows]
    total = -math.inf
    for shared in range(both, max(0, first + second - rows) - 1, -1):
        term = margins - logs[shared] - logs[first - shared] - logs[second - shared]
        term -= logs[rows - first - second + shared]
        total = max(total, term) + math.log1p(math.exp(-abs(total - term)))
        if total > enough or term < total - 40:
            break
    return total
