"""`RuleLayer`, on a random hierarchy in which some siblings exclude each other."""

import random
from functools import partial

import numpy as np

import tollens as tl
from benchmarks.matrix.cases import Job, case

LABELS = 100
ROWS = {"covers": ["RuleLayer"], "unit": "rows", "sizes": (1, 256, 2560)}
close = partial(np.allclose, rtol=1e-4, atol=1e-3)


def hierarchy(size, seed):
    """The rules as text, and the labels."""
    rng = random.Random(seed)
    parents = {child: rng.randrange(child // 4, child // 2 + 1) for child in range(1, size)}
    rules = [f"y{child} -> y{parent}" for child, parent in parents.items()]
    eldest = {}
    for child, parent in parents.items():
        if eldest.setdefault(parent, child) != child and rng.random() < 0.5:
            rules.append(f"not (y{child} and y{eldest[parent]})")
    return "\n".join(rules), [f"y{n}" for n in range(size)]


def layer_and_logits(rows, seed):
    import torch

    torch.manual_seed(seed)
    return tl.RuleLayer(*hierarchy(LABELS, seed)), torch.randn(rows, LABELS, requires_grad=True)


def klay_circuit(seed):
    from benchmarks.semantic_loss import klay_of_clauses

    return klay_of_clauses(tl.Cnf.from_rules(*hierarchy(LABELS, seed)))


def same_step(ours, theirs):
    return all(map(close, ours, theirs))


@case("RuleLayer(...)", covers=["RuleLayer"], unit="labels", sizes=(10, 200, 2000), peer="PySDD and KLay")
def _(size, seed):
    from benchmarks.semantic_loss import klay_of_clauses

    rules, labels = hierarchy(size, seed)
    formula = tl.Cnf.from_rules(rules, labels)
    return Job(
        lambda: tl.RuleLayer(rules, labels).compiled, lambda: bool(klay_of_clauses(formula)), bool.__eq__
    )


@case("RuleLayer.loss, a step", peer="KLay", **ROWS)
def _(size, seed):
    from benchmarks.semantic_loss import klay_losses, step

    (layer, logits), (_, peer) = layer_and_logits(size, seed), klay_losses(klay_circuit(seed))
    return Job(partial(step, layer.loss, logits), partial(step, peer, logits), same_step)


@case("RuleLayer.nll, a step", peer="KLay", **ROWS)
def _(size, seed):
    from torch.nn.functional import binary_cross_entropy_with_logits

    from benchmarks.semantic_loss import klay_losses, step

    (layer, logits), (_, loss) = layer_and_logits(size, seed), klay_losses(klay_circuit(seed))
    y = layer.sample(logits, seed=seed)

    def peer(logits):
        return binary_cross_entropy_with_logits(logits, y, reduction="none").sum(1) - loss(logits)

    return Job(partial(step, partial(layer.nll, y=y), logits), partial(step, peer, logits), same_step)


@case("RuleLayer.marginals", peer="KLay", **ROWS)
def _(size, seed):
    from benchmarks.semantic_loss import klay_losses, step

    (layer, logits), (_, loss) = layer_and_logits(size, seed), klay_losses(klay_circuit(seed))
    plain = logits.detach()
    return Job(lambda: layer.marginals(plain), lambda: plain.sigmoid() - step(loss, logits)[1], close)


@case("RuleLayer.marginals, a step", **ROWS)
def _(size, seed):
    from benchmarks.semantic_loss import step

    layer, logits = layer_and_logits(size, seed)
    return Job(partial(step, layer.marginals, logits))


@case("RuleLayer.predict", peer="KLay", **ROWS)
def _(size, seed):
    import torch

    layer, logits = layer_and_logits(size, seed)
    best = klay_circuit(seed).to_torch_module("mpe", compile=False)

    def peer():
        """The likelier side weighs 1, since KLay's circuit leaves free labels out."""
        sides = [(sign * logits.detach().double()).clamp(max=0).exp().requires_grad_() for sign in (1, -1)]
        true, false = torch.autograd.grad(best(*sides).sum(), sides)
        return ((true > 0) | ((false == 0) & (logits > 0))).float()

    return Job(lambda: layer.predict(logits), peer, torch.equal)


@case("RuleLayer.sample", **ROWS)
def _(size, seed):
    layer, logits = layer_and_logits(size, seed)
    return Job(lambda: layer.sample(logits, seed=0))


@case("RuleLayer.check", **ROWS)
def _(size, seed):
    layer, logits = layer_and_logits(size, seed)
    y = (logits > 0).float()
    return Job(lambda: layer.check(y).valid)


@case("RuleLayer.save and load", covers=["RuleLayer"], unit="labels", sizes=(10, 200, 2000))
def _(size, seed):
    layer = tl.RuleLayer(*hierarchy(size, seed))
    return Job(lambda: layer.save("layer") or tl.RuleLayer.load("layer").compiled)
