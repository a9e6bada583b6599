"""Each kind of declaration means what the manual says."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from torch import nn
from torch.nn import functional

from tollens import (
    Classes,
    Constraint,
    Constraints,
    Cosine,
    Domain,
    Exponential,
    Function,
    Gaussian,
    Individual,
    InverseDistance,
    Labels,
    Overlap,
    PointwiseConstraint,
    Predicate,
    Relation,
    Slice,
    Theory,
    TruthTable,
)

torch.manual_seed(0)
X = torch.randn(6, 3)
NAN = torch.nan


def test_elements_may_be_dicts_of_tensors():
    tokens = {"ids": torch.tensor([[1, 2], [3, 0], [2, 2]]), "mask": torch.tensor([[1, 1], [1, 0], [1, 1]])}
    theory = Theory(
        Domain("Texts", tokens),
        Function("flipped", "Texts", lambda text: {key: value.flip(1) for key, value in text.items()}),
        Predicate("padded", "Texts", lambda text: text["mask"][:, 0] == 0),
        Predicate("same", ("Texts", "Texts"), lambda a, b: (a["ids"] == b["ids"]).all(1)),
    )
    assert theory.query("padded(flipped(x))", rows={"Texts": [1, 2]}).tolist() == [1, 0]
    assert theory.query("same(x, flipped(y))").tolist() == [[0, 0, 0], [0, 0, 0], [0, 0, 1]]


def test_named_elements_and_open_and_closed_worlds():
    theory = Theory(
        Domain("People", ["ann", "bob", "cy"]),
        Domain("Adults", within="People", rows=["cy", "ann"]),
        Relation("parent", ("People", "People"), [("ann", "bob"), ("ann", "bob")]),
        TruthTable("smokes", "People", true=["ann"], false=["bob"], initial=0.25),
        TruthTable("drinks", "People", true=["bob"], world="closed"),
        Constraint("forall x, y where parent(x, y): smokes(x) -> smokes(y)"),
    )
    assert theory.query("smokes(x)").tolist() == [1, 0, 0.25]
    assert theory.query("drinks(x)").tolist() == [0, 1, 0]
    assert theory.query('parent(ann, x) or x = "cy"').tolist() == [0, 1, 1]
    assert theory.query("forall x in Adults: smokes(x)").item() == 0.625
    assert (theory.report()[0].rows, theory.report()[0].worst) == (1, ({"x": "ann", "y": "bob"},))
    theory.query("forall x: smokes(x)").backward()
    assert [(parameter.grad != 0).tolist() for parameter in theory.parameters()] == [[False, False, True]]


def test_a_subdomain_with_data_of_its_own():
    theory = Theory(
        Domain("D", X),
        Domain("Test", X[:2] + 1, within="D"),
        Predicate("p", "D", lambda x: x[:, 0].sigmoid()),
    )
    torch.testing.assert_close(theory.query("forall x: p(x) [x in Test]"), (X[:2, 0] + 1).sigmoid().mean())


def test_integer_domains_need_not_start_at_zero():
    theory = Theory(
        Domain("D", X),
        Domain("Sides", range(2, 8, 2)),
        Classes("sides", "D", nn.Identity(), index="Sides"),
        Predicate("small", "Sides", lambda n: n < 5),
    )
    torch.testing.assert_close(theory.query("sides(x, 4)"), X.softmax(1)[:, 1])
    torch.testing.assert_close(
        theory.query("exists n in Sides where n > 2 and small(n + 0): sides(x, n + 2)"), X.softmax(1)[:, 2]
    )


def test_bare_names_speak_of_every_element():
    declared = [Domain("D", X), Labels(["a", "b", "c"], "D", nn.Identity())]
    bare, spelled = (
        Theory(declared, Constraint(text)) for text in ("a or b -> c", "forall x: a(x) or b(x) -> c(x)")
    )
    assert bare.penalty() == spelled.penalty()


def test_scikit_learn_models_and_numpy_functions_are_predicates():
    data = X.double().numpy()
    binary, three = LogisticRegression().fit(data, [0, 1] * 3), LogisticRegression().fit(data, [0, 1, 2] * 2)
    hard = LinearSVC().fit(data, [0, 1] * 3)
    theory = Theory(
        Domain("D", data),
        Predicate("odd", "D", binary),
        Predicate("surely_odd", "D", hard),
        Predicate("second", "D", Slice(three, 1)),
        Classes(["a", "b", "c"], "D", three),
        Predicate("positive", "D", lambda x: np.asarray(x)[:, 0] > 0),
    )
    expected = {
        "odd": binary.predict_proba(data)[:, 1],
        "surely_odd": hard.predict(data),
        "second": three.predict_proba(data)[:, 1],
        "c": three.predict_proba(data)[:, 2],
        "positive": data[:, 0] > 0,
    }
    for name, truths in expected.items():
        np.testing.assert_allclose(theory.query(f"{name}(x)"), truths, atol=1e-6)


def test_a_fixed_function_runs_once_whatever_the_batches():
    calls = []
    theory = Theory(
        Domain("D", X),
        Predicate("p", "D", lambda x: calls.append(len(x)) or x[:, 0].sigmoid(), fixed=True),
        Constraint("forall x: p(x)"),
    )
    for rows in ([0, 1], [2, 5]):
        torch.testing.assert_close(theory.penalty(rows={"D": rows}), 1 - X[rows, 0].sigmoid().mean())
    assert calls == [6]


@pytest.mark.parametrize(
    "similarity", [Gaussian(0.5), Exponential(), InverseDistance(2), Cosine(), Overlap()]
)
def test_similarities_are_1_for_equal_elements_and_agree_pair_by_pair(similarity):
    images = torch.rand(30, 2, 2, requires_grad=True)
    theory = Theory(Domain("D", images), Predicate("eq", ("D", "D"), similarity))
    table, diagonal = theory.query("eq(x, y)"), theory.query("eq(x, x)")
    torch.testing.assert_close(
        table, torch.stack([similarity(image.expand_as(images), images) for image in images])
    )
    torch.testing.assert_close(diagonal, torch.ones(30))
    (table.sum() + diagonal.sum()).backward()
    assert images.grad.isfinite().all()


def test_a_learned_individual_is_a_parameter_and_a_fixed_one_is_not():
    theory = Theory(
        Domain("D", X),
        Individual("free", "D", [0, 0, 0], learn=True),
        Individual("goal", "D", [1, 2, 3]),
        Predicate("eq", ("D", "D"), Gaussian(2)),
    )
    theory.query("eq(free, goal)").backward()
    assert list(theory.parameters()) == [theory.individual("free")]
    assert (theory.individual("free").grad > 0).all()


SOME = torch.tensor([[1, 0, -1], [NAN, NAN, NAN], [0, NAN, 1], [1, 1, 1], [0, 0, 0], [-1, -1, -1]])
THERE = SOME >= 0
CLASSES = torch.tensor([0, -1, 2, 1, -1, 0])
ONE_HOT = torch.eye(3)[CLASSES].masked_fill(CLASSES[:, None] < 0, -1)
ENTROPY = functional.cross_entropy(X, CLASSES, ignore_index=-1)
BINARY = functional.binary_cross_entropy_with_logits(X[THERE], SOME[THERE])
REAL = torch.tensor([-1, 2, NAN, 0, 1, 3])


@pytest.mark.parametrize("inputs", [X, X.clone(), "D"], ids=["shared", "own", "named"])
@pytest.mark.parametrize(
    ("function", "declare", "y", "loss", "expected"),
    [
        (torch.clone, lambda f: Classes(list("abc"), "D", f), CLASSES, None, ENTROPY),
        (torch.clone, lambda f: Classes(list("abc"), "D", f), [0, NAN, 2, 1, NAN, 0], None, ENTROPY),
        (torch.clone, lambda f: Classes(list("abc"), "D", f), ONE_HOT, None, ENTROPY),
        (torch.clone, lambda f: Classes(list("abc"), "D", f), [-1] * 6, None, torch.tensor(0.0)),
        (torch.clone, lambda f: Labels(list("abc"), "D", f), SOME, None, BINARY),
        (torch.sigmoid, lambda f: Predicate("a", "D", Slice(f, 0)), SOME, None, BINARY),
        (torch.clone, lambda f: [], CLASSES, functional.cross_entropy, ENTROPY),
        (
            lambda x: x[:, :1],
            lambda f: Function("f", "D", f),
            REAL,
            nn.L1Loss(),
            (X[:, 0] - REAL).abs().nanmean(),
        ),
    ],
)
def test_the_loss_follows_from_the_declaration(function, declare, y, loss, expected, inputs):
    theory = Theory(
        Domain("D", X), declare(function), PointwiseConstraint(function, y, inputs, loss=loss, name="s")
    )
    torch.testing.assert_close(theory(), expected)
    torch.testing.assert_close(theory(rows={"s": range(6)}), expected)
    torch.testing.assert_close(theory(s=(X, y)), expected)


def test_the_objective_adds_its_weighted_terms_and_calls_the_network_once():
    network, calls = nn.Linear(3, 3), []
    network.register_forward_hook(lambda module, inputs, outputs: calls.append(len(outputs)))
    theory = Theory(
        Domain("D", X),
        Classes(list("abc"), "D", network),
        PointwiseConstraint(network, CLASSES, X),
        Constraints("[weight=3] forall x: a(x)\n[soft] forall x: not b(x)"),
    )
    whole, alone = theory(constraints=2, regularisation=0.1), theory(constraints=0)
    assert calls == [6, 4]
    logits = network(X)
    costs = torch.stack([1 - logits.softmax(1)[:, 0].mean(), logits.softmax(1)[:, 1].mean()])
    squares = network.weight.square().sum() + network.bias.square().sum()
    torch.testing.assert_close(alone, functional.cross_entropy(logits, CLASSES, ignore_index=-1))
    torch.testing.assert_close(whole, alone + 0.1 * squares + 2 * (3 * costs[0] + costs[1]))
    torch.testing.assert_close(theory(constraints=torch.tensor([0, 5.0])), alone + 5 * costs[1])
    # A batch of the domain carries its labels with it; other data leaves the labels with their own inputs.
    batch = theory(constraints=0, rows={"D": [1, 2]})
    torch.testing.assert_close(batch, functional.cross_entropy(logits[2], CLASSES[2]))
    torch.testing.assert_close(theory(constraints=0, D=X[:2] * 5), alone)


def test_batches_of_a_relation_average_to_the_whole():
    edges = [(0, 1), (1, 2), (2, 0), (3, 4)]
    theory = Theory(
        Domain("D", X),
        Labels(list("abc"), "D", nn.Identity()),
        Relation("edge", ("D", "D"), edges),
        Constraints("""
            forall x, y where edge(x, y): a(x) -> a(y)
            forall x, y: edge(x, y) and b(x) -> b(y)
            forall (x, y) in edge: c(x) -> exists z where edge(y, z): c(z)
        """),
    )
    halves = [theory.costs(rows={"edge": rows, "D": [5]}) for rows in ([0, 3], [2, 1])]
    torch.testing.assert_close(sum(halves) / 2, theory.costs())


def test_scikit_learn_classes_are_read_by_name():
    data = X.numpy()
    pets, never = (
        LogisticRegression().fit(data, ["cat", "dog"] * 3),
        DecisionTreeClassifier().fit(data, [0] * 6),
    )
    theory = Theory(Domain("D", X), Classes(["dog", "cat"], "D", pets), Predicate("odd", "D", never))
    np.testing.assert_allclose(theory.query("cat(x)"), pets.predict_proba(data)[:, 0], atol=1e-6)
    assert theory.query("exists x: odd(x)") == 0


def test_a_given_column_may_have_gaps_where_a_guard_is_false():
    theory = Theory(
        Domain("D", range(3)), Predicate("cat", "D", [1, 0, NAN]), Predicate("seen", "D", [1, 1, 0])
    )
    assert theory.query("forall x where seen(x): cat(x)") == 0.5


def test_a_loss_of_ones_own_never_sees_an_unlabelled_cell():
    def loss(outputs, y):
        return functional.binary_cross_entropy_with_logits(outputs, y.float())

    y = SOME.nan_to_num(-1).long()
    theory = Theory(
        Domain("D", X),
        Labels(list("abc"), "D", torch.clone),
        PointwiseConstraint(torch.clone, y, X, loss=loss),
    )
    torch.testing.assert_close(theory(), BINARY)


def test_new_labels_go_with_the_new_batch_of_their_domain():
    supervision = PointwiseConstraint(torch.clone, [0] * 6, X * 2, name="y")
    theory = Theory(Domain("D"), Classes(list("abc"), "D", torch.clone), supervision)
    torch.testing.assert_close(theory(D=X, y=CLASSES), ENTROPY)
