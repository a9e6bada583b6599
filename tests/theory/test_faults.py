"""Kinds of fault that other libraries for fuzzy logic have."""

import math

import pytest
import torch
from torch import nn

from tollens import (
    Classes,
    Constraint,
    Constraints,
    Domain,
    Function,
    Gaussian,
    Labels,
    LimitError,
    Logic,
    LogMeanExp,
    PMean,
    Predicate,
    Relation,
    Theory,
    TruthTable,
)

PRESETS = ["product", "lukasiewicz", "godel"]
MIXES = [
    *(
        Logic(forall=PMean(p), inner_forall=PMean(p), exists=PMean(p))
        for p in (0.5, 1, 2, 60, 1000, math.inf)
    ),
    *(Logic(forall=LogMeanExp(s), inner_forall=LogMeanExp(s), exists=LogMeanExp(s)) for s in (1, 1000)),
    *(Logic(tnorm, implication) for tnorm in PRESETS for implication in ("residual", "sigmoidal")),
    Logic(negation="godel"),
]
LOGICS = [*PRESETS, "log", "exact", *MIXES]


def given(truths, logic="product", rules=()):
    """A theory whose predicates `a` and `b` are the two columns of `truths`."""
    columns = [Predicate(name, "D", lambda x, i=i: x[:, i]) for i, name in enumerate("ab")]
    return Theory(Domain("D", truths), columns, Constraints(rules), logic=logic)


@pytest.mark.parametrize("logic", LOGICS, ids=str)
@pytest.mark.parametrize("rows", ["x in Empty", "x where never(x)", "x, y where none(x, y)"])
def test_no_rows_give_forall_1_exists_0_and_zero_gradients(logic, rows):
    network = nn.Linear(2, 2)
    theory = Theory(
        Domain("D", torch.randn(3, 2)),
        Domain("Empty", torch.empty(0, 2), within="D"),
        Labels(["a", "b"], "D", lambda x: network(x.view(len(x), -1))),
        Predicate("never", "D", lambda x: x[:, 0] > 99),
        Relation("none", ("D", "D"), []),
        Constraint(f"forall {rows}: a(x) -> b(x)"),
        Constraint(f"forall z: a(z) -> exists {rows}: b(x)"),
        logic=logic,
        modules=[network],
    )
    assert theory.query(f"forall {rows}: a(x)").item() == 1
    assert theory.query(f"true and forall {rows}: a(x)").item() == 1
    assert theory.query(f"exists {rows}: a(x)").item() == 0
    theory.costs()[0].backward()
    assert not network.weight.grad.any()
    theory.penalty().backward()
    assert network.weight.grad.isfinite().all()


@pytest.mark.parametrize("logic", [*PRESETS, "log", "exact"])
def test_a_body_is_never_computed_where_its_guard_is_false(logic):
    values = torch.tensor([[-1.0], [0.25], [0.0], [0.81], [0.04]], requires_grad=True)
    seen = []

    def root(x):
        seen.extend(x.flatten().tolist())
        return x.sqrt()

    theory = Theory(
        Domain("D", values),
        Function("root", "D", root),
        Predicate("big", "D", lambda x: x),
        Predicate("apart", ("D", "D"), lambda x, y: (x - y).square().sqrt() / 2),
        Constraint("forall x where x > 0: big(root(x)) -> exists y where y != x: apart(x, y)"),
        logic=logic,
    )
    theory.penalty().backward()
    assert sorted(seen) == pytest.approx([0.04, 0.25, 0.81])
    assert values.grad.isfinite().all()


FORMULAS = [
    "forall x: a(x) and b(x)",
    "forall x: a(x) or not b(x) or a(x) or b(x) or a(x)",
    "forall x: a(x) -> b(x)",
    "forall x: a(x) <-> b(x)",
    "forall x: a(x) xor b(x)",
    "forall x: exactly 1 (a(x), b(x))",
    "forall x: exists y: a(x) and b(y)",
    "exists x: forall y: a(x) -> b(y)",
    "atmost 1 x: a(x)",
]


@pytest.mark.parametrize("logic", LOGICS, ids=str)
@pytest.mark.parametrize(
    "truths", [[[0, 0], [0, 1], [1, 0], [1, 1]], [[0, 0]] * 2, [[1, 1]] * 2, [[1e-38, 1e-44], [1e-20, 1e-29]]]
)
def test_gradients_are_finite_at_truth_0_and_1(logic, truths):
    truths = torch.tensor(truths, dtype=torch.float32, requires_grad=True)
    penalty = given(truths, logic, FORMULAS).penalty()
    penalty.backward()
    assert penalty.isfinite()
    assert truths.grad.isfinite().all()


