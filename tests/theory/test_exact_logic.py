"""`logic="exact"` against a sum over all worlds."""

import itertools
import math

import pytest
import torch

from tests.theory.test_oracle import gradient
from tests.theory.world import World
from tollens import Classes, Constraint, Domain, Labels, LimitError, Logic, Theory
from tollens.syntax import parse_formula
from tollens.theory.run import grounding

LEARNED = [*"abcde", "s0", "s1", "single", "pair", "likes", "given"]


def probability(naive, body, row):
    """Add up the worlds in which the body holds. A first pass finds the events that it speaks of."""
    fuzzy, events, world = dict(naive.symbols), {}, {}

    def read(key, chances, outcome):
        events[key] = chances
        return world.get(key, 0) == outcome

    def label(name, *things):
        truth = torch.as_tensor(fuzzy[name](*things)).double()
        return read((name, *things), [1 - truth, truth], 1)

    naive.symbols |= {name: lambda *things, name=name: label(name, *things) for name in LEARNED}
    naive.symbols["digit"] = lambda x, n: read(("digit", x), [fuzzy["digit"](x, i) for i in range(3)], n)
    for n in range(3):
        naive.symbols[f"k{n}"] = lambda x, n=n: read(("k", x), [fuzzy[f"k{i}"](x) for i in range(3)], n)
    naive.value(body, row)
    total = torch.zeros((), dtype=torch.float64)
    for outcomes in itertools.product(*(range(len(chances)) for chances in events.values())):
        world.update(zip(events, outcomes, strict=True))
        total = total + naive.value(body, row) * math.prod(events[key][world[key]] for key in world)
    naive.symbols = fuzzy
    return total


@pytest.mark.parametrize(
    "rule",
    [
        "forall x in Things: (a(x) and b(x)) or (a(x) and not c(x))",
        "forall x, y in Things: a(x) xor s1(y) -> a(y) and s0(x)",
        "forall x, y in Things where edge(x, y): k0(x) or k1(y) or k1(x) and likes(x, y) xor likes(y, x)",
        "forall x in Things: k0(x) and k1(x) or marked(x)",
        "forall (x, y, s) in Sums: exists a, b in Digits where a + b = s: digit(x, a) and digit(y, b)",
        "forall (x, y, s) in Sums: exists a in Digits where 0 <= s - a < 3: digit(x, a) and digit(y, s - a)",
        "forall x in Things, n in Digits: digit(x, n) -> digit(move(x), (n + 1) % 3) or digit(first, 0)",
        "forall x in Things: a(x) -> atleast 2 y in Things where near(x, y) or x = y: a(y) or given(x)",
        "forall x in Some: exists y in Things where edge(y, x): forall z in Some where z != y: a(z) <-> b(x)",
        "exactly 1 x in Things: single(x) and pair(x, point)",
        "forall x in Things: marked(x) or x = first",
        "forall x in Things where false: a(x)",
    ],
)
@pytest.mark.parametrize("rows", [None, {"Things": [3, 1], "Sums": [2, 0]}])
def test_values_and_gradients(rule, rows):
    world = World(5)
    theory, naive = world.theory([rule], "exact"), world.naive(Logic(), rows or ())
    scopes, body = naive.rows(parse_formula(rule))
    expected, penalty = (
        naive.mean_cost([probability(naive, body, row) for row in scopes]),
        theory.penalty(rows=rows),
    )
    torch.testing.assert_close(penalty, expected)
    parameters = list(theory.parameters())
    torch.testing.assert_close(gradient(penalty, parameters), gradient(expected, parameters))


def test_a_query_keeps_its_free_variables():
    world, text = World(5), "forall z in Things where near(x, z): a(x) and b(y) or a(z)"
    theory, naive = world.theory([], "exact"), world.naive(Logic())
    things = naive.domains["Things"]
    expected = []
    for x, y in itertools.product(things, things):
        scopes, body = naive.rows(parse_formula(text), {"x": x, "y": y})
        expected.append(-naive.mean_cost([probability(naive, body, row) for row in scopes]))
    torch.testing.assert_close(theory.query(text, log=True).flatten(), torch.stack(expected))


def test_known_values():
    theory = Theory(
        Domain("D", torch.zeros(1, 1)),
        Labels(["a", "b", "c"], "D", lambda x: x.expand(-1, 3)),
        Classes(["cat", "dog"], "D", lambda x: x + torch.tensor([0.3, 0.7]).log()),
        Labels(["rare"], "D", lambda x: x + math.log(1e-8)),
        Constraint("[logic=exact] forall x: a(x) or b(x)"),
    )
    assert theory.penalty().item() == pytest.approx(0.28768, abs=1e-5)
    values = {
        "exactly 2 (a(x), b(x), c(x))": 0.375,
        "cat(x) or dog(x)": 1,
        "cat(x) and dog(x)": 0,
        "a(x) and a(x)": 0.5,
        "rare(x) or rare(x)": 1e-8,
    }
    for formula, value in values.items():
        assert theory.query(formula, logic="exact").item() == pytest.approx(value, rel=1e-5, abs=0)


def test_too_many_circuits_are_refused(monkeypatch):
    monkeypatch.setattr(grounding, "MAX_CIRCUITS", 2)
    theory = World(0).theory(["[self] forall x: a(x) xor exactly 1 y: a(y)"], "exact")
    with pytest.raises(LimitError, match="'self': its rows need 4 different circuits"):
        theory.penalty()
