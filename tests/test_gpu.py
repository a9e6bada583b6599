"""A GPU gives what the CPU gives, which the other tests hold against their oracles."""

import copy

import pytest
import torch
from torch import nn

import tollens as tl
from tests.theory.test_oracle import LOGICS, gradient, make_everything_large
from tests.theory.world import World, Writer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def assert_same(on_gpu, on_cpu, **tolerances):
    assert all(tensor.is_cuda for tensor in on_gpu)
    torch.testing.assert_close(on_gpu, on_cpu, check_device=False, **tolerances)


@pytest.mark.parametrize("seed", range(180))
def test_random_rules(seed, monkeypatch):
    if seed // 9 % 2:
        make_everything_large(monkeypatch)
    rows = {"Things": [3, 0, 1], "Sums": [2, 0]} if seed // 18 % 2 else None
    theory = World(seed).theory(Writer(seed).rules(), [*LOGICS, "exact"][seed % 9])

    def values():
        slopes = gradient(theory.penalty(rows=rows), list(theory.parameters()))
        return theory.costs(rows=rows).detach(), slopes, theory.query("likes(x, y) -> a(move(y))").detach()

    def counts():
        return [(rule.rows, rule.broken) for rule in theory.report(rows=rows)], repr(theory.explain())

    expected, counted = values(), counts()
    theory.cuda()
    assert_same(values(), expected)
    assert counts() == counted


def linked_points(device):
    torch.manual_seed(0)
    X, net = torch.randn(300, 2), nn.Sequential(nn.Linear(2, 16), nn.ReLU(), nn.Linear(16, 2))
    y = torch.where(torch.arange(300) < 40, X[:, 0] > 0, -1)
    pairs = torch.cdist(X, X).topk(2, largest=False).indices
    X, net = X.to(device), net.to(device)
    return X, y, [
        tl.Domain("Points", X),
        tl.Classes(["left", "right"], "Points", net, known=y, shares=[0.5, 0.5]),
        tl.Relation("near", ("Points", "Points"), pairs),
        tl.TruthTable("marked", "Points", true=[0], false=[1]),
        tl.Individual("centre", "Points", [0.0, 0.0], learn=True),
        tl.Predicate("close", ("Points", "Points"), tl.Gaussian(2)),
        tl.PointwiseConstraint(net, y, X, name="labels"),
        tl.Constraint("forall x, y where near(x, y): left(x) -> left(y)"),
        tl.Constraint("forall x: marked(x) -> close(x, centre)"),
    ]  # fmt: skip


@pytest.mark.parametrize("moved", [False, True])
@pytest.mark.parametrize("batch_size", [None, 64])
def test_training_and_inference(moved, batch_size):
    def run(device):
        X, y, declarations = linked_points("cpu" if moved else device)
        theory = tl.Theory(declarations).to(device)
        stages = [
            tl.Stage(3, constraints=0),
            tl.Stage(3, constraints=tl.Adaptive(1)),
            tl.Stage(3, logic="log"),
        ]
        tl.train(theory, stages, batch_size=batch_size, validation=(X.to(device), y))
        return [*(p.detach() for p in theory.parameters()), tl.infer(theory, "Points", steps=5)["left"]]

    assert_same(run("cuda"), run("cpu"), atol=2e-3, rtol=0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("logic", ["product", "log", "exact"])
def test_autocast(dtype, logic):
    theory = tl.Theory(linked_points("cuda")[-1], logic=logic)
    with torch.autocast("cuda", dtype):
        objective = theory(balance=1)
    objective.backward()
    torch.testing.assert_close(objective, theory(balance=1), atol=0.02, rtol=0)
    assert all(parameter.grad.isfinite().all() for parameter in theory.parameters())


def test_training_leaves_the_gpus_generator_alone():
    theory = tl.Theory(linked_points("cpu")[-1])
    before = torch.cuda.manual_seed(5) or torch.cuda.get_rng_state()
    for own in (theory, copy.deepcopy(theory).cuda()):
        tl.train(own, tl.Stage(1), seed=1)
        assert torch.equal(torch.cuda.get_rng_state(), before)


@pytest.mark.parametrize("rows", [0, 1, 50, 40_000])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_layer(rows, dtype):
    rules = 'legs > 4 -> kind = "insect"\nkind = "fish" -> swims\natmost 1 (swims, flies, digs)'
    labels, groups = (
        ["fish", "bird", "insect", "swims", "flies", "digs"],
        {"kind": ["fish", "bird", "insect"]},
    )
    layer, tangled = (tl.RuleLayer(rules, labels, groups=groups, max_items=size) for size in (10**6, 1))
    torch.manual_seed(0)
    logits, legs = (3 * torch.randn(rows, 6)).to(dtype), torch.randint(8, (rows,))
    y = layer.sample(logits, given={"legs": legs}, seed=0).masked_fill(torch.rand(rows, 6) < 0.3, torch.nan)

    def values(device):
        x, given = logits.to(device).float().requires_grad_(), {"legs": legs.to(device)}
        found = [layer.loss(x, given), layer.nll(x, y.to(device), given), layer(x, given)]
        found += [torch.autograd.grad(value.square().sum(), x)[0] for value in found]
        x = logits.to(device)
        for decided in (layer.predict(x, given), layer.sample(x, given=given, seed=0)):
            assert decided.device == x.device and layer.check(decided, given).valid.all()
        found += [layer.loss(x, given), layer.nll(x, layer.predict(x, given), given)]
        return [*found, tangled.predict(x[:20], {"legs": given["legs"][:20]})]

    assert_same(values("cuda"), values("cpu"), atol=1e-4, rtol=1e-4)
