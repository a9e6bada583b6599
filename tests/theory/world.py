"""A small world with every kind of declaration, for a Theory and for the oracle, and random rules."""

import random
from dataclasses import dataclass, field
from functools import cache

import torch
from torch import nn

from tests.theory.naive import Naive
from tollens import (
    Classes,
    Constraints,
    Domain,
    Function,
    Gaussian,
    Individual,
    Labels,
    Predicate,
    Relation,
    Rows,
    Slice,
    Theory,
    TruthTable,
)


@dataclass(frozen=True)
class Thing:
    """An element of Things: a row of the domain, or a new vector."""

    key: object
    vector: torch.Tensor = field(compare=False)


class World:
    def __init__(self, seed, things=4):
        torch.manual_seed(seed)
        self.random = rng = random.Random(seed)
        self.X, self.left, self.right = (torch.randn(n, 2).double() for n in (things, 3, 3))
        self.totals = torch.tensor([rng.randrange(5) for _ in range(3)])
        widths = {"labels": 5, "classes": 3, "digit": 3, "sliced": 3, "single": 1, "move": 2}
        self.nets = nets = nn.ModuleDict({name: nn.Linear(2, width) for name, width in widths.items()})
        nets["pair"], nets["blend"] = nn.Bilinear(2, 2, 1), nn.Bilinear(2, 2, 2)
        nets.double()
        self.point = nn.Parameter(torch.randn(2).double())
        pairs = [(a, b) for a in range(things) for b in range(things)]
        self.edges, self.near = (rng.sample(pairs, rng.choice([0, 3, 6, 9])) for _ in range(2))
        self.marked = rng.sample(range(things), 2)
        self.given = torch.rand(things).double()
        self.logits = torch.randn(things, things).double()
        self.known = torch.tensor([-1] * (things - 1) + [2])

    def theory(self, rules, logic):
        nets, two = self.nets, ("Things", "Things")
        sliced = lambda x: nets["sliced"](x).sigmoid()  # noqa: E731
        theory = Theory(
            Domain("Things", self.X),
            Domain("Some", within="Things", rows=[2, 0]),
            Domain("Digits", range(3)),
            Rows("Sums", (*two, "Totals"), (self.left, self.right, self.totals)),
            Labels(list("abcde"), "Things", nets["labels"]),
            Classes(["k0", "k1", "k2"], "Things", nets["classes"], known=self.known),
            Classes("digit", "Things", nets["digit"], index="Digits"),
            Predicate("s0", "Things", Slice(sliced, 0)),
            Predicate("s1", "Things", Slice(sliced, 1)),
            Predicate("single", "Things", lambda x: nets["single"](x).sigmoid()),
            Predicate("pair", two, lambda x, y: nets["pair"](x, y).sigmoid()),
            Predicate("close", two, Gaussian(2.0)),
            Predicate("up", "Things", lambda x: x[:, 0] > 0),
            Predicate("given", "Things", self.given),
            TruthTable("likes", two, true=[(0, 1)], false=[(1, 0)]),
            Function("move", "Things", nets["move"]),
            Function("blend", two, nets["blend"]),
            Individual("point", "Things", self.point),
            Individual("first", "Things", row=0),
            Relation("edge", two, self.edges),
            Relation("near", two, self.near),
            Relation("marked", "Things", self.marked),
            Constraints("\n".join(rules)),
            logic=logic,
            modules=nets,
        )
        self.likes = dict(theory.named_parameters())["values.table:likes"]
        self.likes.data = self.logits.clone()
        return theory

    def naive(self, logic, batches=()):
        nets = self.nets
        things = [Thing(row, x) for row, x in enumerate(self.X)]
        sums = [
            (Thing(("l", i), self.left[i]), Thing(("r", i), self.right[i]), int(self.totals[i]))
            for i in range(3)
        ]
        domains = {
            "Things": things,
            "Some": [things[2], things[0]],
            "Digits": list(range(3)),
            "Sums": sums,
            "edge": [(things[a], things[b]) for a, b in self.edges],
        }

        @cache
        def out(name, *arguments):
            return nets[name](*(thing.vector for thing in arguments))

        def classes(x):
            return torch.eye(3)[2] if x == things[-1] else out("classes", x).softmax(0)

        facts = {(0, 1): 1.0, (1, 0): 0.0}
        symbols = {
            **{name: lambda x, i=i: out("labels", x)[i].sigmoid() for i, name in enumerate("abcde")},
            **{f"k{i}": lambda x, i=i: classes(x)[i] for i in range(3)},
            **{f"s{i}": lambda x, i=i: out("sliced", x)[i].sigmoid() for i in range(2)},
            "digit": lambda x, n: out("digit", x).softmax(0)[n],
            "single": lambda x: out("single", x)[0].sigmoid(),
            "pair": lambda x, y: out("pair", x, y)[0].sigmoid(),
            "close": lambda x, y: (-(x.vector - y.vector).square().sum() / 8).exp(),
            "up": lambda x: bool(x.vector[0] > 0),
            "given": lambda x: self.given[x.key],
            "likes": lambda x, y: facts.get((x.key, y.key), self.likes[x.key, y.key].sigmoid()),
            "move": lambda x: Thing(("move", x), out("move", x)),
            "blend": lambda x, y: Thing(("blend", x, y), out("blend", x, y)),
            "point": Thing("point", self.point),
            "first": things[0],
            "edge": lambda x, y: (x.key, y.key) in self.edges,
            "near": lambda x, y: (x.key, y.key) in self.near,
            "marked": lambda x: x.key in self.marked,
        }
        return Naive(domains, symbols, logic, batches)


