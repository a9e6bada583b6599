"""RuleClassifier on data frames and arrays."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

from tests.tables.conftest import RULES, claims
from tollens import InputError, LimitError, RuleClassifier, RuleLayer
from tollens.core.table.cells import Cells
from tollens.core.table.columns import Columns
from tollens.exact.knowledge import Knowledge
from tollens.tables import fitting, zoo_comparison
from tollens.tables.features import Feature
from tollens.tables.training import Trainer

INPUTS, TARGETS = ["amount", "limit", "region", "report"], ["review", "fast", "tier"]
TRAIN, TEST = claims(300, 0), claims(200, 1).set_axis(range(1000, 1200))


def test_frames_in_and_out(tmp_path):
    state = torch.get_rng_state()
    model = RuleClassifier(RULES).fit(TRAIN[INPUTS], TRAIN[TARGETS])
    assert torch.equal(state, torch.get_rng_state())
    found, chances = model.predict(TEST), model.predict_proba(TEST)
    assert model.score(TEST, TEST[TARGETS]) == pytest.approx((found == TEST[TARGETS]).all(axis=1).mean())
    assert model.score(TEST, TEST[TARGETS]) > 0.8
    assert (chances["tier=gold"] <= chances["fast"] + 1e-6).all()
    assert model.predict_table(TEST)["tier"].tolist() == found["tier"].tolist()
    assert model.predict(TEST[:0]).shape == (0, 3)
    model.save(tmp_path / "m")
    again = clone(model).fit(TRAIN[INPUTS], TRAIN[TARGETS])
    for other in (RuleClassifier.load(tmp_path / "m"), pickle.loads(pickle.dumps(model)), again):
        pd.testing.assert_frame_equal(other.predict_proba(TEST), chances)


def test_arrays_in_scikit_learn():
    x = np.random.default_rng(0).normal(size=(120, 3))
    model = RuleClassifier("x0 > 1 -> y")
    assert cross_val_score(model, x, x[:, 0] > 0, cv=2, scoring="roc_auc").min() > 0.95


def test_targets_defined_by_rules_alone():
    rules = 'review and limit = 80 -> audit\n[soft] amount < 30 -> cheap\nkind = "big" <-> amount > 70'
    y = TRAIN[["review"]].assign(audit=None, cheap=np.nan, kind=None)
    found = RuleClassifier(rules).fit(TRAIN[INPUTS], y).predict(TEST)
    assert (found["audit"] == ((found["review"] == "Yes") & (TEST["limit"] == 80))).all()
    assert (found["cheap"] == (TEST["amount"] < 30)).mean() > 0.85
    assert (found["kind"] == np.where(TEST["amount"] > 70, "big", "other")).all()


def test_rules_too_tangled_to_compile(monkeypatch, tmp_path):
    compiled = Knowledge.compiled
    monkeypatch.setattr(
        Knowledge, "compiled", lambda self, most: compiled(self, most * (len(self.rules) < 3))
    )
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(100, 2)), columns=["u", "v"])
    y = pd.DataFrame({"a": x["u"] > 1, "b": x["u"] > 0, "c": x["u"] < 0})
    rules = "a -> b\nb -> not c\na -> not c"
    model = RuleClassifier(rules).fit(x, y)
    assert "too tangled" in model.summary_["notes"][-1]
    model.save(tmp_path / "m")
    found = RuleClassifier.load(tmp_path / "m").predict(x * 3)
    assert RuleLayer(rules).check(found).valid.all()
    assert model.score(x, y) > 0.8


def test_a_row_with_no_valid_output_is_missing():
    x, y = pd.DataFrame({"n": [1, 2, 3, 4]}), pd.Series([0, 0, 1, 1], name="big")
    model = RuleClassifier("n > 2 -> big\nn > 8 -> not big").fit(x, y)
    with pytest.warns(UserWarning, match="rows 1"):
        assert model.predict(pd.DataFrame({"n": [4, 9]})).isna().tolist() == [False, True]


@pytest.mark.parametrize(
    ("rules", "change", "message"),
    [
        ('tier = "siver" -> fast', {}, "did you mean 'silver'"),
        ("reviw -> fast", {}, "did you mean 'review'"),
        ("tier -> fast", {}, "'tier' is a category"),
        ("fast\nnot fast", {}, "contradict"),
        ("", {"amount": ["ten", *range(299)]}, "column 'amount', row 0: 'ten'"),
        ("", {"amount": [f"${n}" for n in range(300)]}, "is not a plain number"),
        ("", {"review": ["yse", "yes", "no"] + ["no"] * 297}, "'yse' is not a truth value"),
    ],
)
def test_mistakes_are_named(rules, change, message):
    frame = TRAIN.assign(**change)
    with pytest.raises(InputError, match=message):
        RuleClassifier(rules).fit(frame[INPUTS], frame[TARGETS])


def test_a_row_number_does_not_give_a_sorted_target_away():
    x = pd.DataFrame({"CustomerID": range(100), "noise": np.random.default_rng(0).normal(size=100)})
    summary = RuleClassifier().fit(x, x["CustomerID"].gt(49).rename("y")).summary_
    assert summary["scores"]["with_rules"]["accuracy"] < 0.8
    assert summary["notes"] == ["Not used, since it is an id or never varies: CustomerID."]


def test_held_out_labels_do_not_reach_the_scored_model(monkeypatch):
    y = TRAIN[["review", "fast"]].assign(slow=1 - TRAIN["fast"], low=TRAIN["amount"] < 30)[:100]
    held_out, scored, score = fitting._split(np.arange(100), 100, 0)[1], [], fitting.score
    monkeypatch.setattr(fitting, "score", lambda model, *rest: scored.append(model) or score(model, *rest))
    monkeypatch.setattr(Trainer, "error", lambda *_: 1.0)  # they do choose among networks, as documented
    for _ in range(2):
        RuleClassifier().fit(TRAIN[INPUTS][:100], y)
        y.iloc[held_out] = "No", 0, 0, False
    first, second = (model.table(Columns(TEST)) for model in scored)
    assert first == second and all(model.decoder.nonempty for model in scored)


def test_a_count_may_pass_the_values_of_training():
    x = pd.DataFrame({"children": [0, 1] * 5})
    model = RuleClassifier().fit(x, x["children"].rename("y"))
    assert model.predict(pd.DataFrame({"children": [0, 3]})).tolist() == [0, 1]


def test_rules_help_on_the_zoo():
    (_, *right), _, (_, *broken) = zoo_comparison(splits=1).rows
    assert float(right[1][:-1]) > float(right[0][:-1])
    assert broken[1] == "0.0%" != broken[0]


def test_a_soft_rule_has_the_limit_on_conditions(monkeypatch):
    monkeypatch.setattr("tollens.exact.lowering.MAX_CONDITIONS", 10)
    table = claims(40, 0)
    with pytest.raises(LimitError, match="over 10 conditions"):
        rule = "[soft] " + " xor ".join(["fast", *(f"amount > {bound}" for bound in range(8))])
        RuleClassifier(rule).fit(table[["amount"]], table[["fast"]])


def test_a_stored_model_keeps_categories_that_differ_only_in_spelling():
    feature = Feature("note", "category", categories=("1", "1.00", "it's", "it’s", "“a”"))
    cells = Cells("note", ["1", "1.0", "1.00", "it's", "It’s", '"a"', "other"])
    assert feature.places(cells).tolist() == [0, 0, 1, 2, 3, 4, -1]
