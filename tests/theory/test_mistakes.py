"""A user's mistake names the rule or declaration, the predicate and the cause."""

import pytest
import torch
from torch import nn

from tollens import (
    Classes,
    Constraint,
    Constraints,
    Domain,
    Function,
    Individual,
    InputError,
    Labels,
    Logic,
    PointwiseConstraint,
    Predicate,
    Relation,
    Rows,
    Slice,
    Theory,
    TruthTable,
)

X = torch.randn(4, 2)
NET = nn.Linear(2, 2)


def theory(*more):
    return Theory(
        Domain("Images", X),
        Domain("Words", torch.randn(3, 5)),
        Domain("Digits", range(2)),
        Classes(["zero", "one"], "Images", NET),
        Classes("digit", "Images", NET, index="Digits"),
        Labels(["noun"], "Words", nn.Linear(5, 1)),
        Function("next", "Images", nn.Linear(2, 2)),
        Relation("edge", ("Images", "Images"), [(0, 1)]),
        *more,
    )


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("forall x: zeor(x)", "unknown predicate 'zeor'; did you mean 'zero'"),
        ("forall x: one(nxet(x))", "unknown function 'nxet'; did you mean 'next'"),
        ("forall x in images: one(x)", "unknown domain 'images'; did you mean 'Images'"),
        ("forall x: one(y)", "'y', in 'one', is bound by no quantifier"),
        ("forall x: one(x, x)", r"'one' takes 1 argument \(Images\), not 2"),
        ("forall x: one(x) -> noun(x)", "clash: 'one' takes it from 'Images', and 'noun' from 'Words'"),
        ("forall x in Words: one(x)", "'one' takes 'Images', but 'x' is in 'Words'"),
        ("forall x: noun(next(x))", r"'noun' takes 'Words', but 'next\(...\)' is in 'Images'"),
        ("forall x, y: one(x)", "no predicate tells the domain of 'y'"),
        ("forall x: next(x)", "'next' is a function"),
        ("forall x: one(zero(x))", "'zero' is a predicate"),
        ("forall x where zero(x): one(x)", "'where' needs a crisp condition; put the learned 'zero'"),
        ("forall x: edge(x, next(x))", r"'edge' is known for the rows of 'Images', and 'next\(x\)' is not"),
        ("forall x in edge: one(x)", "binds a tuple of 2 variables"),
        ("forall x, y where x < y: edge(x, y)", "'x' are not single numbers"),
        ("forall x, a: digit(x, a) -> digit(x, a + 1)", "2 is not in 'Digits'"),
        ("forall x, a: digit(x, a) -> digit(x, 1 % a)", "divides by zero"),
        ("forall x: one(x) or one(3)", "a number stands where an element of 'Images' is needed"),
        ("[logic=godle] forall x: one(x)", "unknown logic 'godle'; did you mean 'godel'"),
    ],
)
def test_in_a_rule(rule, cause, tmp_path):
    path = tmp_path / "my.rules"
    path.write_text(f"forall x: zero(x) or one(x)\n\n{rule}\n")
    with pytest.raises(InputError, match=rf"my\.rules, line 3: rule '.*{cause}"):
        theory(Constraints(path)).penalty()


@pytest.mark.parametrize(
    ("declaration", "cause"),
    [
        (
            Predicate("p", "Images", lambda x: x[:, 0] * 0 + 1.5),
            r"gave 1.5, but a truth value is in \[0, 1\]",
        ),
        (Predicate("p", "Images", lambda x: x[:, 0] * torch.nan), "gave NaN"),
        (Predicate("p", "Images", torch.tensor([0, 1, -0.5, 1])), "gave -0.5"),
        (Predicate("p", "Images", lambda x: x.sigmoid()), r"returned shape \(4, 2\), not \(4,\)"),
        (Predicate("p", "Images", lambda x: x[:2, 0]), r"given 4 rows, and returned shape \(2,\)"),
        (Predicate("p", "Images", lambda x: x.mean().sigmoid()), "needs a first axis"),
        (Predicate("p", "Images", lambda x: None), "must be a tensor"),
        (Predicate("p", "Images", Slice(torch.sigmoid, 2)), r"shape \(4, 2\), not \(4, 3\)"),
        (Labels(["o", "p"], "Images", lambda x: x * torch.tensor([1, torch.nan])), "gave NaN"),
        (Classes(["p", "q", "r"], "Images", nn.Identity()), r"shape \(4, 2\), not \(4, 3\)"),
    ],
)
def test_in_what_a_function_returns(declaration, cause):
    with pytest.raises(InputError, match=f"rule 'mine': predicate 'p'.*{cause}"):
        theory(
            declaration, Constraint("forall x: zero(x)"), Constraint("[mine] forall x: one(x) -> p(x)")
        ).penalty()


