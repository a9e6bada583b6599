from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.neural_network import MLPClassifier
from sklearn.utils.estimator_checks import check_estimator

from tollens.learners import MLP, network

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore:Got `batch")


def examples(rows, width, classes=2, binary=True, seed=0):
    random = np.random.default_rng(seed)
    X = random.random((rows, width)) < 0.5 if binary else random.normal(size=(rows, width))
    return X, random.permutation(rows) % classes


def assert_follows_scikit_learn(X, y, tolerance, **parameters):
    ours = MLP(**parameters).fit(X, y)
    theirs = MLPClassifier(**parameters).fit(X.astype(np.float32), y)
    assert ours.n_iter_ == theirs.n_iter_
    np.testing.assert_allclose(ours.loss_curve_, theirs.loss_curve_, atol=tolerance)
    for a, b in zip(ours.coefs_ + ours.intercepts_, theirs.coefs_ + theirs.intercepts_, strict=True):
        np.testing.assert_allclose(a, b, atol=tolerance)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=10 * tolerance)
    return ours


@settings(max_examples=120)
@given(
    rows=st.integers(18, 330),
    width=st.sampled_from([1, 3, 16, 63, 64, 65, 100, 101, 257, 530]),
    hidden=st.lists(st.sampled_from([1, 2, 15, 16, 17, 40]), max_size=3),
    activation=st.sampled_from(["relu", "logistic", "tanh"]),
    classes=st.sampled_from([2, 2, 3, 5, 18]),
    binary=st.booleans(),
    batch_size=st.sampled_from(["auto", 17, 101, 1000]),
    shuffle=st.booleans(),
)
def test_any_shape_follows_scikit_learn(rows, width, hidden, classes, binary, **parameters):
    X, y = examples(rows, width, classes, binary)
    # A large epsilon keeps Adam from magnifying the rounding of a gradient that is nearly zero.
    parameters |= {"max_iter": 3, "alpha": 0.1, "epsilon": 1e-4, "random_state": rows}
    assert_follows_scikit_learn(X, y, 1e-5, hidden_layer_sizes=hidden, **parameters)


def test_layers_and_batches_larger_than_the_tables_follow_scikit_learn():
    X, y = examples(900, 20)
    assert_follows_scikit_learn(
        X,
        y,
        1e-5,
        hidden_layer_sizes=(530, 410),
        activation="tanh",
        batch_size=850,
        max_iter=2,
        random_state=0,
    )


@pytest.mark.parametrize("activation", ["relu", "logistic", "tanh"])
def test_a_whole_run_with_the_defaults_stops_where_scikit_learn_stops(activation):
    X, _ = examples(400, 12)
    parameters = {"activation": activation, "learning_rate_init": 0.02, "random_state": 3}
    assert (
        assert_follows_scikit_learn(X, X[:, 0] & X[:, 1], 2e-4, hidden_layer_sizes=8, **parameters).n_iter_
        < 200
    )


def test_returning_to_python_between_epochs_changes_nothing(monkeypatch):
    X, y = examples(300, 20)
    whole = MLP(8, max_iter=9, random_state=0).fit(X, y)
    monkeypatch.setattr(network, "_WORK_PER_CALL", 1)
    assert MLP(8, max_iter=9, random_state=0).fit(X, y).loss_curve_ == whole.loss_curve_


def test_a_warm_start_follows_scikit_learns():
    X, y = examples(300, 20)
    models = [kind(8, max_iter=4, warm_start=True, random_state=0) for kind in (MLP, MLPClassifier)]
    ours, theirs = (model.fit(X, y).fit(X[:200], y[:200]) for model in models)
    np.testing.assert_allclose(ours.coefs_[0], theirs.coefs_[0], atol=1e-5)
    with pytest.raises(ValueError, match="warm start needs"):
        ours.fit(X, y + 1)
    with pytest.raises(ValueError, match="warm start needs"):
        ours.fit(X[:, :5], y)


def test_training_leaves_denormal_numbers_as_they_were():
    MLP(2, max_iter=1).fit(*examples(20, 3))
    assert np.float32(1e-37) / np.float32(1000) > 0


def test_a_model_of_bits_predicts_reals():
    X, y = examples(50, 7)
    model = MLP(5, max_iter=3, random_state=0).fit(X, y)
    mixed = np.vstack([X, np.full(7, 0.5)])
    np.testing.assert_allclose(model.decision_function(mixed)[:-1], model.decision_function(X), atol=1e-6)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"hidden_layer_sizes": (4, 0)}, "above 0"),
        ({"activation": "soft"}, "activation"),
        ({"tol": -1}, "tol"),
    ],
)
def test_bad_parameters_are_named(parameters, cause):
    with pytest.raises(ValueError, match=cause):
        MLP(**parameters).fit(*examples(20, 3))


def test_overflow_is_an_error():
    X, y = examples(20, 300, binary=False)
    with pytest.raises(ValueError, match="overflowed"):
        MLP(4, random_state=0).fit(np.sign(X) * 3e38, y)


def by_numpy(model, X):
    values = X.astype(float)
    for index, (weights, biases) in enumerate(zip(model.coefs_, model.intercepts_, strict=True)):
        values = (np.tanh(values) if index else values) @ weights + biases
    return values.squeeze(axis=1) if values.shape[1] == 1 else values


@settings(max_examples=150)
@given(
    rows=st.sampled_from([1, 4, 5, 63, 64, 513, 1030]),
    sizes=st.lists(st.sampled_from([1, 3, 16, 33, 101, 210]), min_size=2, max_size=4),
    dtype=st.sampled_from([bool, np.uint8, int, np.float32, float]),
    order=st.sampled_from("CF"),
    last=st.sampled_from([1, 2]),
)
def test_predictions_follow_the_weights_that_the_model_holds(rows, sizes, dtype, order, last):
    random = np.random.default_rng(rows)
    X = random.integers(2, size=(rows, sizes[0])).astype(dtype, order=order)
    X[-1, -1], X.flags.writeable = last, False
    model = MLP(activation="tanh")
    model.coefs_ = [random.normal(size=shape) / 10 for shape in pairwise(sizes)]
    model.intercepts_ = [random.normal(size=size) for size in sizes[1:]]
    np.testing.assert_allclose(model.decision_function(X), by_numpy(model, X), atol=2e-5)


@pytest.mark.parametrize("rows", [2, 100])
@pytest.mark.parametrize(("cell", "cause"), [(np.nan, "NaN"), (-np.inf, "infinity"), (1e39, "overflowed")])
@pytest.mark.filterwarnings("ignore:overflow")
def test_a_number_that_is_not_finite_is_refused_and_the_model_is_kept(rows, cell, cause):
    X, y = examples(rows, 20, binary=False)
    model = MLP(1, max_iter=2, random_state=0).fit(X, y)
    before, spoilt = model.decision_function(X), X.copy()
    spoilt[-1, -1] = cell
    for call in (lambda: model.predict(spoilt), lambda: model.fit(spoilt, y + 5)):
        with pytest.raises(ValueError, match=cause):
            call()
    assert model.classes_.tolist() == [0, 1] and (model.decision_function(X) == before).all()


def test_weights_that_do_not_fit_each_other_are_refused():
    X, y = examples(20, 3)
    model = MLP(4, max_iter=1).fit(X, y)
    model.coefs_[1] = np.ones((400, 1))
    with pytest.raises(ValueError, match="do not fit"):
        model.predict(X)


def test_a_shared_generator_moves_on_as_in_scikit_learn():
    generators = [np.random.RandomState(0) for _ in range(2)]
    for kind, generator in zip((MLP, MLPClassifier), generators, strict=True):
        kind(3, max_iter=3, random_state=generator).fit(*examples(500, 3))
    assert generators[0].random() == generators[1].random()


def test_it_is_a_scikit_learn_estimator():
    check_estimator(MLP(), on_skip=None)
