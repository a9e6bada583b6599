"""Every kind of model, read as its owner means it and left as it was. Verdicts against truth tables."""

import copy
import random
from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from tollens import Cnf, InputError, audit, extract, refine
from tollens.boolean import random_cnf
from tollens.learners import MLP, Valiant

ROWS = np.array(list(product((False, True), repeat=5)))
FORMULA = Cnf([[1, -2], [3, 4, -5]])
TRUTH = FORMULA.satisfied_by(ROWS)
LABELS = [(False, True), (-1, 1), (1.0, 2.0), ("unsat", "sat"), ("Reject", "Accept"), ("non-model", "model")]
QUICK = {"samples": 20, "per_clause": 2}


def verdict(model, formula=FORMULA, **options):
    return audit(model, formula, **QUICK, **options).verdict


def assert_right(found, accepted, truth):
    """With five variables every assignment is tried, so a difference is never missed."""
    assert (found.verdict == "not equivalent") == (accepted != truth).any()
    for rows, wrong in ((found.false_accepts, accepted & ~truth), (found.false_rejects, ~accepted & truth)):
        assert bool(len(rows)) == wrong.any()
        assert wrong[rows @ (1 << np.arange(5))[::-1]].all()


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from(LABELS), st.sampled_from(["bits", "noisy", "few"]))
def test_a_trees_proofs_and_counts_match_its_predictions(seed, labels, training):
    rng, formula = np.random.default_rng(seed), random_cnf(5, 4, seed=seed)
    truth, order = formula.satisfied_by(ROWS), rng.permutation(5)
    seen = rng.permutation(32)[: 12 if training == "few" else 32]
    values = ROWS[seen] + (rng.normal(0, 0.8, (32, 5)) if training == "noisy" else 0)
    if training == "noisy":
        values[rng.random(values.shape) < 0.1] = np.nan
    columns, answers = np.array(formula.names)[order], np.array(labels)[truth[seen].astype(int)]
    if len(set(answers)) == 1 and 2.0 in labels:
        return
    tree = (DecisionTreeClassifier, ExtraTreeClassifier)[seed % 2](random_state=seed)
    tree.fit(pd.DataFrame(values[:, order], columns=columns), answers)
    accepted = tree.predict(pd.DataFrame(ROWS[:, order], columns=columns)) == labels[1]
    found = audit(tree, formula, **QUICK)
    assert_right(found, accepted, truth)
    assert found.verdict != "no counterexample found"
    assert found.exact.recall == Fraction(int((accepted & truth).sum()), int(truth.sum()))
    extracted = extract(tree, formula, k=5)
    assert (extracted.formula.satisfied_by(ROWS) == accepted).all()
    assert extracted.to_truth.equivalent == (accepted == truth).all()


@pytest.mark.parametrize("labels", [(0, 1), ("unsat", "sat")], ids=str)
@pytest.mark.parametrize(
    "learner",
    [
        make_pipeline(StandardScaler(), SVC(C=100)),
        make_pipeline(OneHotEncoder(handle_unknown="ignore"), DecisionTreeClassifier(random_state=0)),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.8),
        RandomForestClassifier(3, random_state=0),
        MLP((8,), max_iter=30, random_state=0),
        Valiant(2),
    ],
    ids=["svm", "one-hot", "threshold", "forest", "mlp", "valiant"],
)
def test_an_estimator_is_judged_by_its_predictions(learner, labels):
    model = clone(learner).fit(ROWS, np.array(labels)[TRUTH.astype(int)])
    assert_right(audit(model, FORMULA, **QUICK), model.predict(ROWS) == labels[1], TRUTH)


def test_labels_that_do_not_say_which_accepts_must_be_told():
    tree = DecisionTreeClassifier().fit(ROWS, np.where(TRUTH, "fine", "fraud"))
    with pytest.raises(InputError, match=r"positive=.*'fine', 'fraud'"):
        verdict(tree)
    assert [verdict(tree, positive=label) for label in ("fine", "fraud")] == ["equivalent", "not equivalent"]
    with pytest.raises(InputError, match="did you mean 'fine'"):
        verdict(tree, positive="fin")


def test_one_class_or_three():
    assert verdict(DecisionTreeClassifier().fit(ROWS, ["yes"] * 32), Cnf([], 5)) == "equivalent"
    tree = DecisionTreeClassifier().fit(ROWS, np.where(TRUTH, 7, ROWS[:, 0]))
    assert verdict(tree, positive="7") == "equivalent"


def test_numbered_variables_in_rule_text_keep_their_numbers():
    tree = DecisionTreeClassifier().fit(ROWS, TRUTH)
    assert verdict(tree, extract(tree).to_rules()) == "equivalent"
    tree.fit(ROWS, ROWS[:, 1] | ~ROWS[:, 3])
    assert [verdict(tree, text) for text in ("x4 -> x2", "x2 -> x4")] == ["equivalent", "not equivalent"]
    assert verdict(lambda row: row[0] or not row[1], "x2 -> x1") == "no counterexample found"
    assert verdict(refine(Valiant(2), "x2 -> x1").model, "x2 -> x1") == "equivalent"


def test_a_frame_with_numbered_columns_is_matched_by_name():
    tree = DecisionTreeClassifier().fit(pd.DataFrame(ROWS[:, 3:], columns=["x1", "x2"]), ROWS[:, 3])
    assert verdict(tree, Cnf([[1]], names=["x2", "x1"])) == "not equivalent"


