"""`refine`, `extract` and `rank_rules`."""

from itertools import product

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

import tollens as tl
from tollens import Cnf, InputError, extract, rank_rules, refine
from tollens.boolean import colouring_cnf, flat_graph, random_cnf
from tollens.discovery.search import flipped
from tollens.learners import MLP, Valiant
from tollens.learners.examples import row_keys
from tollens.syntax import parse_rules

ROWS = np.array(list(product((False, True), repeat=12)))


@pytest.mark.parametrize("seed", range(3))
def test_valiant_with_counterexamples_recovers_the_truth_table(seed):
    formula = random_cnf(12, 20, seed=seed)
    found = refine(Valiant(3), formula, models=2)
    assert found.equivalent
    assert len(found.rounds) > 1
    assert (found.model.predict(ROWS) == formula.satisfied_by(ROWS)).all()


def test_valiant_says_so_when_its_clauses_are_too_short():
    assert refine(Valiant(2), Cnf([[1, 2, 3]])).equivalent is False


@pytest.mark.parametrize("family", ["uf20-91", "uf50-218", "flat30-60"])
def test_valiant_recovers_satlib_formulas(data, family):
    formula = Cnf.read(min((data / "cnf/satlib" / family).iterdir()))
    assert (
        tl.audit(refine(Valiant(3), formula).model, formula, samples=50, per_clause=1).verdict == "equivalent"
    )


def test_a_refined_network_learns_a_colouring_and_gives_up_its_clauses():
    formula = colouring_cnf(flat_graph(12, 15, seed=0), 3)
    found = refine(MLP((128, 32), learning_rate_init=0.003), formula)
    assert min(found.recall.value, found.near_miss_rejected.value) > 0.98
    assert found.model.predict(found.held_out).mean() == found.recall.value
    assert not set(row_keys(found.held_out)) & set(row_keys(found.rows))
    extracted = extract(found.model)
    assert tl.audit(extracted.formula, formula, samples=10).verdict == "equivalent"
    assert len(extracted.formula) <= 1.2 * len(formula)


def test_no_tested_near_miss_is_trained_on():
    formula = random_cnf(12, 40, seed=1)
    found = refine(DecisionTreeClassifier(), formula, rounds=3)
    near = (found.held_out[:, None] ^ np.eye(12, dtype=bool)).reshape(-1, 12)
    assert len(found.held_out)
    assert not set(row_keys(near[~formula.satisfied_by(near)])) & set(row_keys(found.rows))


@pytest.mark.parametrize("seed", range(3))
def test_extraction_recovers_a_functions_formula_from_queries_alone(seed):
    formula = random_cnf(12, 25, seed=seed)
    found = extract(formula.satisfied_by, variables=12)
    assert (found.formula.satisfied_by(ROWS) == formula.satisfied_by(ROWS)).all()
    assert {estimate.value for estimate in found.fidelity.values()} == {1}


def test_flips_are_distinct_and_uniform():
    rows = flipped(np.zeros((6000, 4), bool), 2, np.random.default_rng(0))
    kinds, counts = np.unique(rows, axis=0, return_counts=True)
    assert kinds.sum(axis=1).tolist() == [2] * 6
    assert counts == pytest.approx(1000, rel=0.1)


def test_the_true_formula_is_only_compared_with():
    function = Cnf([[1, 2], [-2, 3]], 4).satisfied_by
    alone, beside = extract(function, variables=4), extract(function, Cnf([[1, 2], [4]]))
    assert alone.formula.clauses == beside.formula.clauses
    assert (float(beside.to_truth.precision), float(beside.to_truth.recall)) == (1 / 2, 2 / 3)


def test_a_tree_that_is_no_short_cnf_shows_in_the_fidelity():
    tree = DecisionTreeClassifier().fit(ROWS, ROWS[:, :4].any(axis=1))
    assert extract(tree, k=4).to_rules() == "x1 or x2 or x3 or x4\n"
    found = extract(tree, k=3)
    assert float(found.to_model.precision) == 15 / 16
    assert found.fidelity["uniform"].high < 1


def test_a_model_with_no_slope_needs_examples():
    formula = Cnf([[n] for n in range(1, 39)], 40)
    with pytest.raises(InputError, match="examples"):
        extract(formula.satisfied_by, formula)
    assert extract(formula.satisfied_by, formula, examples=np.ones((1, 40))).to_truth.equivalent


def test_the_command_writes_rules_and_dimacs(tollens, tmp_path):
    (tmp_path / "f.rules").write_text("a -> b\nb -> c\na -> c\n")
    done = tollens("extract", "--model", "f.rules", "-o", "out.rules", "-o", "out.cnf", cwd=tmp_path)
    assert "Proved equivalent to the model" in done.stdout, done.stderr
    assert (tmp_path / "out.rules").read_text() == "a -> b\nb -> c\n"
    assert Cnf.read(tmp_path / "out.cnf").clauses == [[-1, 2], [-2, 3]]
    assert tollens("extract", "--model", "f.rules", "-o", "f.rules", cwd=tmp_path).returncode == 2


@pytest.fixture(scope="module")
def theory():
    import torch

    parents = [(n // 2, n) for n in range(2, 32)]
    soft = torch.rand(32, 32, generator=torch.Generator().manual_seed(0))
    return tl.Theory(
        tl.Domain("People", range(32)),
        tl.Relation("parent", ("People", "People"), parents),
        tl.Relation("grandparent", ("People", "People"), [(n // 4, n) for n in range(4, 32)]),
        tl.Predicate("likes", ("People", "People"), lambda x, y: soft[x, y]),
        tl.Predicate("tall", "People", lambda x: soft[x, 0]),
        tl.Predicate("rich", "People", lambda x: soft[x, 1]),
    )


def test_the_true_chain_is_among_the_rules_without_exceptions(theory):
    ranking = rank_rules(theory)
    certain = {found.rule: found.support for found in ranking if found.confidence == 1}
    assert certain["forall x, y, z: parent(x, z) and parent(z, y) -> grandparent(x, y)"] == 28
    assert [rule.soft for rule in parse_rules(ranking.to_rules())] == [r.confidence < 1 for r in ranking]


def test_generated_rules_have_the_truth_that_the_theory_gives_them(theory):
    ranking = rank_rules(theory, top=None, min_support=0)
    for found in ranking[::5]:
        (measured,) = rank_rules(theory, [found.rule])
        assert measured.truth == pytest.approx(found.truth, abs=1e-5)
        assert measured.confidence == pytest.approx(found.confidence, abs=1e-3)


def test_a_rare_premise_among_many_things_keeps_its_confidence():
    """The generated rule takes the sparse route, and the candidate is one part in a million from true."""
    pairs = ("People", "People")
    theory = tl.Theory(
        tl.Domain("People", range(604)),
        tl.Relation("p", pairs, [(n // 2, n) for n in range(2, 604)]),
        tl.Relation("g", pairs, [(n // 4, n) for n in range(4, 604) if n % 3]),
    )
    rule = "forall x, y, z: p(x, z) and p(z, y) -> g(x, y)"
    (generated,) = (found for found in rank_rules(theory, top=None) if found.rule == rule)
    assert (generated.support, generated.confidence) == (600, pytest.approx(2 / 3))
    assert rank_rules(theory, [rule])[0].confidence == pytest.approx(2 / 3, abs=1e-5)


def test_an_unknown_predicate_is_named(theory):
    with pytest.raises(InputError, match="did you mean 'parent'"):
        rank_rules(theory, predicates=["parents"])
