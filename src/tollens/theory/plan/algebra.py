"""The connectives, as nodes of a graph.

A truth value is a pair of nodes: the degree to which it holds, and to which it fails. Negation swaps them,
and whichever is not needed is never computed.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import NamedTuple

import torch
from torch import Tensor

from tollens.core.precision import trimmed
from tollens.theory.logic import aggregators, logarithms, logspace
from tollens.theory.logic.aggregators import FAILS, HOLDS, Aggregator
from tollens.theory.logic.logics import Logic
from tollens.theory.logic.pools import Pool
from tollens.theory.plan.graph import Graph, Node
from tollens.theory.run.outputs import complement


class Truth(NamedTuple):
    holds: Node
    fails: Node

    def __invert__(self) -> "Truth":
        return Truth(self.fails, self.holds)


Pooled = Callable[[Aggregator], Truth]
"""Applies an aggregator to some rows."""


def _minimum(first: Tensor, second: Tensor) -> Tensor:
    """`torch.minimum`, to the last bit. On large tensors this has a backward pass several times faster."""
    if (
        max(first.numel(), second.numel()) < 2048
        or first.dtype != second.dtype
        or not torch.is_grad_enabled()
    ):
        return torch.minimum(first, second)
    return torch.lerp(first, second, (first.detach() - second.detach()).sign_().add_(1).mul_(0.5))


def _bounded(count: int, *terms: Tensor) -> Tensor:
    """Łukasiewicz's `and` of the first `count` terms, and of the negations of the others."""
    total = reduce(torch.sub, terms[count:], reduce(torch.add, terms[:count]))
    return (total if count == 1 else total - (count - 1)).relu()


def _residuum(tnorm: str, premise: Tensor, conclusion: Tensor) -> Tensor:
    if tnorm == "godel":
        return torch.where(premise <= conclusion, 1, conclusion)
    floor = torch.finfo(premise.dtype).tiny ** 0.5  # below it, the quotient's gradient could overflow
    return torch.where(premise <= conclusion, 1, (conclusion / premise.clamp(min=floor)).clamp(max=1))


def _sigmoidal(truth: Tensor, slope: float) -> Tensor:
    """A sigmoid around one half, stretched to keep 0 and 1."""
    end = truth.new_full((), slope / 4).tanh()
    return trimmed(((truth - 0.5) * (slope / 2)).tanh() / (2 * end) + 0.5, 0, 1)


def _is_zero(truth: Tensor) -> Tensor:
    return (truth == 0) + truth * 0  # the product keeps the gradient defined


def _stack(*values: Tensor) -> Tensor:
    return torch.stack(torch.broadcast_tensors(*values), dim=0)


def _along_first(aggregator: Aggregator, *values: Tensor) -> tuple[Tensor, ...]:
    return aggregator(Pool((0,)), *values)


def _log_crisp(holds: Tensor) -> Tensor:
    return (1 - holds) * logarithms.ZERO


class Algebra(ABC):
    """One logic's connectives on one graph."""

    def __init__(self, graph: Graph, logic: Logic) -> None:
        self.graph, self.logic = graph, logic

    def on(self, graph: Graph) -> "Algebra":
        """The same connectives on another graph."""
        return type(self)(graph, self.logic)

    @abstractmethod
    def of(self, holds: Node) -> Truth:
        """The truth value that holds to this degree."""

    @abstractmethod
    def crisp(self, holds: Node) -> Truth:
        """The truth value of zeros and ones."""

    @abstractmethod
    def conjunction(self, tnorm: str, parts: Sequence[Truth]) -> Truth: ...

    @abstractmethod
    def disjoiner(self, tnorm: str) -> Aggregator:
        """The aggregator that is the t-norm's `or`."""

    @abstractmethod
    def quantifier(self, kind: str) -> Aggregator:
        """The aggregator of "leading", "forall" or "exists"."""

    @abstractmethod
    def count(self, kind: str, k: int, pooled: Pooled) -> Truth: ...

    def implication(self, premise: Truth, conclusion: Truth) -> Truth:
        form, tnorm = self.logic.arrow
        if form == "residual":
            return self.of(self.graph(_residuum, tnorm, premise.holds, conclusion.holds))
        broken = self.conjunction(tnorm, [premise, ~conclusion])
        return ~(
            broken if form == "material" else self.of(self.graph(_sigmoidal, broken.holds, self.logic.slope))
        )

    def equivalence(self, first: Truth, second: Truth) -> Truth:
        return self.conjunction(
            self.logic.tnorm, [self.implication(first, second), self.implication(second, first)]
        )

    def sharp_negation(self, truth: Truth) -> Truth:
        return self.of(self.graph(_is_zero, truth.holds))

    def aggregated(self, aggregator: Aggregator, results: Node) -> Truth:
        """The truth value in what an aggregator returned."""
        sides = [self.graph.item(results, place) for place in range(len(aggregator.sides))]
        if aggregator.sides == (HOLDS, FAILS):
            return Truth(*sides)
        return self.of(sides[0]) if aggregator.sides == (HOLDS,) else ~self.of(sides[0])

    def listed(self, parts: Sequence[Truth]) -> Truth:
        """Several truth values along a new first axis."""
        return Truth(*(self.graph(_stack, *side) for side in zip(*parts, strict=True)))

    def along_first(self, truth: Truth) -> Pooled:
        def pooled(aggregator: Aggregator) -> Truth:
            sides = [truth[side] for side in aggregator.sides]
            return self.aggregated(aggregator, self.graph(_along_first, aggregator, *sides))

        return pooled


