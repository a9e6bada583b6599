import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from tollens.boolean import Cnf, colouring_cnf, count, flat_graph, random_cnf
from tollens.learners import MLP, Valiant
from tollens.learners.examples import near_misses
from tollens.studies import Dataset, HoldOut, KFold, LearningCurve, NeuronSearch, Sampling, study
from tollens.studies.protocols import Case, pac_accuracy

FORMULA = random_cnf(20, 40, seed=0)


def keys(rows):
    return [row.astype(bool).tobytes() for row in rows]


def spy(answer):
    """A learner that answers by a fixed function, and the log of what its copies were shown."""
    log = []

    class Spy:
        def fit(self, X, y):
            log.append({"train": X, "labels": y, "asked": []})

        def predict(self, X):
            log[-1]["asked"].append(X)
            return answer(X)

    return Spy(), log


def only_row(*arguments, **options):
    ((_, row),) = study(*arguments, **options).iterrows()
    return row


def test_a_dataset_has_distinct_models_and_non_models_in_random_order():
    dataset = Sampling().dataset(FORMULA, seed=1)
    assert (dataset.positives, dataset.negatives, len(set(keys(dataset.rows)))) == (500, 500, 1000)
    assert (FORMULA.satisfied_by(dataset.rows) == dataset.labels).all()
    assert 200 < dataset.labels[:500].sum() < 300
    assert keys(Sampling().dataset(FORMULA, seed=2).rows) != keys(dataset.rows)


def test_a_small_formula_gives_all_its_rows():
    formula = random_cnf(8, 12, seed=0)
    dataset = Sampling().dataset(formula)
    assert (dataset.positives, dataset.negatives) == (count(formula), 256 - count(formula))


def test_independent_draws_follow_the_balanced_distribution():
    formula = Cnf([[1, 2], [-1, 3]], 4)
    cube = np.array(list(product((False, True), repeat=4)))
    draws = Sampling().draws(formula, 4000, seed=0)
    assert (formula.satisfied_by(draws.rows) == draws.labels).all()
    assert chisquare([keys(draws.rows).count(key) for key in keys(cube)]).pvalue > 0.001


def test_independent_draws_repeat_as_often_as_chance_says():
    draws = Sampling().draws(Cnf([[1]], 12), 2000, seed=0)
    others = keys(draws.rows[~draws.labels])
    assert len(set(others)) == pytest.approx(2048 * (1 - (1 - 1 / 2048) ** len(others)), abs=35)


@given(st.integers(2, 10), st.integers(0, 60), st.integers(0, 60))
def test_folds_are_stratified_and_share_no_row(folds, more_positives, more_negatives):
    labels = np.repeat([True, False], [folds + more_positives, folds + more_negatives])
    splits = Case(Dataset(labels[:, None], labels), None, Sampling(), 0).folds(folds)
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(len(labels)))
    assert all(sorted([*split.train, *split.test]) == list(range(len(labels))) for split in splits)
    for kind in (labels, ~labels):
        assert np.ptp([kind[split.test].sum() for split in splits]) <= 1


@pytest.mark.parametrize("protocol", [KFold(), HoldOut(0.3), LearningCurve([30, 100], repeats=2)])
@pytest.mark.parametrize("negatives", ["uniform", "near"])
def test_no_learner_is_asked_about_a_row_that_it_was_trained_on(protocol, negatives):
    learner, log = spy(lambda X: X[:, 0])
    study(random_cnf(10, 15, seed=0), {"spy": learner}, protocol=protocol, negatives=negatives)
    assert all(len(fit["asked"]) == 2 for fit in log)
    assert not any(set(keys(fit["train"])) & set(keys(np.vstack(fit["asked"]))) for fit in log)


def test_scores_equal_scikit_learns():
    learner, log = spy(lambda X: X[:, 0])
    row = only_row(FORMULA, {"spy": learner}, sampling=Sampling(103, 400))
    tested, missed = (np.vstack([fit["asked"][part] for fit in log]) for part in (0, 1))
    truth, answers = FORMULA.satisfied_by(tested), tested[:, 0] == 1
    for score in ("accuracy", "balanced_accuracy", "f1", "recall"):
        assert row[score] == pytest.approx(getattr(metrics, f"{score}_score")(truth, answers))
    assert row.near_miss_rejected == pytest.approx(np.mean(missed[:, 0] == 0))
    assert (row.tested, row.tested_positives, row.near_misses, row.perfect) == (503, 103, len(missed), 0)