def test_the_order_of_unnamed_inputs_is_stated_and_can_be_given():
    def function(rows):
        return rows[:, 2] | ~(rows[:, 0] | rows[:, 1])

    rules = "cat -> animal\ndog -> animal"
    assert "in order: cat, animal, dog" in str(audit(function, rules, **QUICK))
    assert verdict(function, rules, variables=["cat", "dog", "animal", "other"]) == "no counterexample found"
    assert extract(function, rules, variables=["cat", "dog", "animal"]).to_truth.equivalent
    with pytest.raises(InputError, match="'dog' is not among the variables; did you mean 'dogs'"):
        verdict(function, rules, variables=["cat", "dogs", "animal"])


def test_a_tables_columns_are_found_by_name(tmp_path):
    (tmp_path / "rows.csv").write_text("id,B,A\nr1,no,yes\n")
    options = {"variables": ["a", "b"], "k": 1, "rounds": 1}
    found = extract(lambda rows: rows[:, 0] ^ rows[:, 1], examples=tmp_path / "rows.csv", **options)
    assert found.to_rules() == "a\nnot b\n"
    with pytest.raises(InputError, match="examples has no column 'a'"):
        extract(lambda rows: rows[:, 0], examples=pd.DataFrame({"b": [1], "c": [0]}), **options)


def test_a_function_of_a_row_that_also_runs_on_a_table():
    weights = np.array([0, 0, 0, -2, 2])
    assert verdict(lambda row: row[::-1] @ weights + 1, Cnf([[1, -2]], 5)) == "no counterexample found"


def test_a_function_that_fails_is_quoted_both_ways():
    with pytest.raises(InputError, match=r"on a table \(IndexError: index 9.*on one row"):
        verdict(lambda rows: rows[:, 9])


def test_a_regressor_is_not_taken_for_logits():
    model, formula = LinearRegression().fit(ROWS, ROWS[:, 0] | ROWS[:, 1]), Cnf([[1, 2]], 5)
    with pytest.raises(InputError, match="output="):
        verdict(model, formula)
    assert verdict(model, formula, output="probability") == "no counterexample found"


def test_a_mistake_counts_even_if_it_is_not_repeated():
    calls = iter(range(10**6))
    assert verdict(lambda rows: FORMULA.satisfied_by(rows) ^ (next(calls) == 2)) == "not equivalent"


class Restless(torch.nn.Module):
    """Counts its calls, draws random numbers in any mode, and merges a weight on `eval`, as LoRA does."""

    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(()))
        self.shift, self.merged = torch.nn.Parameter(torch.zeros(())), False

    def train(self, mode=True):
        self.shift.data += int(not mode) - self.merged
        self.merged = not mode
        return super().train(mode)

    def forward(self, x):
        self.calls += 1
        return x + 0 * torch.rand(())


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_module_in_training_is_read_in_evaluation_and_left_alone(dtype):
    torch.manual_seed(0)
    layers = [torch.nn.Linear(5, 8), torch.nn.BatchNorm1d(8), torch.nn.Dropout(), Restless(), torch.nn.Tanh()]
    module = torch.nn.Sequential(*layers, torch.nn.Linear(8, 1)).to(dtype)
    layers[-1].eval()
    before, state = copy.deepcopy(module), torch.get_rng_state()
    found = audit(module, FORMULA, output="logit", **QUICK)
    extract(module, output="logit")
    assert torch.equal(state, torch.get_rng_state())
    torch.testing.assert_close(module.state_dict(), before.state_dict(), rtol=0, atol=0)
    assert [layer.training for layer in module.modules()] == [layer.training for layer in before.modules()]
    assert_right(found, (before.eval()(torch.tensor(ROWS).to(dtype))[:, 0] > 0).numpy(), TRUTH)


def test_a_lazy_module_is_not_initialised():
    module = torch.nn.LazyLinear(1)
    with pytest.raises(InputError, match="never run"):
        verdict(module)
    assert module.has_uninitialized_params()


def test_the_global_generators_are_left_alone():
    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]

    before = states()
    verdict(DummyClassifier(strategy="uniform").fit(ROWS, TRUTH))
    extract(lambda rows: rows[:, 0] * (0.9 + random.random() / 10), variables=2)
    assert states() == before


def test_a_refined_network_has_its_owners_settings():
    learner = MLP((4,), random_state=1)
    assert refine(learner, FORMULA, rounds=1).model.get_params() == learner.get_params()
    assert not hasattr(learner, "coefs_")


@pytest.mark.parametrize("clauses", [[], [[1, -2], [-1, 3]]], ids=["none", "two"])
def test_extracted_rules_read_back_whatever_the_names(tmp_path, clauses):
    formula = Cnf(clauses, names=["Total\n(net)", "not", "=a `b` # c"])
    extract(formula).write(tmp_path / "f.rules")
    assert verdict(tmp_path / "f.rules", formula) == "equivalent"


def test_numbered_variables_keep_their_numbers_in_dimacs(tmp_path):
    extract("x2 -> x1").write(tmp_path / "f.cnf")
    assert Cnf.read(tmp_path / "f.cnf").clauses == [[-2, 1]]


def test_names_stay_text_in_the_page(tmp_path):
    names = ["<script>alert(1)</script>", "$\\frac{$ & <b>"]
    audit(lambda rows: rows[:, 0], Cnf([[-1, 2]], names=names), **QUICK).write(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;alert" in page
    assert "<script" not in page
    assert "<b>" not in page
