"""Valiant's learner of k-CNF: keep every clause of at most k literals that no positive example breaks."""

from math import comb
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from tollens.boolean.cnf import Cnf, starts_of
from tollens.core.errors import InputError, LimitError
from tollens.core.jit import kernel

MAX_CANDIDATES = 20_000_000_000
MAX_CLAUSES = 30_000_000


class Valiant(ClassifierMixin, BaseEstimator):
    """The most specific k-CNF that the positive examples satisfy (Valiant 1984).

    If the concept is a k-CNF, it never accepts a non-model. An input above 0 is true, and the positive
    class is the second of `classes_`; negative examples are not used.

    Attributes:
        formula_: the learned `Cnf`, without the clauses that contain a shorter one.
        clauses_: the same as lists of DIMACS literals.
    """

    classes_: np.ndarray
    formula_: Cnf

    def __init__(self, k: int = 3) -> None:
        self.k = k

    def fit(self, X: Any, y: Any) -> Self:
        """Find the clauses."""
        if not isinstance(self.k, Integral) or self.k < 1:
            raise InputError(f"k is a number of literals, at least 1, not {self.k!r}")
        X, y = validate_data(self, X, y)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if len(self.classes_) == 1 and self.classes_[0] in (0, 1):
            self.classes_ = np.array([0, 1], y.dtype)
        if len(self.classes_) != 2:
            raise InputError(f"Only binary classification is supported; y has {len(self.classes_)} class(es)")
        self.formula_ = consistent_clauses(X[y == self.classes_[1]] > 0, self.k)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The positive class for the rows that satisfy every clause."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False)
        return self.classes_[self.formula_.satisfied_by(X > 0).astype(int)]

    @property
    def clauses_(self) -> list[list[int]]:
        return self.formula_.clauses

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.poor_score = True  # on scikit-learn's real-valued test data
        return tags


def candidate_clauses(variables: int, k: int) -> int:
    """How many clauses have 1 to k literals."""
    return sum(comb(variables, size) * 2**size for size in range(1, min(k, variables) + 1))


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
