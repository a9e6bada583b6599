"""Builds the plan for each thing that a theory is asked, and runs it."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from tollens.core.errors import InputError
from tollens.theory import balance
from tollens.theory.balance import Watched
from tollens.theory.checking import Checked
from tollens.theory.elements import gather, tensors
from tollens.theory.logic import logarithms
from tollens.theory.logic.logics import CLASSICAL, Logic
from tollens.theory.plan.calls import Calls, Stored
from tollens.theory.plan.context import Context, Source
from tollens.theory.plan.formulas import Formulas
from tollens.theory.plan.frames import over
from tollens.theory.plan.graph import Node, frontier, schedule, settled
from tollens.theory.plan.grids import Axes, Index
from tollens.theory.plan.heads import Heads
from tollens.theory.plan.shapes import Group, Shaper, leading
from tollens.theory.store import Store
from tollens.theory.supervision import Supervised
from tollens.theory.symbols import Head


def _stamp(watched: list[Tensor]) -> list[tuple[int, bool]]:
    return [(tensor._version, tensor.requires_grad) for tensor in watched]


class Plan:
    """A program, with the part that depends only on unchanging data split off and run once.

    Attributes:
        streams: The names whose rows a batch may choose, each with its number of rows.
        keys: What a run takes from the call, or else from the store.
    """

    def __init__(self, context: Context, outputs: Sequence[Node]) -> None:
        self.streams = context.streams
        self._store: Store = context.vocabulary.store
        self._skipped = len(context.checks)
        roots = settled([*context.checks, *outputs])
        inputs = frontier(roots, lambda node: not node.varies)
        fixed, varying = ([node for node in inputs if node.varies == varies] for varies in (False, True))
        self.keys = [node.args[0] for node in varying]
        self._program = schedule([*fixed, *varying], roots)
        sources = frontier(fixed)
        self._setup = schedule(sources, fixed)
        self._sources = [self._store.get(node.args[0]) for node in sources]
        self._watched = [t for source in self._sources for t in tensors(source) if not t.is_inference()]
        self._stamp = _stamp(self._watched)
        self._fixed: Sequence[Any] | None = None

    def is_stale(self) -> bool:
        """Whether the data that it takes as unchanging was changed in place."""
        return _stamp(self._watched) != self._stamp

    def run(self, given: Mapping[Hashable, Any]) -> Sequence[Any]:
        if self._fixed is None:
            # What is kept must serve later calls, whatever mode this one is in.
            autocast = torch.autocast(self._store.like.device.type, enabled=False)
            with torch.inference_mode(False), torch.no_grad(), autocast:
                self._fixed = self._setup.run(*self._sources)
        inputs = [given[key] if key in given else self._store.get(key) for key in self.keys]
        return self._program.run(*self._fixed, *inputs)[self._skipped :]


def _weighted(costs: Tensor, weights: Tensor) -> Tensor:
    return torch.dot(costs, weights) if costs.dtype is weights.dtype else (costs * weights).sum()


def _total(*terms: Tensor) -> Tensor:
    return terms[0] + terms[1] if len(terms) == 2 else torch.stack(terms).sum()


def _in_rule_order(order: Tensor, *vectors: Tensor) -> Tensor:
    return torch.cat(vectors)[order]


def _same_length(title: str, labels: Tensor, *sizes: int) -> None:
    if any(size != len(labels) for size in sizes):
        raise InputError(f"{title}: y has {len(labels)} rows, and X has {sizes[0]}")


def _log(truth: Tensor) -> Tensor:
    return logarithms.revealed(logarithms.safe_log(truth))


class Planner:
    """Adds the parts of one plan. They share every call."""

    def __init__(self, context: Context) -> None:
        self.context, self.graph = context, context.graph
        self.heads = Heads(Calls(context))

    def total(self, terms: Sequence[Node]) -> Node:
        """The sum of scalars, as a tensor that the caller may change."""
        if not terms:
            return self.graph(Tensor.new_zeros, self.context.like, (), varies=True)
        return terms[0] if len(terms) == 1 else self.graph(_total, *terms)

    def _results(self, group: Group) -> tuple[Node, Node, bool]:
        """The cost and the truth of a group's rules, and whether they lie along an axis."""
        (holds, fails), axes = Formulas(self.heads, group.rules, group.logic).whole(group.shape)
        if group.logic.in_log_space:
            return self.graph(torch.neg, holds), self.graph(torch.exp, holds), bool(axes)
        return fails, holds, bool(axes)

    def penalty(self, groups: Sequence[Group]) -> Node:
        """The weighted sum of the rules' costs."""
        terms = []
        for group in groups:
            cost, _, stacked = self._results(group)
            weights = [float(checked.rule.weight) for checked in group.rules]
            if stacked:
                terms.append(self.graph(_weighted, cost, self.context.vector(weights)))
            else:
                terms.append(cost if sum(weights) == 1 else self.graph(torch.mul, cost, sum(weights)))
        return self.total(terms)

    def each(self, groups: Sequence[Group]) -> tuple[Node, Node]:
        """Each rule's cost before its weight, and each rule's truth."""
        graph = self.graph
        if not groups:
            return self.context.like, self.context.like
        places = [position for group in groups for position in group.positions]
        order = self.context.vector(sorted(range(len(places)), key=places.__getitem__))
        results = [(self._results(group), len(group.rules)) for group in groups]
        costs, truths = (
            graph(
                _in_rule_order, order, *(graph(Tensor.expand, nodes[part], size) for nodes, size in results)
            )
            for part in range(2)
        )
        return costs, truths

    def census(self, group: Group, keep: int) -> Node:
        return Formulas(self.heads, group.rules, CLASSICAL).census(group.shape, keep)

    def query(self, checked: Checked, logic: Logic, *, log: bool) -> Node:
        """A formula's truth, or its logarithm, with one axis for each free variable."""
        context, graph = self.context, self.graph
        variables = {
            name: over(context, checked.sorts[int(name)], name, checked.rule, batched=True)
            for name in checked.free
        }
        wanted: Axes = tuple(variable.picks.axes[0] for variable in variables.values())
        shaper = Shaper(context.vocabulary, logic)
        shape = (shaper.rule if leading(checked.formula)[0] else shaper.formula)(checked.formula)
        (holds, _), axes = Formulas(self.heads, [checked], logic).field(shape, variables)
        if logic.in_log_space:
            holds = graph(logarithms.revealed, holds)
        if log != logic.in_log_space:
            holds = graph(_log if log else torch.exp, holds)
        whole = graph(Tensor.expand, context.aligned(holds, axes, wanted), context.sizes(wanted))
        return graph(torch.clone, whole, varies=True)

    def supervised(self, supervised: Supervised) -> Node:
        """One weighted loss."""
        context, graph, replaced = self.context, self.graph, self.context.request.replaced
        relabelled = supervised.labels in replaced
        if not (relabelled or context.vocabulary.store.has(supervised.labels)):
            raise InputError(f"{supervised.title} has no labels; pass {supervised.name}=(X, y)")
        # Labels that stay as declared stay with their own inputs, whatever replaces the domain's.
        shared = [
            key is not None and own not in replaced and (relabelled or key not in replaced)
            for own, key in supervised.inputs
        ]
        keys = [
            key if key and share else own for (own, key), share in zip(supervised.inputs, shared, strict=True)
        ]
        if relabelled and supervised.head is not None and len(keys) == 1 and keys[0] not in replaced:
            # New labels that come with a new batch of the function's domain are that batch's.
            keys = [key if (key := supervised.head.sorts[0].source) in replaced else keys[0]]
        if absent := [key for key in keys if not (key in replaced or context.vocabulary.store.has(key))]:
            raise InputError(f"{supervised.title} has no inputs; pass {absent[0].partition(':')[2]}=batch")
        sources, labels = [context.source(key) for key in keys], context.data(supervised.labels)
        if relabelled:
            context.checks[graph(_same_length, supervised.title, labels, *(s.size for s in sources))] = None
        rows = context.batch(supervised.name)
        if rows is None and supervised.stream is not None and all(shared):
            rows = context.batch(supervised.stream)
        complete = supervised.complete and not relabelled
        if rows is None and not (relabelled or complete):
            rows = context.data(supervised.labelled)
        targets = graph(supervised.targets, labels if rows is None else graph(gather, labels, rows), complete)
        loss = graph(supervised.loss, self._outputs(supervised, sources, rows), targets)
        return loss if supervised.weight == 1 else graph(torch.mul, loss, float(supervised.weight))

    def _outputs(self, supervised: Supervised, sources: list[Source], rows: Node | None) -> Node:
        context, graph, heads = self.context, self.graph, self.heads
        axis = context.axis(sources[0].size if rows is None else graph(len, rows), ["labelled"])
        arguments = [Stored(source, Index(rows, (axis,)), axis.key) for source in sources]
        if supervised.head is None:
            result = heads.calls.use(supervised.callee, arguments, supervised.title)

            def locate() -> tuple[Node, Index]:
                source, index = heads.calls.locate(result)
                return source.data, index
        else:
            reader = heads.called(supervised.head, arguments, supervised.title)
            heads.users(reader).setdefault(supervised.column or 0, supervised.title)

            def locate() -> tuple[Node, Index]:
                return heads.raw(reader, known=False)

        def make() -> Node:
            table, index = locate()
            return table if index.rows is None else graph(gather, table, index.rows)

        return graph.later(supervised, make, 1)

    def outputs(self, head: Head, elements: Sequence[Stored], name: str, *, truths: bool = False) -> Node:
        """A head's checked outputs, one row for each tuple of `elements`; or its `truths`, by column."""
        graph, heads = self.graph, self.heads
        reader = heads.called(head, elements, f"predicate {head.name!r}")
        heads.users(reader).setdefault(0, f"the predictions on {name!r}")

        def make() -> Node:
            table, index = heads.raw(reader, known=False)
            table = heads.truths(head, table, "fuzzy").holds if truths else table
            return (
                table
                if index.rows is None
                else graph(torch.index_select, table, -1 if truths else 0, index.rows)
            )

        return graph.later((reader, truths), make, 1)

    def shares(self, watched: Watched) -> tuple[Node, Node]:
        """A head's mean prediction over the call's batch of some elements, and their number."""
        context, elements = self.context, []
        for place, (name, key, size) in enumerate(watched.populations):
            if size is None and key not in context.request.replaced:
                raise InputError(f"{name!r} has no elements; declare its data, or pass {name}=batch")
            if size is not None:
                context.streams[name] = size
            source, rows = context.source(key), context.batch(name)
            axis = context.axis(source.size if rows is None else self.graph(len, rows), [f"watched {place}"])
            elements.append(Stored(source, Index(rows, (axis,)), axis.key))
        truths = self.outputs(watched.head, elements, name, truths=True)
        return self.graph(balance.mean_shares, truths), elements[0].picks.axes[0].size

    def imbalance(self, watched: Watched, *, own: bool) -> Node:
        """How far predicted shares are from their band: the call's `own`, or else that of the labels."""
        band = self.graph.input(watched if own else f"band:{watched.head.name}")
        shares, rows = self.shares(watched)
        return self.graph(balance.imbalance, shares, band, rows, watched.populations[0].size or math.inf)
