"""`audit` and its proofs, against truth tables."""

import json
from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from tollens import Cnf, InputError, audit, extract, sample
from tollens.boolean import random_cnf
from tollens.boolean.limits import Limits
from tollens.discovery.proofs import lone_breakers, shortened
from tollens.learners import MLP, Valiant

ROWS = np.array(list(product((False, True), repeat=7)))
LITERALS = st.sampled_from([n for n in range(-7, 8) if n])
CLAUSES = st.lists(st.lists(LITERALS, min_size=1, max_size=4), max_size=14)


def truth(clauses):
    return np.array([all(any(row[abs(x) - 1] == (x > 0) for x in c) for c in clauses) for row in ROWS])


@settings(max_examples=60)
@given(CLAUSES)
def test_a_shortened_formula_is_equivalent_and_needs_every_clause(clauses):
    short = shortened(Cnf(clauses, 7), Limits()).clauses
    assert (truth(short) == truth(clauses)).all()
    assert all((truth(short[:i] + short[i + 1 :]) != truth(short)).any() for i in range(len(short)))


def test_shortening_holds_across_many_solvers():
    chain = [[-n, n + 1] for n in range(1, 200)]
    assert sorted(shortened(Cnf([[-n, n + 2] for n in range(1, 199)] + chain), Limits()).clauses) == sorted(
        chain
    )


@settings(max_examples=40)
@given(CLAUSES)
def test_lone_breakers_are_all_the_rows_that_break_only_their_clause(clauses):
    found = lone_breakers(Cnf(clauses, 7), range(len(clauses)), 128, ROWS, np.random.default_rng(0), Limits())
    for i, rows in enumerate(found):
        wanted = ROWS[truth(clauses[:i] + clauses[i + 1 :]) & ~truth([clauses[i]])]
        assert sorted(rows.tolist()) == wanted.tolist()


@pytest.mark.parametrize("learner", [DecisionTreeClassifier(random_state=0), Valiant(2), Valiant(3)], ids=str)
@pytest.mark.parametrize("seed", range(4))
def test_exact_shares_match_the_truth_table(learner, seed):
    formula = random_cnf(7, 12, seed=seed)
    labels, seen = (
        truth(formula.clauses),
        np.random.default_rng(seed).permutation(128)[: 128 if seed == 0 else 60],
    )
    accepted = learner.fit(ROWS[seen], labels[seen]).predict(ROWS)
    found, both = audit(learner, formula), int((accepted & labels).sum())
    assert found.exact.precision == Fraction(both, int(accepted.sum()))
    assert found.exact.recall == Fraction(both, int(labels.sum()))
    assert found.verdict == ("equivalent" if (accepted == labels).all() else "not equivalent")


def test_rules_with_auxiliaries_are_compared_by_name():
    formula = Cnf.from_rules("exactly 2 (a, b, c, d, e, f, g, h)\na xor b xor c xor d xor e")
    same = Cnf.from_rules("e xor d xor c xor b xor a\nexactly 2 (h, g, f, e, d, c, b, a)")
    assert audit(same, formula).verdict == "equivalent"
    found = audit("exactly 2 (h, g, f, e, d, c, b, a)", formula)
    assert (found.exact.precision, found.exact.recall) == (Fraction(15, 28), 1)
    assert [test.status for test in found.clauses] == ["enforced", "ignored"]


def test_sampled_evidence_never_says_equivalent():
    formula = random_cnf(30, 100, seed=0)
    found = audit(formula.satisfied_by, formula)
    assert found.verdict == "no counterexample found"
    assert found.recall.low < found.recall.value == found.near_miss_rejected.value == 1


def test_the_one_clause_that_a_function_forgets_is_named():
    formula = random_cnf(30, 60, seed=1)
    found = audit(Cnf(formula.clauses[1:], 30).satisfied_by, formula)
    assert [test.number for test in found.clauses if test.status not in ("enforced", "implied")] == [1]
    assert set(found.broken) == {(1,)}
    assert not Cnf(formula.clauses[:1], 30).satisfied_by(found.false_accepts).any()


def test_the_search_finds_a_needle_that_no_sample_would():
    formula = Cnf([[n] for n in range(1, 41)])
    found = audit(lambda rows: np.maximum(rows.sum(1) - 39.5, 0.5 - rows.sum(1)), formula)
    assert found.false_accepts.tolist() == [[False] * 40]


