"""The oracle: evaluates a formula row by row, straight from the definitions, with one call for each atom."""

import itertools
import operator
from functools import reduce

import torch

from tollens import Logic, LogMeanExp, PMean
from tollens.syntax import tree

ONE = torch.ones((), dtype=torch.float64)
SIGNS = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "%": operator.mod, "=": operator.eq,
    "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
TNORMS = {"product": operator.mul, "godel": torch.minimum, "lukasiewicz": lambda a, b: (a + b - 1).relu()}


class Naive:
    """`domains` lists each domain's elements, `symbols` maps names to functions on single elements."""

    def __init__(self, domains, symbols, logic, batches=()):
        self.domains, self.symbols, self.logic, self.batches = domains, symbols, logic, dict(batches)
        self.independent = logic.reading == "log"

    def rows(self, formula, scope=()):
        """The bindings of the leading foralls that their guards keep, and the body."""
        scopes = [dict(scope)]
        while isinstance(formula, tree.Quantified) and formula.kind == "forall":
            scopes = [inner for outer in scopes for inner in self.bindings(formula, outer, self.batches)]
            formula = formula.body
        return scopes, formula

    def truth(self, formula, scope=()):
        scopes, body = self.rows(formula, scope)
        truths = [self.value(body, row) for row in scopes]
        if body is formula:
            return truths[0]
        if self.independent:
            return (-self.mean_cost(truths)).exp()
        return 1 - self.some(self.logic.forall, [1 - truth for truth in truths])

    def cost(self, formula):
        if self.independent:
            scopes, body = self.rows(formula)
            return self.mean_cost([self.value(body, row) for row in scopes])
        return 1 - self.truth(formula)

    def mean_cost(self, truths):
        return sum((-t.log() if t > 0 else 100 * ONE for t in truths), 0 * ONE) / max(len(truths), 1)

    def bindings(self, node, scope, batches=()):
        ranges = []
        for binder in node.binders:
            elements = self.domains[binder.domain]
            if binder.domain in batches:
                elements = [elements[row] for row in batches[binder.domain]]
            ranges.append(
                [dict(zip(binder.names, e if binder.aligned else [e], strict=True)) for e in elements]
            )
        rows = [reduce(operator.or_, parts, scope) for parts in itertools.product(*ranges)]
        classical = Naive(self.domains, self.symbols, Logic())
        return [row for row in rows if classical.value(node.guard, row) == 1]

    def term(self, node, scope):
        match node:
            case tree.Name(name):
                return scope[name] if name in scope else self.symbols[name]
            case tree.Value(value):
                return value
            case tree.Arithmetic(sign, (left, right)):
                return SIGNS[sign](self.term(left, scope), self.term(right, scope))
        return self.symbols[node.function](*(self.term(part, scope) for part in node.parts))

    def value(self, node, scope):
        logic = self.logic
        match node:
            case tree.Truth(value):
                return ONE * value
            case tree.Atom(name, parts):
                return ONE * self.symbols[name](*(self.term(part, scope) for part in parts))
            case tree.Compare(sign, (left, right)):
                return ONE * SIGNS[sign](self.term(left, scope), self.term(right, scope))
            case tree.Member((term, *options)):
                return ONE * (self.term(term, scope) in [self.term(option, scope) for option in options])
            case tree.Quantified(kind, k):
                truths = [self.value(node.body, row) for row in self.bindings(node, scope)]
                if kind == "exists":
                    return self.some(logic.exists, truths)
                if kind == "forall":
                    return 1 - self.some(logic.inner_forall, [1 - truth for truth in truths])
                return self.count(kind, k, truths)
        parts = [self.value(part, scope) for part in node.parts]
        match node:
            case tree.Not():
                return 1 - parts[0]
            case tree.And():
                return reduce(TNORMS[logic.tnorm], parts)
            case tree.Or():
                return 1 - reduce(TNORMS[logic.disjunction or logic.tnorm], [1 - part for part in parts])
            case tree.Implies():
                return self.implies(*parts)
            case tree.Iff():
                return self.iff(*parts)
            case tree.Xor():
                return reduce(lambda a, b: 1 - self.iff(a, b), parts)
        return self.count(node.kind, node.k, parts)

    def implies(self, a, b):
        form, tnorm = self.logic.arrow
        if form == "residual":
            return ONE if a <= b else b / a if tnorm == "product" else b
        material = 1 - TNORMS[tnorm](a, 1 - b)
        if form == "material":
            return material
        low, middle, high = ((self.logic.slope * (t - 0.5)).sigmoid() for t in (0 * ONE, material, ONE))
        return (middle - low) / (high - low)

    def iff(self, a, b):
        return TNORMS[self.logic.tnorm](self.implies(a, b), self.implies(b, a))

    def some(self, aggregator, truths):
        if not truths:
            return 0 * ONE
        truths = torch.stack(truths)
        if self.independent:
            return 1 - (1 - truths).prod()
        if isinstance(aggregator, PMean):
            return (
                (truths[truths > 0] ** aggregator.p).sum().div(len(truths)) ** (1 / aggregator.p)
                if truths.any()
                else 0 * ONE
            )
        if isinstance(aggregator, LogMeanExp):
            return (truths * aggregator.sharpness).exp().mean().log() / aggregator.sharpness
        return truths.mean() if aggregator == "mean" else truths.max()

    def count(self, kind, k, truths):
        if self.independent:
            chances = [ONE]
            for t in truths:
                chances = [a * (1 - t) + b * t for a, b in zip([*chances, 0], [0, *chances], strict=True)]
            return sum(
                {"atleast": chances[k:], "atmost": chances[: k + 1], "exactly": chances[k : k + 1]}[kind],
                0 * ONE,
            )
        ordered = [ONE, *sorted(truths, reverse=True), *[0 * ONE] * (k + 1)]
        least, most = ordered[k], 1 - ordered[k + 1]
        return {"atleast": least, "atmost": most, "exactly": TNORMS[self.logic.tnorm](least, most)}[kind]
