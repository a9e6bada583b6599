"""Valiant's learner of k-CNF, as a scikit-learn estimator."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from tollens.boolean.cnf import Cnf
from tollens.core.errors import InputError
from tollens.learners.clauses import consistent_clauses


class Valiant(ClassifierMixin, BaseEstimator):
    """The most specific k-CNF that the positive examples satisfy (Valiant 1984).

    If the concept is a k-CNF, it never accepts a non-model. An input above 0 is true, and the positive
    class is the second of `classes_`; negative examples are not used.

    Args:
        k: the most literals in a clause.

    Attributes:
        formula_: the learned `Cnf`, without the clauses that contain a shorter one.
        clauses_: the same as lists of DIMACS literals.
    """

    classes_: np.ndarray
    formula_: Cnf

    def __init__(self, k: int = 3) -> None:
        self.k = k

    def fit(self, X: Any, y: Any) -> Self:
        """Find the clauses that the positive rows of `X` satisfy, by the two classes of `y`; return self."""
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
        """For each row of `X`, the positive class if it satisfies every clause, and else the other."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False)
        return self.classes_[self.formula_.satisfied_by(X > 0).astype(int)]

    @property
    def clauses_(self) -> list[list[int]]:
        """The learned clauses, as lists of DIMACS literals."""
        return self.formula_.clauses

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.poor_score = True  # on scikit-learn's real-valued test data
        return tags