def test_near_misses_are_non_models_one_flip_from_a_held_out_model():
    learner, log = spy(FORMULA.satisfied_by)
    row = only_row(FORMULA, {"oracle": learner})
    assert (row.accuracy, row.near_miss_rejected, row.perfect) == (1, 1, 1)
    assert 500 < row.near_misses <= 2000
    for tested, missed in (fit["asked"] for fit in log):
        distances = (missed[:, None] != tested[FORMULA.satisfied_by(tested)]).sum(axis=2)
        assert (distances.min(axis=1) == 1).all()


def test_each_near_miss_knows_its_parent():
    models = np.array([[True, True, False], [True, False, True]])
    rows, parents = near_misses(Cnf([[1], [2, 3]]), models, 2000, seed=0)
    found = {(parent, *row) for parent, row in zip(parents.tolist(), rows.tolist(), strict=True)}
    assert found == {(0, 0, 1, 0), (0, 1, 0, 0), (1, 0, 0, 1), (1, 1, 0, 0)}


@pytest.mark.parametrize(
    ("negatives", "near", "uniform"), [("uniform", 0, 500), ("near", 100, 0), ("mixed", 100, 485)]
)
def test_near_negatives_are_distinct_and_one_flip_from_their_parents(negatives, near, uniform):
    formula = random_cnf(12, 12, seed=0)  # so small that some uniform non-models are near misses too
    dataset = Sampling(50, negatives=negatives, near_per_model=2).dataset(formula)
    assert (dataset.positives, len(set(keys(dataset.rows)))) == (50, len(dataset.rows))
    assert (formula.satisfied_by(dataset.rows) == dataset.labels).all()
    flipped = (dataset.rows != dataset.rows[dataset.parents]).sum(axis=1)
    assert (flipped.sum(), flipped.max()) == (near, near > 0)
    assert dataset.negatives - near == pytest.approx(uniform, rel=0.05)
    assert dataset.labels[dataset.parents[flipped == 1]].all()


def test_models_are_repeated_to_balance_near_misses_and_only_then():
    near, uniform = (Sampling(20, negatives=kind).dataset(FORMULA) for kind in ("near", "uniform"))
    rows, labels = near.for_training()
    assert labels.mean() == pytest.approx(0.5, abs=0.05)
    assert set(keys(rows)) == set(keys(near.rows))
    assert keys(uniform.for_training()[0]) == keys(uniform.rows)


def test_rare_near_misses_are_all_found():
    dataset = Sampling(negatives="near").dataset(Cnf([range(1, 8)], 8))
    assert (dataset.positives, dataset.negatives) == (254, 2)


@pytest.mark.parametrize("negatives", ["near", "mixed"])
def test_a_near_miss_stays_in_its_parents_fold(negatives):
    dataset = Sampling(negatives=negatives).dataset(FORMULA)
    case = Case(dataset, FORMULA, Sampling(), 0)
    for train, test in [case.hold_out(0.2), *((split.train, split.test) for split in case.folds(5))]:
        assert sorted([*train, *test]) == list(range(len(dataset.rows)))
        assert set(dataset.parents[train]) <= set(train) and set(dataset.parents[test]) <= set(test)
        assert dataset.labels[test].sum() == 100


def test_near_negatives_teach_the_mlp_what_uniform_ones_do_not():
    formula = colouring_cnf(flat_graph(15, 24, seed=0), 3)
    uniform, near = (only_row(formula, protocol=HoldOut(), negatives=kind) for kind in ("uniform", "near"))
    assert uniform.near_miss_rejected < 0.1 and near.near_miss_rejected > 0.8
    assert near.recall > 0.8


def test_a_hold_out_split_is_stratified():
    row = only_row(FORMULA, DummyClassifier(), protocol=HoldOut(0.25), sampling=Sampling(100, 500))
    assert (row.tested, row.tested_positives, row.recall, row.balanced_accuracy) == (150, 25, 0, 0.5)