class FuzzyAlgebra(Algebra):
    """Degrees between 0 and 1."""

    def of(self, holds: Node) -> Truth:
        return Truth(holds, self.graph(complement, holds))

    def crisp(self, holds: Node) -> Truth:
        return self.of(holds)

    def conjunction(self, tnorm: str, parts: Sequence[Truth]) -> Truth:
        if tnorm == "lukasiewicz":
            # Subtracting `b` is one operation less than adding `1 - b`.
            derived = [part.holds.op is complement or part.holds in self.graph.complements for part in parts]
            derived[0] &= not all(derived)
            added = [part.holds for part, flag in zip(parts, derived, strict=True) if not flag]
            taken = [part.fails for part, flag in zip(parts, derived, strict=True) if flag]
            return self.of(self.graph(_bounded, len(added), *added, *taken))
        op: Callable = torch.mul if tnorm == "product" else _minimum
        return self.of(reduce(partial(self.graph, op), [part.holds for part in parts]))

    def equivalence(self, first: Truth, second: Truth) -> Truth:
        if self.logic.arrow == ("material", "lukasiewicz"):  # one of the two implications is 1
            return ~self.of(self.graph(torch.abs, self.graph(torch.sub, first.holds, second.holds)))
        return super().equivalence(first, second)

    def disjoiner(self, tnorm: str) -> Aggregator:
        if tnorm == "product":
            return aggregators.ProbabilisticSum()
        return aggregators.Extreme() if tnorm == "godel" else aggregators.BoundedSum()

    def quantifier(self, kind: str) -> Aggregator:
        return self.logic.aggregator({"leading": "forall", "forall": "inner_forall"}.get(kind, kind))

    def count(self, kind: str, k: int, pooled: Pooled) -> Truth:
        if kind == "atleast":
            return pooled(aggregators.AtLeast(k))
        at_most = ~pooled(aggregators.AtLeast(k + 1))
        if kind == "atmost":
            return at_most
        return self.conjunction(self.logic.tnorm, [pooled(aggregators.AtLeast(k)), at_most])


class _InLogs(Algebra):
    """Logarithms of probabilities of independent events."""

    def crisp(self, holds: Node) -> Truth:
        return Truth(self.graph(_log_crisp, holds), self.graph(torch.mul, holds, logarithms.ZERO))

    def quantifier(self, kind: str) -> Aggregator:
        return logspace.MeanLog() if kind == "leading" else self.disjoiner("product")

    def count(self, kind: str, k: int, pooled: Pooled) -> Truth:
        return pooled(logspace.CountIndependent(kind, k))


class LogAlgebra(_InLogs):
    """Works out both sides of every connective, and so is exact however small either is."""

    _equivalences = 0

    def equivalence(self, first: Truth, second: Truth) -> Truth:
        truth = super().equivalence(first, second)
        self._equivalences += 1
        if self._equivalences <= 2:
            return truth
        # Each one reads both sides twice, which doubles the rounding that keeps them from summing to 1.
        total = self.graph(torch.logaddexp, *truth)
        return Truth(*(self.graph(torch.sub, side, total) for side in truth))

    def of(self, holds: Node) -> Truth:
        return Truth(holds, self.graph(logarithms.complement, holds))

    def conjunction(self, tnorm: str, parts: Sequence[Truth]) -> Truth:
        def both(first: Truth, second: Truth) -> Truth:
            only_second_fails = self.graph(torch.add, first.holds, second.fails)
            fails = self.graph(torch.logaddexp, first.fails, only_second_fails)
            return Truth(self.graph(torch.add, first.holds, second.holds), fails)

        return reduce(both, parts)

    def disjoiner(self, tnorm: str) -> Aggregator:
        return logspace.AnyIndependent()


class QuickLogAlgebra(_InLogs):
    """A conjunction is a sum, and its other side follows from that. Where that underflows, it is NaN.

    It needs logarithms that keep their digits near 0, which those of counts do not.
    """

    def of(self, holds: Node) -> Truth:
        return Truth(holds, self.graph(logarithms.complement, holds, math.nan))

    def conjunction(self, tnorm: str, parts: Sequence[Truth]) -> Truth:
        return self.of(reduce(partial(self.graph, torch.add), [part.holds for part in parts]))

    def disjoiner(self, tnorm: str) -> Aggregator:
        return logspace.AllFail()


def algebra_of(graph: Graph, logic: Logic) -> Algebra:
    return LogAlgebra(graph, logic) if logic.in_log_space else FuzzyAlgebra(graph, logic)
