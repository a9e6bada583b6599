"""A quantifier's body: connectives over leaves, closed into one block that can run in chunks."""

from functools import cache
from itertools import product

import torch

from tollens.theory.logic.aggregators import Aggregator, PMean
from tollens.theory.plan.algebra import Truth
from tollens.theory.plan.atoms import Field
from tollens.theory.plan.graph import Graph, Node, frontier, schedule
from tollens.theory.plan.grids import Axes, Axis, dims_in, in_order
from tollens.theory.run.blocks import Block
from tollens.theory.run.contraction import MAX_POWER, Contraction
from tollens.theory.run.outputs import complement

MAX_TERMS = 16
MAX_NODES = 200
"""A body with more nodes than this, or that expands to more terms, is not tried as a contraction."""

Polynomial = list[tuple[int, tuple[Node, ...]]]


class Body:
    """A graph of its own, whose inputs stand for the leaves: nodes of the plan, each with its axes."""

    def __init__(self) -> None:
        self.graph = Graph()
        self.axes: Axes = ()

    def leaf(self, field: Field) -> Truth:
        self.axes = in_order(self.axes, field.axes)
        truth = Truth(*(self.graph.input((side, field.axes)) for side in field.truth))
        for outer, inner, other in zip(field.truth, truth, ~truth, strict=True):
            if outer.op is complement:
                self.graph.complements[inner] = other
        return truth

    def close(
        self,
        outputs: list[Node],
        axes: Axes,
        aggregator: Aggregator | None = None,
        pooled: Axes = (),
        *,
        segmented: bool = False,
    ) -> tuple[Block, list[tuple[Node, Axes]]]:
        """The block that computes `outputs` over a grid, and the leaves that it needs."""
        inputs = frontier(outputs)
        leaves = [node.args[0] for node in inputs]
        dims = tuple(dims_in(own, axes) for _, own in leaves)
        block = Block(
            schedule(inputs, outputs), dims, aggregator, tuple(sorted(dims_in(pooled, axes))), segmented
        )
        power = aggregator.p if isinstance(aggregator, PMean) else 0
        if 1 <= power <= MAX_POWER and not segmented and len(self.graph.nodes) <= MAX_NODES:
            block.contraction = _contraction(inputs, outputs[0], axes, pooled, power)
        return block, leaves


def _contraction(
    inputs: list[Node], output: Node, axes: Axes, pooled: Axes, power: float
) -> Contraction | None:
    """The body as a sum of products whose factors each vary along only some of the axes, if it is one."""

    @cache
    def spans(node: Node) -> frozenset[frozenset[Axis]]:
        """The axes of each leaf below a node."""
        if node.op is None:
            return frozenset([frozenset(node.args[0][1])])
        return frozenset().union(*map(spans, node.operands()))

    def varies(node: Node) -> frozenset[Axis]:
        return frozenset().union(*spans(node))

    @cache
    def expanded(node: Node) -> Polynomial:
        terms: Polynomial = []
        if varies(node) in spans(node):  # it costs no more than one of its leaves
            pass
        elif node.op is torch.mul:
            terms = [(a * b, left + right) for (a, left), (b, right) in product(*map(expanded, node.args))]
        elif node.op is complement:
            terms = [(1, ()), *((-sign, factors) for sign, factors in expanded(node.args[0]))]
        return terms if 0 < len(terms) <= MAX_TERMS else [(1, (node,))]

    terms = expanded(output)
    factors = list(dict.fromkeys(factor for _, chosen in terms for factor in chosen))
    if not pooled or (power > 1 and len(terms) > 1) or any(varies(factor) == set(axes) for factor in factors):
        return None
    return Contraction(
        schedule(inputs, factors),
        tuple(tuple(sorted(dims_in(tuple(varies(factor)), axes))) for factor in factors),
        tuple((sign, tuple(map(factors.index, chosen))) for sign, chosen in terms),
        tuple(dim for dim, axis in enumerate(axes) if axis not in pooled),
        power,
    )