@pytest.mark.parametrize("logic", [*PRESETS, "log", "exact"])
def test_gradients_are_finite_at_extreme_logits(logic):
    logits = torch.tensor([[100.0, -100], [-100, 100], [math.inf, -math.inf]], requires_grad=True)
    for kind in (Labels, Classes):
        theory = Theory(
            Domain("D", logits), kind(["a", "b"], "D", nn.Identity()), Constraints(FORMULAS), logic=logic
        )
        (gradient,) = torch.autograd.grad(theory.penalty(), logits)
        assert gradient.isfinite().all()


@pytest.mark.parametrize("logic", [*PRESETS, "log", "exact"])
def test_on_0_and_1_every_connective_is_classical(logic):
    theory = given(torch.tensor([[0.0, 0], [0, 1], [1, 0], [1, 1]]), logic)
    tables = {"and": "0001", "or": "0111", "->": "1101", "<->": "1001", "xor": "0110"}
    for connective, table in tables.items():
        assert theory.query(f"a(x) {connective} b(x)").tolist() == list(map(int, table))


def test_the_design_example_costs_the_mean_of_a_times_b_times_not_c():
    truths = torch.rand(7, 3)
    columns = [Predicate(name, "D", lambda x, i=i: x[:, i]) for i, name in enumerate("abc")]
    theory = Theory(Domain("D", truths), columns, Constraint("forall x: a(x) and b(x) -> c(x)", weight=2))
    a, b, c = truths.T
    torch.testing.assert_close(theory.penalty(), 2 * (a * b * (1 - c)).mean())


def test_2000_conjuncts_do_not_underflow():
    names = [f"p{i}" for i in range(2000)]
    theory = Theory(
        Domain("One", torch.zeros(1, 2000)),
        Domain("Many", torch.zeros(2000, 1)),
        Labels(names, "One", nn.Identity()),
        Labels(["q"], "Many", nn.Identity()),
        logic="log",
    )
    chain = " and ".join(f"{name}(x)" for name in names)
    for formula, logic in [(chain, "log"), (chain, "product"), ("true and forall y: q(y)", "log")]:
        assert theory.query(formula, log=True, logic=logic).item() == pytest.approx(-1386.294, abs=2e-3)
    assert theory.query(f"not ({chain.replace(' and ', ' or ')})", log=True).item() == pytest.approx(
        -1386.294, abs=2e-3
    )


def test_far_elements_keep_a_gradient_in_the_log_logic():
    points = torch.tensor([[0.0], [100.0]], requires_grad=True)
    theory = Theory(Domain("D", points), Predicate("eq", ("D", "D"), Gaussian()), logic="log")
    theory.query("eq(x, y)", log=True)[0, 1].backward()
    assert points.grad.flatten().tolist() == [100, -100]


def test_the_log_logic_is_exact_for_tiny_probabilities():
    logits = torch.tensor([[-200.0, -201], [-202, -300]])
    theory = Theory(Domain("D", logits), Labels(["a", "b"], "D", nn.Identity()), logic="log")
    torch.testing.assert_close(theory.query("a(x) or b(x)", log=True), logits.logsumexp(1))
    torch.testing.assert_close(theory.query("exists x: a(x)", log=True), logits[:, 0].logsumexp(0))
    classes = Theory(Domain("D", logits), Classes(["a", "b"], "D", nn.Identity()), logic="log")
    assert classes.query("not a(x)", log=True)[1].item() == pytest.approx(-98)


@pytest.mark.parametrize("logic", [*PRESETS, "log", MIXES[2]], ids=str)
def test_a_query_gives_the_same_value_every_time(logic):
    theory = given(torch.rand(60, 2, generator=torch.Generator().manual_seed(0)).requires_grad_(), logic)
    for formula in [
        "(a(x) and b(y)) or (a(x) and b(y))",
        "forall x: a(x) -> exists y: a(x) and b(y)",
        "x = y and a(x) or a(y)",
    ]:
        with torch.inference_mode():
            first = theory.query(formula)
        with torch.no_grad():
            theory.query(formula).zero_()
        again = theory.query(formula)
        again.sum().backward()
        assert torch.equal(first, again)


def test_a_result_that_the_caller_changes_does_not_change_the_next():
    theory = Theory(Domain("D", range(2)), Relation("r", "D", [0]), Constraint("forall x: r(x)"))
    for ask in (theory, theory.penalty, theory.costs, lambda: theory.query("forall x: r(x)")):
        ask().add_(1)
        assert ask().item() == 0.5


def test_data_changed_in_place_is_seen():
    data = torch.tensor([[0.25, 0], [0.5, 0], [0.75, 1]])
    theory = given(data, rules=["forall x where b(x): a(x)", "forall x, y where x = y: a(x)"])
    theory.penalty()
    data[2, 0] = 0.25
    assert theory.costs().tolist() == pytest.approx([0.75, 2 / 3])


