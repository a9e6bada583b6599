"""The log logic's quick form and its hand-written gradients, against exact arithmetic."""

import itertools

import mpmath
import pytest
import torch
from torch import nn

from tollens import Classes, Constraint, Domain, Labels, Logic, PMean, Predicate, Theory
from tollens.theory.logic import logarithms

RULES = {
    "a(x) and b(x) -> c(x)": lambda a, b, c: 1 - a * b * (1 - c),
    "a(x) -> b(x) and c(x)": lambda a, b, c: 1 - a * (1 - b * c),
    "not a(x) or not b(x) or c(x) or c(x)": lambda a, b, c: 1 - a * b * (1 - c) ** 2,
    "a(x) <-> b(x)": lambda a, b, c: (1 - a * (1 - b)) * (1 - b * (1 - a)),
    "a(x) or b(x) -> not c(x)": lambda a, b, c: 1 - (1 - (1 - a) * (1 - b)) * c,
}


@pytest.mark.parametrize("kind", [Labels, Classes])
@pytest.mark.parametrize("rule", RULES)
def test_single_precision_is_exact_at_extreme_logits(kind, rule):
    def cost(*logits):
        weights = list(map(mpmath.exp, logits))
        return -mpmath.log(RULES[rule](*(w / (1 + w if kind is Labels else sum(weights)) for w in weights)))

    theory = Theory(
        Domain("D"), kind(list("abc"), "D", nn.Identity()), Constraint(f"forall x: {rule}"), logic="log"
    )
    for row in itertools.product([-120.0, -19.0, 0.5, 66.0, 95.0], repeat=3):
        logits = torch.tensor([row], requires_grad=True)
        (found := theory.penalty(D=logits)).backward()
        with mpmath.workdps(250):
            value, step = cost(*row), mpmath.mpf(10) ** -20
            slopes = [
                (cost(*(x + step * (i == j) for j, x in enumerate(row))) - value) / step for i in range(3)
            ]
        assert found.item() == pytest.approx(float(value), rel=1e-5, abs=1e-6), row
        assert logits.grad[0].tolist() == pytest.approx(list(map(float, slopes)), abs=1e-4), row


@pytest.mark.parametrize("function", [logarithms.of_classes, lambda x: logarithms.complement(-x.abs())])
def test_first_and_second_derivatives(function):
    values = 2 * torch.randn(4, 9, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    assert torch.autograd.gradcheck(function, values.requires_grad_())
    assert torch.autograd.gradgradcheck(function, values)


@pytest.mark.parametrize("kind", [Labels, Classes])
@pytest.mark.parametrize("rule", RULES)
def test_torch_func_gives_the_same_gradients(kind, rule):
    theory = Theory(
        Domain("D"), kind(list("abc"), "D", nn.Identity()), Constraint(f"forall x: {rule}"), logic="log"
    )
    for values in ([-19.0, 0.5, 2.0], [-120.0, 0.5, 95.0]):
        logits = torch.tensor(list(itertools.product(values, repeat=3)), requires_grad=True)
        (cost := theory.penalty(D=logits)).backward()
        found = torch.func.grad_and_value(lambda rows: theory.penalty(D=rows))(logits.detach())
        torch.testing.assert_close(found, (logits.grad, cost.detach()))


def test_a_network_runs_once_when_the_quick_form_underflows():
    calls = []
    labels = Labels(["a", "b"], "D", lambda x: calls.append(x) or x)
    theory = Theory(Domain("D"), labels, Constraint("forall x: a(x) -> b(x)"), logic="log")
    assert theory.penalty(D=torch.tensor([[300.0, -200.0]])).item() == 200
    assert len(calls) == 1


@pytest.mark.parametrize("truth", [0.0, 1e-12, 1.0])
def test_a_contracted_p_mean_survives_tiny_truths(truth):
    truths = nn.Parameter(torch.full((40, 40), truth))
    rule = Constraint("forall x, y, z: not (r(x, y) and r(y, z))")
    theory = Theory(
        Domain("E", range(40)), Predicate("r", ("E", "E"), truths), rule, logic=Logic(forall=PMean(6))
    )
    assert "contract" in repr(theory.explain())
    (penalty := theory.penalty()).backward()
    assert penalty.item() == pytest.approx(truth**2, rel=1e-5, abs=0)
    assert truths.grad.sum().item() == pytest.approx(2 * truth, rel=1e-4, abs=0)
