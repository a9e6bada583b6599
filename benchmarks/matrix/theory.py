"""Training with rules. A step is forward and backward, and LTNtorch runs each network once."""

import copy
from functools import partial

import numpy as np

import tollens as tl
from benchmarks.matrix.cases import Job, case

LABELS = 50
close = partial(np.allclose, rtol=1e-3, atol=1e-5)


def step(penalty, parameters):
    """Gives the value and the first gradient."""
    import torch

    def work():
        value = penalty()
        return value.detach(), torch.autograd.grad(value, parameters)[0].detach()

    return work


def beside_ltn(theory, peer):
    parameters = list(theory.parameters())
    return Job(
        step(theory.penalty, parameters),
        step(peer, parameters),
        lambda ours, theirs: all(map(close, ours, theirs)),
    )


def labelled_rows(rules, rows, seed, **options):
    """Random implications on a network's labels: a maker of the theory, its parts, and LTNtorch's penalty."""
    import torch
    from torch import nn

    from benchmarks.rule_steps_peers import Ltn

    torch.manual_seed(seed)
    X, net = torch.randn(rows, 32), nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, LABELS))
    chosen = [torch.randperm(LABELS)[: 2 + rule % 3].tolist() for rule in range(rules)]
    texts = [f"forall x: {' and '.join(f'y{n}(x)' for n in rest)} -> y{first}(x)" for first, *rest in chosen]
    labels, ltn = (
        tl.Labels([f"y{n}" for n in range(LABELS)], "Rows", net),
        Ltn(options.get("logic", "product")),
    )

    def peer(logits):
        y = logits.sigmoid().unbind(1)
        return sum(ltn.rule(ltn.and_(*(y[n] for n in rest)), y[first]) for first, *rest in chosen)

    return partial(tl.Theory, tl.Domain("Rows", X), labels, tl.Constraints(texts), **options), net, X, peer


def row_rules(logic, rules, seed):
    make, net, X, peer = labelled_rows(rules, 256, seed, logic=logic)
    return beside_ltn(make(), lambda: peer(net(X)))


for logic in ("product", "lukasiewicz", "godel", "log"):
    covers = ["Theory", "Domain", "Labels", "Constraints"]
    declare = case(f"penalty, {logic}", covers=covers, unit="rules", sizes=(5, 100, 1000), peer="LTNtorch")
    declare(partial(row_rules, logic))


@case("Theory(...) and a first step", covers=["Theory"], unit="rules", sizes=(10, 1000, 10_000))
def _(size, seed):
    make, *_ = labelled_rows(size, 256, seed)
    return Job(lambda: make().penalty().backward())


