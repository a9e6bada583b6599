from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.utils.estimator_checks import check_estimator

from tollens.core.errors import LimitError
from tollens.learners import Valiant, clauses


def naive_clauses(models, k):
    """Every clause of up to k literals that all models satisfy."""
    names = range(1, models.shape[1] + 1)
    every = [
        tuple(variable * sign for variable, sign in zip(variables, signs, strict=True))
        for size in range(k + 1)
        for variables in combinations(names, size)
        for signs in product((1, -1), repeat=size)
    ]
    return {clause for clause in every if holds(clause, models).all()}


def holds(clause, rows):
    return (rows[:, [abs(literal) - 1 for literal in clause]] == (np.array(clause) > 0)).any(axis=1)


@given(st.integers(1, 150), st.integers(1, 7), st.integers(1, 5), st.floats(0.02, 0.98), st.integers(0, 99))
def test_it_keeps_the_minimal_consistent_clauses(rows, width, k, density, seed):
    random = np.random.default_rng(seed)
    X, y = random.random((rows, width)) < density, random.random(rows) < 0.8
    model = Valiant(k).fit(X, y)
    every = naive_clauses(X[y], k)
    minimal = [c for c in every if not any(c[:i] + c[i + 1 :] in every for i in range(len(c)))]
    assert sorted(map(tuple, model.clauses_)) == sorted(minimal)
    cube = np.array(list(product((False, True), repeat=width)))
    assert (model.predict(cube) == np.all([holds(c, cube) for c in every] or [[True]], axis=0)).all()


def test_thousands_of_clauses_accept_the_examples_and_nothing_random():
    random = np.random.default_rng(0)
    X = random.random((220, 60)) < 0.5
    model = Valiant().fit(X[:20], np.ones(20, int))
    assert len(model.formula_) > 5000
    assert model.predict(X).tolist() == [1] * 20 + [0] * 200


def test_too_much_work_is_refused(monkeypatch):
    X = np.random.default_rng(0).random((10, 5000)) < 0.5
    with pytest.raises(LimitError, match="lower k"):
        Valiant().fit(X, np.ones(10))
    monkeypatch.setattr(clauses, "MAX_CLAUSES", 100)
    with pytest.raises(LimitError, match="over 100 clauses"):
        Valiant().fit(X[:, :50], np.ones(10))


def test_it_is_a_scikit_learn_estimator():
    check_estimator(Valiant(), on_skip=None)
