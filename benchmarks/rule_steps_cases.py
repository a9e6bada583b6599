"""Each example's theory, and the same objective written once for the two peers.

A case takes `wrap`, which it puts around each network. Its `peer(L, labels)` returns the penalty in the
operators `L`, plus the supervised loss if `labels` is true. Every network is trainable.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy, cross_entropy, one_hot
from torch.nn.functional import binary_cross_entropy_with_logits as logit_entropy

import tollens as tl
from examples import (
    animals,
    citeseer,
    collective,
    common,
    deduction,
    family,
    kinship,
    manifold,
    missing_features,
    next_digit,
    regression,
    smokers,
)


class Case(NamedTuple):
    theory: tl.Theory
    peer: Callable
    rows: dict | None = None


def gaussian(a, b, width):
    return ((a - b).flatten(1).square().sum(1) * (-0.5 / width**2)).exp()


def one_rule(wrap):
    network, (points, y) = wrap(common.mlp(2, 32, 32, 2)), deduction.square(1000)

    def peer(L, labels):
        logits = network(points)
        a, b = logits.sigmoid().unbind(1)
        return L.rule(b, a) + logit_entropy(logits, y) if labels else L.rule(b, a)

    return Case(deduction.make_theory(network, points, y, ["forall x: B(x) -> A(x)"]), peer)


@cache
def _mnist():
    return [part[:2000].clone() for part in common.mnist("train")]


def digits(count, wrap):
    X, y = (part[_mnist()[1] < count] for part in _mnist())
    networks = next_digit.Prototypes(X, y), next_digit.generator(), next_digit.generator()
    classify, forward, backward = (wrap(network.eval()) for network in networks)
    targets, rows = one_hot(y).float(), torch.randperm(len(X))[:128]

    def peer(L, labels):
        x = X.index_select(0, rows)
        now, after, before = classify(x), forward(x), backward(x)
        cost = count * (L.rule(now, classify(after).roll(-1, 1)) + L.rule(now, classify(before).roll(1, 1)))
        cost = cost + L.always(gaussian(backward(after), x, 10)) + L.always(gaussian(forward(before), x, 10))
        return cost + binary_cross_entropy(now, targets[rows]) if labels else cost

    return Case(next_digit.make_theory(X, y, classify, forward, backward), peer, {"Images": rows})


def animal_rules(wrap):
    parts, kinds = map(wrap, animals.networks())
    (X, _, _), (inputs, _, attributes) = animals.load(40), animals.load(10)
    theory, rows = animals.make_theory(parts, kinds, X, inputs, attributes), torch.randperm(len(X))[:128]
    y, striped = torch.stack([attributes[part] for part in animals.PARTS], 1), theory.query("stripes(x)")

    def peer(L, labels):
        x, stripes = X.index_select(0, rows), striped.index_select(0, rows)
        hooves, claws, teeth, black, white, orange, neck = parts(x).sigmoid().unbind(1)
        ungulate, carnivore, zebra, tiger, giraffe = kinds(x).sigmoid().unbind(1)
        like_tiger, orange_ungulate = L.and_(carnivore, orange, stripes), L.and_(ungulate, orange)
        striped_ungulate = L.and_(ungulate, stripes)
        cost = (
            L.rule(hooves, ungulate)
            + L.rule(L.and_(claws, teeth), carnivore)
            + L.rule(L.and_(striped_ungulate, black, white), zebra)
            + L.rule(like_tiger, tiger)
            + L.rule(L.and_(orange_ungulate, neck), giraffe)
            + L.rule(ungulate, hooves)
            + L.rule(carnivore, teeth)
            + L.rule(zebra, striped_ungulate)
            + L.rule(tiger, like_tiger)
            + L.rule(giraffe, orange_ungulate)
        )
        return cost + logit_entropy(parts(inputs), y) if labels else cost

    return Case(theory, peer, {"Animals": rows})


def circles(wrap):
    model = manifold.Bumps()
    nn.init.normal_(model.weights)
    network, (points, inner) = wrap(model), manifold.circles(220, 0)
    theory = manifold.make_theory(network)
    close, y = theory.query("close(p, q)"), inner[:20, None]

    def peer(L, labels):
        logits = network(points)
        a = logits.sigmoid()
        cost = L.rule(close, L.iff(a, a.T))
        return cost + logit_entropy(logits[:20], y) if labels else cost

    return Case(theory, peer)


def regions(wrap):
    network, (points, y) = wrap(common.mlp(2, 32, 3, activation=nn.Tanh)), collective.few_labels()
    known = (~y.isnan()).flatten().nonzero()[:, 0]
    targets = y.take(known)

    def peer(L, labels):
        logits = network(points)
        a, b, c = logits.sigmoid().unbind(1)
        cost = L.always(L.iff(L.and_(a, b), c)) + L.always(L.or_(a, b))
        return cost + logit_entropy(logits.take(known), targets) if labels else cost

    return Case(collective.make_theory(network, points, y), peer)


def individuals(wrap):
    network, (points, upper) = wrap(common.mlp(2, 32, 1, activation=nn.Tanh)), missing_features.moons()
    theory, y = missing_features.make_theory(network), upper[:, None]
    p, q, east, west = (theory.individual(name) for name in ("p", "q", "east", "west"))

    def peer(L, labels):
        logits = network(points)
        a, (at_p, at_q) = logits.sigmoid().T, network(torch.stack([p, q])).sigmoid().unbind()
        real_p = L.exists(L.and_(a, gaussian(points, p, 0.3)))
        real_q = L.exists(L.and_(L.not_(a), gaussian(points, q, 0.3)))
        cost = L.always(L.and_(at_p, gaussian(p[None], east, 1.5), real_p))
        cost = cost + L.always(L.and_(L.not_(at_q), gaussian(q[None], west, 1.5), real_q))
        return cost + logit_entropy(logits, y) if labels else cost

    return Case(theory, peer)


def grandfathers(wrap):
    theory = family.make_theory()
    father, (logits,) = theory.query("fatherOf(x, y)"), theory.parameters()

    def peer(L, labels):
        grand = logits.view_as(father).sigmoid()
        chain = L.rule(L.and_(father[:, None], father.T), grand[:, :, None])
        return chain + L.never(L.and_(father, grand)) + L.never(grand.diagonal()) + 0.01 * L.never(grand)

    return Case(theory, peer)


def friends(wrap):
    model = smokers.Model()
    model.traits, model.friends = wrap(model.traits), wrap(model.friends)
    (traits, pairs, befriended), people = smokers.facts(), torch.arange(len(smokers.PEOPLE))
    known, everyone = (traits >= 0).flatten().nonzero()[:, 0], torch.cartesian_prod(people, people).unbind(1)
    y, listed, z = traits.take(known).float(), pairs[0] * len(people) + pairs[1], befriended[:, 0].float()

    def peer(L, labels):
        single, double = model.traits(people), model.friends(*everyone)
        (smokes, cancer), friend = single.sigmoid().unbind(1), double.sigmoid().view(len(people), -1)
        cost = L.never(friend.diagonal()) + 5 * L.rule(friend, friend.T) + L.always(L.exists(friend))
        cost = cost + L.rule(L.and_(friend, smokes[:, None]), smokes) + L.rule(smokes, cancer)
        cost = cost + L.rule(cancer, smokes)  # the contrapositive of `safety`, which has the same value
        if labels:
            cost = cost + logit_entropy(single.take(known), y) + logit_entropy(double.take(listed), z)
        return cost

    return Case(smokers.make_theory(model), peer)


def curve(wrap):
    network, (x, y) = wrap(common.mlp(1, 32, 1, activation=nn.Tanh)), regression.samples()
    return Case(regression.make_theory(network, x, y), lambda L, _: L.always(gaussian(network(x), y, 0.7)))


def links(wrap):
    model, triples, size = wrap(kinship.Model()), kinship.load("train"), kinship.PEOPLE
    everyone = torch.cartesian_prod(torch.arange(size), torch.arange(size)).T.contiguous()
    rules = [[first, *answers] for first, answers in kinship.replies(triples).items()]
    short, long = (torch.tensor([rule for rule in rules if len(rule) == n]).T.contiguous() for n in (2, 3))
    rows = torch.randperm(len(triples))[:512]

    def peer(L, labels):
        terms = model(*everyone).softmax(1).T.reshape(-1, size, size)
        first, answer = (terms.index_select(0, column) for column in short)
        cost = len(first) * L.rule(first, answer.mT)
        first, answer, other = (terms.index_select(0, column) for column in long)
        cost = cost + len(first) * L.rule(first, L.or_(answer.mT, other.mT))
        if labels:
            term, x, y = triples.index_select(0, rows).unbind(1)
            cost = cost + cross_entropy(model(x, y), term)
        return cost

    return Case(kinship.make_theory(model, triples), peer, {"triples": rows})


def papers(wrap):
    (words, topics, pairs), model = citeseer.load(), citeseer.Network()
    recorded = wrap(lambda numbers, weights: model({"numbers": numbers, "weights": weights}))
    y = citeseer.hide(topics, 10, seed=0)
    # The few links that the known labels break are left out: the peers' log logic makes them infinite.
    pairs = pairs[(y[pairs] < 0).any(1) | (y[pairs[:, 0]] == y[pairs[:, 1]])]
    first, second = pairs.unique(dim=0).T.contiguous()
    known, given = y >= 0, one_hot(y.clamp(min=0)).float().T.contiguous()
    network = nn.ModuleList([model])
    network.forward = lambda words: recorded(*words.values())

    def peer(L, labels):
        logits = network(words)
        truths = torch.where(known, given, logits.T.softmax(0))
        p, q = truths.index_select(1, first), truths.index_select(1, second)
        cost = len(truths) * L.rule(p, q)
        return cost + cross_entropy(logits, y, ignore_index=-1) if labels else cost

    return Case(citeseer.make_theory(network, words, y, pairs), peer)


CASES = {
    "one_rule": one_rule,
    "next_digit": partial(digits, 3),
    "ten_digits": partial(digits, 10),
    "animals": animal_rules,
    "manifold": circles,
    "collective": regions,
    "missing_features": individuals,
    "family": grandfathers,
    "smokers": friends,
    "regression": curve,
    "kinship": links,
    "citeseer": papers,
}