def linked(edges, seed, logic="product"):
    """A graph of five edges a node, whose nodes have six classes."""
    import torch

    torch.manual_seed(seed)
    logits = torch.nn.Parameter(torch.randn(edges // 5, 6))
    pairs = torch.randint(len(logits), (edges, 2)).unique(dim=0)
    theory = tl.Theory(
        tl.Domain("Nodes", logits),
        tl.Classes([f"c{n}" for n in range(6)], "Nodes", torch.nn.Identity()),
        tl.Relation("edge", ("Nodes", "Nodes"), pairs),
        [tl.Constraint(f"forall x, y where edge(x, y): c{n}(x) -> c{n}(y)") for n in range(6)],
        logic=logic,
    )
    return theory, logits, pairs.T.contiguous()


EDGES = {"unit": "edges", "sizes": (500, 50_000, 500_000)}


def graph_rules(logic, edges, seed):
    from benchmarks.rule_steps_peers import Ltn

    (theory, logits, (first, second)), ltn = linked(edges, seed, logic), Ltn(logic)

    def peer():
        truths = logits.T.softmax(0)
        return 6 * ltn.rule(truths.index_select(1, first), truths.index_select(1, second))

    return beside_ltn(theory, peer)


for logic in ("product", "log"):
    covers = ["Classes", "Relation", "Constraint"]
    declare = case(f"penalty on a graph, {logic}", covers=covers, peer="LTNtorch", **EDGES)
    declare(partial(graph_rules, logic))


def transitive(triples, seed, logic):
    import torch

    torch.manual_seed(seed)
    theory = tl.Theory(
        tl.Domain("E", range(round(triples ** (1 / 3)))),
        tl.TruthTable("r", ("E", "E")),
        tl.Constraint("forall x, y, z: r(x, y) and r(y, z) -> r(x, z)"),
        logic=logic,
    )
    return theory, torch.nn.init.normal_(*theory.parameters())


TRIPLES = {"unit": "triples", "sizes": (8000, 10**6, 10**7), "peer": "LTNtorch"}


def transitivity(logic, triples, seed):
    from benchmarks.rule_steps_peers import Ltn

    (theory, logits), ltn = transitive(triples, seed, logic), Ltn(logic)

    def peer():
        r = logits.sigmoid()
        return ltn.rule(ltn.and_(r[:, :, None], r), r[:, None])

    return beside_ltn(theory, peer)


for logic in ("product", "lukasiewicz", "godel", "log"):
    case(f"penalty of transitivity, {logic}", covers=["TruthTable"], **TRIPLES)(partial(transitivity, logic))


@case("penalty of transitivity, p-mean", covers=["Logic", "PMean", "LogMeanExp"], **TRIPLES)
def _(size, seed):
    import ltn

    from benchmarks.rules import AND, IMPLIES

    theory, logits = transitive(size, seed, tl.Logic(forall=tl.PMean(2), exists=tl.LogMeanExp()))
    forall = ltn.Quantifier(ltn.fuzzy_ops.AggregPMeanError(2, stable=False), "f")
    variables = [ltn.Variable(name, logits.detach()) for name in "xyz"]

    def peer():
        r = logits.sigmoid()
        xy, yz, xz = (ltn.LTNObject(r, list(names)) for names in ("xy", "yz", "xz"))
        return 1 - forall(variables, IMPLIES(AND(xy, yz), xz)).value

    return beside_ltn(theory, peer)


@case(
    "penalty with five similarities",
    covers=[
        "Gaussian",
        "Exponential",
        "InverseDistance",
        "Cosine",
        "Overlap",
        "Function",
        "Predicate",
        "Slice",
    ],
    unit="pairs",
    sizes=(400, 40_000, 400_000),
    peer="LTNtorch",
)
def _(size, seed):
    import ltn
    import torch
    from torch import nn

    from benchmarks.rules import FORALL, IMPLIES

    torch.manual_seed(seed)
    X = torch.rand(round(size**0.5), 16)
    move, net = (nn.Sequential(nn.Linear(16, width), nn.Sigmoid()) for width in (16, 2))
    kinds = [tl.Gaussian(), tl.Exponential(), tl.InverseDistance(), tl.Cosine(), tl.Overlap()]
    theory = tl.Theory(
        tl.Domain("D", X),
        tl.Function("move", "D", move),
        tl.Predicate("a", "D", tl.Slice(net, 1)),
        [tl.Predicate(f"like{n}", ("D", "D"), kind) for n, kind in enumerate(kinds)],
        tl.Constraints([f"forall x, y: like{n}(move(x), y) -> a(y)" for n in range(5)]),
    )

    def peer():
        x, y, a = ltn.Variable("x", move(X)), ltn.Variable("y", X), net(X)[:, 1]
        bodies = (
            IMPLIES(ltn.Predicate(func=lambda *xy, k=k: k(*xy))(x, y), ltn.LTNObject(a, ["y"])) for k in kinds
        )
        return sum(1 - FORALL([x, y], body).value for body in bodies)

    return beside_ltn(theory, peer)


@case("penalty, exact, a batch of sums", covers=["Rows", "Individual"], unit="rows", sizes=(16, 256, 2560))
def _(size, seed):
    import torch

    torch.manual_seed(seed)
    net, data = torch.nn.Linear(8, 10), (*torch.randn(2, 5000, 8), torch.randint(19, (5000,)))
    theory = tl.Theory(
        tl.Domain("Digits", range(10)),
        tl.Rows("Sums", ("Images", "Images", "Totals"), data),
        tl.Classes("digit", "Images", net, index="Digits"),
        tl.Individual("blank", "Images", torch.zeros(8)),
        tl.Constraint(
            "forall (x, y, s) in Sums: exists a, b in Digits where a + b = s: digit(x, a) and digit(y, b)"
        ),
        tl.Constraint("digit(blank, 0)"),
        logic="exact",
    )
    return Job(lambda: theory.penalty(rows={"Sums": torch.randperm(5000)[:size]}).backward())


ROWS = {"unit": "rows", "sizes": (100, 2000, 20_000)}


@case("train, 20 steps, 30 rules", covers=["train", "Stage", "PointwiseConstraint"], peer="LTNtorch", **ROWS)
def _(size, seed):
    import torch

    make, net, X, penalty = labelled_rows(30, size, seed)
    y, start = (torch.rand(size, LABELS) < 0.3).float(), copy.deepcopy(net.state_dict())
    theory = make(tl.PointwiseConstraint(net, y, X))

    def ours():
        net.load_state_dict(start)
        return tl.train(theory, tl.Stage(20, balance=0))[-1].objective

    def peer():
        net.load_state_dict(start)
        optimiser = torch.optim.Adam(net.parameters(), lr=3e-3, fused=True)
        for _ in range(20):
            optimiser.zero_grad()
            logits = net(X)
            objective = torch.nn.functional.binary_cross_entropy_with_logits(logits, y) + penalty(logits)
            objective.backward()
            optimiser.step()
        return objective.item()

    return Job(ours, peer, close)


@case("train, two epochs in batches", covers=["Ramp", "Adaptive", "History"], **ROWS)
def _(size, seed):
    make, net, X, _ = labelled_rows(30, size, seed)
    theory = make(tl.PointwiseConstraint(net, (net(X) > 0).float(), X))
    stages = [tl.Stage(1, constraints=tl.Ramp()), tl.Stage(1, constraints=tl.Adaptive())]
    return Job(lambda: repr(tl.train(theory, stages, batch_size=128)))


@case("Theory.query", covers=["Theory"], **EDGES)
def _(size, seed):
    theory, *_ = linked(size, seed)
    return Job(lambda: theory.query("exists y where edge(x, y): c0(y) and not c0(x)").shape)


@case("Theory.report", covers=["Report"], **EDGES)
def _(size, seed):
    theory, *_ = linked(size, seed)
    return Job(lambda: repr(theory.report()))


@case("Theory.explain", covers=["Explanation"], **EDGES)
def _(size, seed):
    theory, *_ = linked(size, seed)
    return Job(lambda: repr(theory.explain()))


@case("infer", covers=["infer"], **EDGES)
def _(size, seed):
    theory, *_ = linked(size, seed)
    return Job(lambda: len(tl.infer(theory, "Nodes")))