def test_the_papers_network_passes_its_test_and_fails_the_audit():
    formula = random_cnf(50, 190, seed=0)
    rows = np.concatenate(
        (sample(formula, 500, seed=0).rows, np.random.default_rng(0).random((500, 50)) < 0.5)
    )
    found = audit(MLP(random_state=0).fit(rows, formula.satisfied_by(rows)), formula, trained_on=rows)
    assert min(found.recall.value, found.uniform_rejected.value) > 0.95
    assert found.near_miss_rejected.high < 0.2 < found.rejection[16].low


def test_every_kind_of_model_is_read_alike():
    import torch

    linear = torch.nn.Linear(3, 1)
    linear.load_state_dict({"weight": torch.tensor([[4.0, 4, 0]]), "bias": torch.tensor([-2.0])})
    two = torch.nn.Linear(1, 2)
    two.load_state_dict({"weight": torch.tensor([[-1.0], [1]]), "bias": torch.zeros(2)})
    frame = pd.DataFrame(ROWS[:, :3], columns=["c", "b", "a"])
    models = [
        torch.nn.Sequential(torch.nn.Dropout(0.9), linear),
        torch.nn.Sequential(linear, torch.nn.Sigmoid()),
        torch.nn.Sequential(linear, two),
        LogisticRegression().fit(frame, np.where(frame.a | frame.b, "yes", "no")),
        lambda row: row[0] or row[1],
        lambda row: row[0] | row[1],
        lambda rows: rows[:, :2].any(axis=1),
    ]
    for model in models:
        found = audit(model, Cnf([[1, 2]], names=["a", "b", "c"]))
        assert found.verdict == "no counterexample found"
        assert [variable.importance.value > 0.02 for variable in found.reliance] == [True, True, False]
    assert models[0].training


def test_a_report_with_no_fresh_row_shows_no_empty_figures(tmp_path):
    formula = Cnf([[1, 2]], 7)
    found = audit(formula.satisfied_by, formula, trained_on=ROWS)
    found.write(tmp_path / "page.html")
    assert "all 128 assignments were tried" in str(found)
    assert "interval" not in str(found) + (tmp_path / "page.html").read_text(encoding="utf-8")
    assert len(found.plot().axes) == 2


def test_training_rows_are_not_fresh():
    formula = Cnf([[1, 2]], 7)
    seen = {row.tobytes() for row in ROWS[::2]}
    found = audit(lambda row: row.tobytes() in seen, formula, trained_on=ROWS[::2])
    assert found.recall.value == 0


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (MLP(), "not fitted"),
        (3, "a model is"),
        (lambda rows: np.full(len(rows), np.nan), "NaN"),
        (lambda rows: rows, "one or two values"),
        (Valiant().fit(ROWS, ROWS[:, 0]), "takes 7 inputs"),
        (Cnf.from_rules("cats"), "did you mean 'cat'"),
    ],
)
def test_a_bad_model_is_refused_with_the_cause(model, message):
    with pytest.raises(InputError, match=message):
        audit(model, "cat or dog or bird")


def test_the_command_reports_and_exits_with_1_on_a_counterexample(tollens, tmp_path):
    (tmp_path / "f.rules").write_text("`<b>` -> animal\ndog -> animal\n")
    (tmp_path / "mine.py").write_text("def make():\n    return lambda rows: rows[:, 1] | ~rows[:, 2]\n")
    done = tollens("audit", "f.rules", "--model", "mine:make", "--json", "-o", "page.html", cwd=tmp_path)
    assert (done.returncode, json.loads(done.stdout)["false_accepts"]) == (1, ["100"])
    assert "&lt;b&gt;" in (tmp_path / "page.html").read_text()
    done = tollens("audit", "f.rules", "--learner", "tree", "--variables", "dog, animal,<b>", cwd=tmp_path)
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "Equivalent to the formula, by a SAT proof.")
    done = tollens("audit", "f.rules", "--model", "net.pkl", cwd=tmp_path)
    assert done.returncode == 2
    assert "package.module:factory" in done.stderr


def test_the_result_says_how_named_rules_met_a_numbered_formula():
    found = audit("b -> a", Cnf([[-1, 2]]))
    assert found.assumptions == ("The formula's variables are taken to be, in order: b, a.",)


def test_a_rule_with_auxiliaries_keeps_its_text():
    rules = "exactly 2 (a, b, c, d, e)\na -> b"
    assert [test.text for test in audit("a or b or c or d or e", rules).clauses] == rules.splitlines()


def test_extraction_says_when_k_is_too_small():
    formula = Cnf([[1, 2, 3, 4]])
    assert "up to k=3 literals" in repr(extract(formula, formula))