def test_one_violation_among_a_million_rows_is_found():
    truths = torch.tensor([1.0, 0.51]).repeat(1_000_000, 1)  # every other row is further from true
    truths[654_321] = torch.tensor([0.6, 0.4])
    (report,) = given(truths, rules=["forall x: a(x) -> b(x)"]).report()
    assert (report.broken, report.rows, report.worst) == (1, 1_000_000, ({"x": 654_321},))


def test_each_network_runs_once_for_each_distinct_argument():
    calls = []

    def counted(name, module):
        return lambda *batches: calls.append((name, len(batches[0]))) or module(torch.cat(batches, 1))

    theory = Theory(
        Domain("D", torch.randn(5, 2)),
        Classes(["a", "b"], "D", counted("classes", nn.Linear(2, 2))),
        Function("f", "D", counted("f", nn.Linear(2, 2))),
        Predicate("r", ("D", "D"), counted("r", nn.Sequential(nn.Linear(4, 1), nn.Sigmoid()))),
        Relation("edge", ("D", "D"), [(0, 1), (1, 0), (0, 2)]),
        Constraints("""
            forall x: a(x) -> b(f(x))
            forall y: b(y) -> a(f(y)) or a(y)
            forall x, y, z: r(x, y) and r(y, z) and a(z) -> r(x, z)
            forall x, y where edge(x, y): a(x) -> a(f(y)) and r(y, x)
        """),
    )
    theory.penalty()
    assert sorted(calls) == [("classes", 5), ("classes", 5), ("f", 5), ("r", 25)]
    calls.clear()
    theory.query("forall x, y where edge(x, y): a(x) -> a(y)")
    assert calls == [("classes", 3)]


def test_a_sparse_rule_never_visits_all_pairs():
    nodes = 1_000_000
    edges = torch.tensor([[0, 1], [1, 2], [nodes - 1, 0]])
    theory = Theory(
        Domain("N", range(nodes)),
        Predicate("even", "N", lambda n: (n % 2 == 0).float()),
        Relation("edge", ("N", "N"), edges),
        Constraints("""
            forall x, y where edge(x, y): even(x) -> even(y)
            forall x, y: edge(x, y) and even(x) -> even(y)
            forall x, y, z where edge(x, y) and edge(y, z): even(x) -> even(z)
            forall x: exists y: edge(x, y) and even(y)
        """),
    )
    assert theory.costs().tolist() == pytest.approx([1 / 3, 1e-12, 0, 1 - 2e-6], rel=1e-6, abs=0)


def test_a_plan_past_the_limit_is_refused_before_any_call():
    def never(*batches):
        pytest.fail("the work was started")

    theory = Theory(
        Domain("D", torch.zeros(20_000, 1)),
        Predicate("r", ("D", "D"), never),
        Constraint("[cheap] forall x: r(x, x)"),
        Constraint("[transitive, logic=godel] forall x, y, z: r(x, y) and r(y, z) -> r(x, z)"),
    )
    with pytest.raises(LimitError, match=r"rule 'transitive'.* max_work is 1\.0e\+11"):
        theory.penalty()
    assert "Past max_work: transitive" in repr(theory.explain())
    with pytest.raises(LimitError, match="10,000,000,000 cells"):
        Theory(Domain("D", range(100_000)), TruthTable("r", ("D", "D")))


def test_chunks_replay_dropout_and_reach_hidden_tensors(monkeypatch):
    monkeypatch.setattr("tollens.theory.run.calling.CALL_ROWS", 16)
    weight = torch.tensor(0.5, requires_grad=True)
    doubled = 2 * weight

    def dropped(x, y):
        return nn.functional.dropout(torch.ones(len(x))) * doubled / 2

    theory = Theory(Domain("D", torch.zeros(20, 1)), Predicate("r", ("D", "D"), dropped))
    truth = theory.query("forall x, y: r(x, y)")
    (gradient,) = torch.autograd.grad(truth + doubled, weight)
    assert gradient.item() == pytest.approx(truth.item() / 0.5 + 2)


def test_a_long_chain_of_equivalences_does_not_drift_in_log_space():
    names = [f"p{i}" for i in range(90)]
    theory = Theory(
        Domain("D", torch.randn(4, 90, generator=torch.Generator().manual_seed(0))),
        Labels(names, "D", nn.Identity()),
    )
    for connective in ("<->", "xor"):
        chain = f" {connective} ".join(f"{name}(x)" for name in names)
        torch.testing.assert_close(theory.query(chain, logic="log"), theory.query(chain))