def test_the_neuron_search_finds_what_trying_every_fold_of_every_width_finds():
    formulas = [random_cnf(40, 165, seed=seed) for seed in range(8)]
    options = {"sampling": Sampling(100, 100), "workers": 1}
    widths = [1, 4, 16]
    networks = {activation: MLP(activation=activation) for activation in ("relu", "logistic")}
    found = study(formulas, networks, protocol=NeuronSearch(widths), **options)
    every = {f"{a} {width}": MLP(width, a) for a in networks for width in widths}
    full = study(formulas, every, **options).set_index(["formula", "learner"])
    for row in found.itertuples():
        perfect = [width for width in widths if full.perfect[row.formula, f"{row.learner} {width}"]]
        assert row.neurons == perfect[0] if perfect else math.isnan(row.neurons) and not row.perfect
    assert found.neurons.nunique(dropna=False) >= 3


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_scikit_learns_mlp_gets_the_same_seeds_as_ours():
    learners = {"ours": MLP(8, max_iter=5), "theirs": make_pipeline(MLPClassifier(8, max_iter=5))}
    ours, theirs = study(FORMULA, learners).accuracy
    assert ours == theirs < 0.9


def test_a_learning_curve_trains_on_growing_stratified_parts():
    learner, log = spy(lambda X: X[:, 0])
    results = study(
        FORMULA, {"spy": learner}, protocol=LearningCurve([40, 10, 5000], 2), sampling=Sampling(100, 400)
    )
    assert results.status.tolist() == ["ok", "ok", "too_few_rows"] * 2
    assert [(len(fit["labels"]), fit["labels"].sum()) for fit in log] == [(10, 2), (40, 8)] * 2
    small, large, other = (set(keys(fit["train"])) for fit in log[:3])
    assert small < large and small != other


def test_valiant_is_above_the_pac_bound_on_independent_draws():
    formula = random_cnf(6, 8, seed=0)
    results = study(formula, "valiant", protocol=LearningCurve([10, 2000], repeats=3, iid=True))
    bound = 1 - (232 * math.log(2) + math.log(20)) / 2000
    assert results.pac_accuracy.tolist() == pytest.approx([0, bound] * 3)
    assert (results.accuracy > results.pac_accuracy).all()
    assert results.accuracy[::2].max() < results.accuracy[1::2].min() == 1
    assert pac_accuracy(Cnf([range(1, 3001)]), 100) == 0


def test_a_fixed_random_state_is_kept_and_the_users_estimator_is_untouched():
    fixed, free = DummyClassifier(strategy="uniform", random_state=5), DecisionTreeClassifier()
    first, second = (study(FORMULA, {"fixed": fixed, "free": free}) for _ in range(2))
    assert first.equals(second)
    assert (fixed.random_state, free.random_state, hasattr(free, "tree_")) == (5, None, False)


def test_a_subclass_of_our_mlp_is_trained_as_itself():
    class Contrary(MLP):
        def predict(self, X):
            return 1 - super().predict(X)

    ours, contrary = study(FORMULA, {"mlp": MLP(8), "contrary": Contrary(8)}, protocol=HoldOut()).accuracy
    assert contrary == pytest.approx(1 - ours) and contrary < 0.4


def test_no_fold_uses_up_the_users_generator():
    network = MLP(4, max_iter=3, random_state=np.random.RandomState(0))
    assert study(FORMULA, network).equals(study(FORMULA, network))


def test_a_learner_that_is_no_estimator_is_seeded_too():
    class Guess:
        def __init__(self):
            self.random_state = None

        def fit(self, X, y):
            pass

        def predict(self, X):
            return np.random.default_rng(self.random_state).integers(2, size=len(X))

    assert study(FORMULA, Guess()).equals(study(FORMULA, Guess()))


def test_the_built_in_learners_score_as_the_public_estimators_do():
    named = study(FORMULA, ["mlp", "valiant"], protocol=HoldOut())
    assert named.equals(study(FORMULA, {"mlp": MLP((200, 100)), "valiant": Valiant()}, protocol=HoldOut()))
