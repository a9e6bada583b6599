"""RuleLayer against enumeration of every assignment."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tollens.boolean import Cnf
from tollens.core.errors import InputError, LimitError
from tollens.exact import ContradictionError, NoValidOutputError, RuleLayer
from tollens.exact.kernels import BEST, MARGINALS, SLOPES, TOTAL
from tollens.syntax import tree

LABELS = list("abcde")
INPUTS = ["u", "v"]
NAN = float("nan")


def formulas(names):
    def extend(parts):
        several = st.lists(parts, min_size=2, max_size=4).map(tuple)
        kinds = st.sampled_from(["exactly", "atleast", "atmost"])
        return st.one_of(
            st.builds(tree.Not, st.tuples(parts)),
            *(st.builds(kind, several) for kind in (tree.And, tree.Or, tree.Xor)),
            *(st.builds(kind, st.tuples(parts, parts)) for kind in (tree.Implies, tree.Iff)),
            st.builds(tree.Count, kinds, st.integers(0, 3), several),
        )

    return st.lists(st.recursive(st.sampled_from(names).map(tree.Atom), extend, max_leaves=7), max_size=3)


def kleene(formula, values):
    """0, 0.5 or 1."""
    if isinstance(formula, tree.Atom):
        return values[formula.predicate]
    parts = [kleene(part, values) for part in formula.parts]
    match formula:
        case tree.Not():
            return 1 - parts[0]
        case tree.And():
            return min(parts)
        case tree.Or():
            return max(parts)
        case tree.Implies():
            return max(1 - parts[0], parts[1])
        case tree.Xor() | tree.Iff():
            return 0.5 if 0.5 in parts else (sum(parts) + isinstance(formula, tree.Iff)) % 2
    test = {"exactly": int.__eq__, "atleast": int.__ge__, "atmost": int.__le__}[formula.kind]
    answers = {test(count, formula.k) for count in range(parts.count(1), len(parts) - parts.count(0) + 1)}
    return 0.5 if len(answers) == 2 else int(answers.pop())


def models_of(rules, inputs, grouped):
    rows = [
        row
        for row in itertools.product((0, 1), repeat=5)
        if all(kleene(rule, dict(zip(LABELS, row, strict=True)) | inputs) > 0 for rule in rules)
        and (not grouped or sum(row[2:]) == 1)
    ]
    return torch.tensor(rows, dtype=torch.float64).reshape(-1, 5)


def log_weights(logits, models, grouped):
    true, false = torch.nn.functional.logsigmoid(logits), torch.nn.functional.logsigmoid(-logits)
    if grouped:
        true = torch.cat((true[:, :2], logits[:, 2:].log_softmax(1)), 1)
        false = false * torch.tensor([1, 1, 0, 0, 0])
    return true @ models.T + false @ (1 - models).T


def random_logits(rows, labels, scale=2.0):
    generator = torch.Generator().manual_seed(0)
    return scale * torch.randn(rows, labels, dtype=torch.float64, generator=generator)


@settings(max_examples=150)
@given(
    formulas(LABELS + INPUTS),
    st.tuples(*[st.sampled_from([0, 0.5, 1])] * 2),
    st.booleans(),
    st.sampled_from([1.0, 100.0]),
)
def test_every_method_agrees_with_enumeration(rules, values, grouped, scale):
    inputs = dict(zip(INPUTS, values, strict=True))
    groups = {"g": LABELS[2:]} if grouped else None
    try:
        layer = RuleLayer(rules, LABELS, groups=groups)
    except ContradictionError:
        cases = itertools.product((0, 1), repeat=2)
        assert not any(len(models_of(rules, {"u": u, "v": v}, grouped)) for u, v in cases)
        return
    searching = RuleLayer(rules, LABELS, groups=groups, max_items=0)
    logits, models = random_logits(35, 5, scale).requires_grad_(), models_of(rules, inputs, grouped)
    known = {name: torch.full((35,), NAN if value == 0.5 else value) for name, value in inputs.items()}
    if not len(models):
        for method in (layer.loss, layer.marginals, layer.predict, searching.predict):
            with pytest.raises(NoValidOutputError, match="row 0"):
                method(logits, given=known)
        return
    weights = log_weights(logits, models, grouped)
    loss, expected = layer.loss(logits, given=known), -weights.logsumexp(1)
    torch.testing.assert_close(loss, expected, atol=1e-11, rtol=1e-11)
    assert (loss >= 0).all()
    slopes = [torch.autograd.grad(value.sum(), logits)[0] for value in (loss, expected)]
    torch.testing.assert_close(*slopes, atol=1e-10, rtol=1e-10)
    for scores in (logits, logits.detach()):
        torch.testing.assert_close(layer.marginals(scores, given=known), weights.softmax(1) @ models)
    for each in (layer, searching):
        assert torch.equal(each.predict(logits, given=known), models[weights.argmax(1)])
    assert layer.check(layer.sample(logits, given=known, seed=0), given=known).valid.all()

    y = models[:1].repeat(35, 1)
    y[:, 1::2] = NAN
    agree = (models[:, ::2] == models[0, ::2]).all(1)
    torch.testing.assert_close(layer.nll(logits, y, given=known), -expected - weights[:, agree].logsumexp(1))


@given(formulas(LABELS))
def test_check_follows_kleene(rules):
    try:
        layer = RuleLayer(rules, LABELS)
    except ContradictionError:
        return
    rows = np.random.default_rng(0).choice([0, 0.5, 1], (40, 5))
    expected = [[2 * kleene(rule, dict(zip(LABELS, row, strict=True))) - 1 for rule in rules] for row in rows]
    assert layer.check(np.where(rows == 0.5, NAN, rows)).truths.tolist() == expected


@pytest.mark.parametrize("mode", [TOTAL, SLOPES, MARGINALS, BEST])
def test_torch_path_equals_the_kernels(mode):
    layer = RuleLayer("u and a -> b or c\natmost 2 (a, b, e, f)", list("abcdefh"), groups={"g": ["c", "d"]})
    scores, known = layer._prepared(random_logits(70, 7, 30), {"u": torch.arange(70) % 2})
    torch.testing.assert_close(
        layer._engine.sweep_in_torch(scores, known, mode), layer._engine.sweep(scores, known, mode)
    )


def test_known_values():
    assert RuleLayer("a or b").loss(torch.zeros(1, 2)).item() == pytest.approx(0.28768, abs=1e-5)
    assert RuleLayer("exactly 2 (a, b, c)").loss(torch.zeros(3)).neg().exp().item() == pytest.approx(0.375)
    classes, logits = {"g": ["a", "b"]}, torch.tensor([[0.3, 0.7]]).log()
    assert RuleLayer("a or b", groups=classes).loss(logits).item() == pytest.approx(0, abs=1e-12)
    with pytest.raises(ContradictionError):
        RuleLayer("a and b", groups=classes)


def test_tiny_probabilities_are_kept():
    logits = torch.logit(torch.full((1, 2), 1e-8, dtype=torch.float64)).float()
    assert RuleLayer("a and b").loss(logits).item() == pytest.approx(-2 * math.log(1e-8))
    assert RuleLayer("not a and not b").loss(logits).item() == pytest.approx(2e-8, rel=1e-5)
    assert RuleLayer("not (a and b)").loss(logits).item() == pytest.approx(1e-16, rel=1e-4, abs=0)
    assert RuleLayer("a -> b").marginals(logits)[0].tolist() == pytest.approx([1e-16, 1e-8], rel=1e-4, abs=0)


@pytest.mark.parametrize("size", [100.0, 1e9, math.inf])
def test_extreme_logits(size):
    logits = torch.tensor([[size, -size], [size, size], [-size, 0]], requires_grad=True)
    loss = RuleLayer("a -> b").loss(logits)
    loss.sum().backward()
    assert loss.tolist() == pytest.approx([min(size, 1e20) - math.log(2), 0, 0])
    assert logits.grad.flatten().tolist() == pytest.approx([0.5, -0.5, 0, 0, 0, 0])


def test_gradcheck():
    layer = RuleLayer("a -> b or c\nu -> a xor d", list("abcd"), groups={"g": ["c", "d"]})
    logits, known = random_logits(2, 4).requires_grad_(), {"u": [1, 0]}
    y = torch.tensor([[1, NAN, 1, 0], [NAN, 0, NAN, NAN]])
    for method in (layer.loss, layer.marginals, lambda z, given: layer.nll(z, y, given)):
        assert torch.autograd.gradcheck(lambda z, method=method: method(z, known), logits)
        assert torch.autograd.gradgradcheck(lambda z, method=method: method(z, known), logits)


def test_samples_follow_the_conditional_distribution():
    layer, logits = RuleLayer("a -> b\nb xor c"), random_logits(2, 3, 1)
    drawn = layer.sample(logits, 20_000, seed=1)
    torch.testing.assert_close(drawn.mean(0), layer.marginals(logits), atol=0.015, rtol=0)
    assert torch.equal(drawn, layer.sample(logits, 20_000, seed=1))


@given(st.sets(st.tuples(*[st.integers(0, 1)] * 5), min_size=1))
def test_allowed_assignments_and_clauses_agree(allowed):
    every = list(itertools.product((0, 1), repeat=5))
    clauses = [[-v if bit else v for v, bit in enumerate(row, 1)] for row in every if row not in allowed]
    logits, models = random_logits(3, 5), torch.tensor(list(allowed), dtype=torch.float64)
    for layer in (RuleLayer(list(allowed) * 2), RuleLayer(Cnf(clauses, 5), LABELS)):
        torch.testing.assert_close(layer.loss(logits), -log_weights(logits, models, False).logsumexp(1))
        assert layer.check(every).valid.tolist() == [row in allowed for row in every]


def test_a_given_label_is_conditioned_on():
    layer, logits = RuleLayer("a -> b"), torch.zeros(3, 2)
    assert layer.loss(logits, {"a": [1, 0, NAN]}).neg().exp().tolist() == pytest.approx([0.5, 1, 0.75])
    assert layer.predict(logits - 1, {"a": [1, 0, NAN]}).tolist() == [[1, 1], [0, 0], [0, 0]]


def test_comparisons_of_inputs_and_classes():
    rules = 'legs > 4 or region in ("North", "East") -> kind != "fish"\nreport is missing -> kind = wanted'
    layer = RuleLayer(rules, ["fish", "bird", "bug"], groups={"kind": ["fish", "bird", "bug"]})
    known = {
        "legs": torch.tensor([6, 0, NAN, NAN, 0]),
        "region": ["South", " north", "South", "East", None],
        "report": ["x", "x", "x", "x", None],
        "wanted": ["fish", "fish", "fish", "fish", "Bug"],
    }
    best = layer.predict(torch.tensor([[3.0, 2, 1]]).repeat(5, 1), known)
    assert best.argmax(1).tolist() == [1, 1, 0, 1, 2]
    assert layer.check(best, known).undecided[:, 0].tolist() == [False, False, True, False, False]


def test_data_frames_are_read_by_name():
    layer = RuleLayer('day > "2024-01-01" and rate <= 0.1 -> a\na -> b', ["a", "b"])
    days = np.array(["2023-06-01", "2024-06-01"], "datetime64[ns]")
    frame = pd.DataFrame({"b": [1, 0], "a": [0, 1], "day": days, "rate": np.float32(0.1)})
    assert list(layer.check(frame, frame)) == [(1, "a -> b")]
    for known in (frame, {"day": days, "rate": 0.1}):
        assert layer.predict(-torch.ones(2, 2), known).tolist() == [[0, 0], [1, 1]]


def test_a_contradiction_shows_a_minimal_clash():
    with pytest.raises(ContradictionError, match="line 4: b -> c") as caught:
        RuleLayer("a\nd or e\na -> b\nb -> c\n[never] not c\n[soft] not a\nc -> d")
    assert caught.value.clash == ["a", "a -> b", "b -> c", "never"]


def test_rows_with_no_valid_output_are_named():
    layer = RuleLayer("x > 1 -> a\nx > 2 -> not a\nb -> a", ["a", "b"])
    with pytest.raises(NoValidOutputError, match=r"row 1 .*\n +x > 1 -> a\n +x > 2 -> not a$") as caught:
        layer.predict(torch.zeros(4, 2), {"x": [0, 3, 2, 4]})
    assert caught.value.rows == [1, 3]
    with pytest.raises(NoValidOutputError, match=r"labels of row 0 .*\n +b -> a$"):
        layer.nll(torch.zeros(1, 2), [[0, 1]], {"x": [0]})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: RuleLayer("a or b").loss(torch.tensor([[0, 0], [0, NAN]])), "row 1 hold NaN"),
        (lambda: RuleLayer("a or b").loss(torch.zeros(2, 3)), r"\(batch, 2\)"),
        (lambda: RuleLayer("a or b").check([[0.5, 1]]), "0.5 for 'a'"),
        (lambda: RuleLayer("catt -> b", ["cat", "b"]).loss(torch.zeros(2)), "did you mean 'cat'"),
        (lambda: RuleLayer("catt -> b", ["cat", "b"], inputs=[]), "did you mean 'cat'"),
        (lambda: RuleLayer("u -> b", ["b"]).loss(torch.zeros(2, 1), {"u": [1]}), "1 values for 2 rows"),
        (lambda: RuleLayer("cat -> b").loss(torch.zeros(1, 2), {"catt": [1]}), "did you mean 'cat'"),
        (lambda: RuleLayer("forall x: a(x)"), "bare names"),
        (lambda: RuleLayer('g = "fsh"', groups={"g": ["fish", "bird"]}), "did you mean 'fish'"),
        (lambda: RuleLayer([[1, 1]], ["a", "b"], groups={"g": ["a", "b"]}), "2 true labels"),
        (lambda: RuleLayer(Cnf([[1, 2]]), ["a"]), "2 variables"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_without_a_circuit_probabilities_raise():
    layer = RuleLayer("a -> b\nb -> c", max_items=0)
    with pytest.raises(LimitError, match="too tangled"):
        layer.loss(torch.zeros(3))
    assert layer.feasible([[1, NAN, 0], [1, NAN, NAN]]).tolist() == [False, True]


def test_maxsat_agrees_with_the_circuit_where_the_relaxation_is_not_whole():
    rng = np.random.default_rng(0)
    clauses = [((rng.permutation(14)[:3] + 1) * rng.choice([-1, 1], 3)).tolist() for _ in range(45)]
    compiled, searching = RuleLayer(Cnf(clauses, 14)), RuleLayer(Cnf(clauses, 14), max_items=0)
    assert not searching.compiled
    assert torch.equal(searching.predict(logits := random_logits(20, 14)), compiled.predict(logits))


def test_autocast_and_other_shapes():
    layer, network = RuleLayer("a -> b"), torch.nn.Linear(3, 2)
    with torch.autocast("cpu", torch.bfloat16):
        logits = network(torch.ones(4, 5, 3))
        loss, marginals = layer.loss(logits), layer(logits)
    (loss.sum() + marginals.sum()).backward()
    torch.testing.assert_close(loss, layer.loss(logits.float().flatten(0, 1)).view(4, 5))
    assert network.weight.grad.isfinite().all()
    assert layer.loss(torch.zeros(0, 2)).shape == (0,)


@pytest.mark.parametrize("old", ["1", "01", "1.00", 1.0])
def test_a_class_compares_with_an_input_as_two_columns_do(old):
    layer = RuleLayer("level != old", ["1", "2"], groups={"level": ["1", "2"]})
    assert layer.predict(torch.tensor([[5.0, 0.0]]), given={"old": [old]}).tolist() == [[0, 1]]