def test_a_fuzzy_guard_is_refused():
    soft = Predicate("p", "Images", lambda x: x[:, 0].sigmoid())
    with pytest.raises(InputError, match="'where' needs 0 or 1, and 'p' is in between"):
        theory(soft, Constraint("forall x where p(x): one(x)")).penalty()


def test_an_error_inside_a_function_says_where_it_was_called():
    broken = theory(Predicate("p", "Images", nn.Linear(3, 1)), Constraint("[mine] forall x: p(x)"))
    with pytest.raises(RuntimeError, match="in rule 'mine': predicate 'p'"):
        broken.penalty()


@pytest.mark.parametrize(
    ("declaration", "cause"),
    [
        ("forall x: one(x)", r"rule text goes in Constraint\(...\)"),
        (Domain("Images", X), "declared twice"),
        (Labels(["one"], "Images", NET), "'one' is declared twice"),
        (Domain("Tokens", {"ids": X, "mask": X[:2]}), "first axis of one length"),
        (Domain("People", ["ann", "ann"]), "lists 'ann' twice"),
        (Predicate("p", "Imgaes", NET), "unknown domain 'Imgaes'; did you mean 'Images'"),
        (Predicate("p", "Images", [0, 1]), r"must have shape \(4,\)"),
        (
            Relation("r", ("Images", "Words"), [(0, 3)]),
            r"column 1 \(Words\) has row 3, but the rows are 0 to 2",
        ),
        (Relation("r", ("Images", "Images"), torch.zeros(2, 3).long()), "transpose it"),
        (TruthTable("t", "Images", true=[1], false=[1]), "both true and false"),
        (Rows("R", ("Images", "Words"), (X, X[:2])), "differ in length"),
        (Individual("c", "Images", [1.0, 2, 3]), r"has shape \(3,\)"),
        (Classes(["p", "q"], "Images", NET, shares=[0.5, 0.9]), "must sum to 1"),
        (Constraint("forall x: one(x)", weight=-1), "weight must be 0 or more"),
        (PointwiseConstraint(NET, [0, 1, 2, 0], X), "has 2; the classes are 0 to 1"),
        (PointwiseConstraint(NET, [0, 1], X), "y has 2 rows, and X has 4"),
        (PointwiseConstraint(NET, torch.ones(4, 2), X), "row 0 does not sum to 1"),
        (PointwiseConstraint(nn.Linear(2, 1), X[:, 0], X), "say what to minimise with loss="),
    ],
)
def test_in_a_declaration(declaration, cause):
    with pytest.raises(InputError, match=cause):
        theory(declaration)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        (
            {"Images": X},
            r"Relation 'edge' refers to its rows; choose a batch with rows=\{'Images': indices\}",
        ),
        ({"words": X}, "did you mean 'Words'"),
        ({"rows": {"Images": [4]}}, "has row 4, but the rows are 0 to 3"),
        ({"rows": {"Images": [0.5]}}, "list of row numbers"),
        ({"rows": {"Image": [0]}}, "did you mean 'Images'"),
        ({"constraints": torch.ones(3)}, "one weight for each of the 1 rules"),
    ],
)
def test_in_a_call(keywords, cause):
    with pytest.raises(InputError, match=cause):
        theory(Constraint("forall x: one(x)"))(**keywords)


def test_in_a_logic():
    with pytest.raises(InputError, match="unknown aggregator 'max'"):
        Logic(forall="max")


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("ann = rome", "clash: 'People' and 'Cities'"),
        ("rich(x) and x = rome", "clash: 'People' and 'Cities'"),
        ("rich(anne)", "did you mean 'ann'"),
    ],
)
def test_among_named_elements(formula, cause):
    named = theory(
        Domain("People", ["ann", "bob"]), Domain("Cities", ["rome"]), Relation("rich", "People", ["ann"])
    )
    with pytest.raises(InputError, match=cause):
        named.query(formula)