class Writer:
    """Writes random rules. A scope maps each variable to "row", "vector", "digit" or "total"."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice

    def rules(self):
        """Two shapes, each with several choices of predicates and signs."""
        rules = []
        for _ in range(2):
            leading = self.pick(["forall"] * 5 + ["exists", "atleast 2"])
            template = self.quantified(leading, {}, self.pick([1, 2, 2]), self.pick([1, 2, 3]))
            for _ in range(self.pick([1, 1, 2, 5])):
                names = self.pick([list("abcde"), ["k0", "k1", "k2"], ["a", "k1", "s0", "s1", "single"]])
                literals = [
                    self.pick(["", "", "not "]) + self.pick(names) for _ in range(template.count("{}"))
                ]
                rules.append(f"[weight={self.pick([1, 1, 0.5])}] " + template.format(*literals))
        return rules

    def quantified(self, kind, scope, depth, count):
        scope, binders = dict(scope), []
        for _ in range(count):
            name = f"v{len(scope)}"
            domain = self.pick(["Things"] * 6 + ["Some", "Digits", "Sums", "edge"])
            if domain == "Sums":
                scope |= {name: "vector", f"{name}b": "vector", f"{name}s": "total"}
                binders.append(f"({name}, {name}b, {name}s) in Sums")
            elif domain == "edge":
                scope |= {name: "row", f"{name}b": "row"}
                binders.append(f"({name}, {name}b) in edge")
            else:
                scope[name] = "digit" if domain == "Digits" else "row"
                binders.append(f"{name} in {domain}")
        guards = [self.crisp(scope) for _ in range(self.pick([0, 0, 0, 1, 1, 2]))]
        body = self.formula(scope, depth)
        if self.random.random() < 0.25:
            body = (
                f"{self.relation(scope)} and {self.atom(scope)} {'->' if kind == 'forall' else 'and'} {body}"
            )
        return f"{kind} {', '.join(binders)}{' where ' * bool(guards)}{' and '.join(guards)}: {body}"

    def of(self, scope, *kinds):
        return [name for name, kind in scope.items() if kind in kinds]

    def row(self, scope):
        return self.pick([*self.of(scope, "row") * 4, "first"])

    def thing(self, scope):
        chance = self.random.random()
        if chance < 0.1:
            return f"move({self.thing(scope)})"
        if chance < 0.14:
            return f"blend({self.thing(scope)}, {self.thing(scope)})"
        return self.pick([*self.of(scope, "row", "vector") * 6, "first", "point"])

    def number(self, scope):
        return self.pick([*self.of(scope, "digit", "total") * 3, "1"])

    def relation(self, scope):
        return self.pick(
            [f"{self.pick(['edge', 'near'])}({self.row(scope)}, {self.row(scope)})"] * 4
            + [f"marked({self.row(scope)})"]
        )

    def crisp(self, scope):
        sign = self.pick(["=", "<", ">="])
        return self.pick([
            *[self.relation(scope)] * 4,
            f"not {self.relation(scope)}",
            f"{self.row(scope)} != {self.row(scope)}",
            f"up({self.thing(scope)})",
            f"({self.relation(scope)} or up({self.thing(scope)}))",
            f"{self.number(scope)} + {self.number(scope)} {sign} {self.number(scope)} + 1",
            f"{self.number(scope)} in (0, 2)",
            f"(exists w in Things: edge({self.row(scope)}, w))",
        ])  # fmt: skip

    def atom(self, scope):
        digit = self.pick([*self.of(scope, "digit") * 2, "2", f"({self.number(scope)} + 1) % 3"])
        return self.pick([
            *[f"{{}}({self.thing(scope)})"] * 6,
            *[f"{self.pick(['pair', 'close'])}({self.thing(scope)}, {self.thing(scope)})"] * 2,
            *[f"likes({self.row(scope)}, {self.row(scope)})"] * 2,
            f"digit({self.thing(scope)}, {digit})",
            f"given({self.row(scope)})",
            self.pick([self.crisp(scope), self.crisp(scope), "true", "false"]),
        ])  # fmt: skip

    def counter(self):
        return f"{self.pick(['exactly', 'atleast', 'atmost'])} {self.pick([0, 1, 1, 2, 5])}"

    def formula(self, scope, depth):
        if depth == 0:
            return self.atom(scope)
        parts = [self.formula(scope, self.random.randrange(depth)) for _ in range(self.pick([2, 2, 3]))]
        alike = [f"{{}}({self.thing(scope)})"] * self.pick([4, 5])
        match self.pick(
            ["and", "or", "->", "->", "->", "<->", "xor", "not", "count", "list", "for", "for", "for"]
        ):
            case "not":
                return f"not {parts[0]}"
            case "count":
                return f"{self.counter()} ({', '.join(self.pick([parts, alike]))})"
            case "list":
                return f"({self.pick([' and ', ' or ']).join(alike + parts[: self.pick([0, 1])])})"
            case "for":
                kind = self.pick(["forall", "exists", "exists", self.counter()])
                inner = self.quantified(kind, scope, depth - 1, self.pick([1, 1, 2]) if len(scope) < 3 else 1)
                return f"({self.atom(scope)} {self.pick(['->', 'or'])} {inner})"
            case connective:
                return f"({f' {connective} '.join(parts)})"
