"""Where each variable's elements lie in the current grid, and how quantifiers and guards change it."""

import math
import operator
from collections.abc import Sequence
from typing import NamedTuple

import torch

from tollens.core.errors import InputError
from tollens.syntax import Rule, tree
from tollens.theory.checking import Checked
from tollens.theory.domains import Sort
from tollens.theory.elements import gather
from tollens.theory.logic.pools import Segments
from tollens.theory.plan.calls import Stored
from tollens.theory.plan.context import Context
from tollens.theory.plan.graph import Node
from tollens.theory.plan.grids import Axes, Axis, Index, in_order
from tollens.theory.plan.shapes import Scope, is_join
from tollens.theory.run import joins
from tollens.theory.run.blame import Blame
from tollens.theory.symbols import Sparse

Variables = dict[str, Stored]


class Rows(NamedTuple):
    """The rows of a quantifier, after its guards.

    Attributes:
        variables: Every variable that its body sees.
        pooled: The axes that it pools whole.
        segmented: The axis, if any, along which outer variables change too.
        outer: The outer axes that `segmented` took in. Each of their cells is one segment.
        total: The number of rows that a mean divides by, if more than are listed.
    """

    variables: Variables
    pooled: Axes
    segmented: Axes
    outer: Axes
    segments: Node | None
    total: Node | None


def over(context: Context, sort: Sort, name: str, rule: Rule | None, *, batched: bool) -> Stored:
    """A variable that runs through a domain, or through the call's batch of it."""
    if sort.size is None and sort.source not in context.request.replaced:
        cause = f"{sort.name!r} has no elements; declare its data, or pass {sort.name}=batch"
        raise InputError(cause) if rule is None else rule.error(cause)
    source = context.source(sort.source)
    rows = None if sort.subset is None else context.data(sort.subset)
    if batched and (batch := context.batch(sort.name)) is not None:
        rows = batch if rows is None else context.graph(gather, rows, batch)
    axis = context.axis(source.size if rows is None else context.graph(len, rows), [name])
    return Stored(source, Index(rows, (axis,)), axis.key)


class Frame:
    """A quantifier's grid while its guards narrow it. Each guard merges the axes that it reads into one."""

    def __init__(self, context: Context, checked: Checked, outer: Variables, scope: Scope) -> None:
        self.context, self.graph, self.checked, self.scope = context, context.graph, checked, scope
        self.variables = dict(outer)
        self._merged: dict[
            Axis, dict[Axis, Node]
        ] = {}  # for each new axis, its positions along the first ones
        self._share: Node | None = None  # of the first relation's tuples, in a batch of them
        self.joins: list[tree.Atom] = [g for g in scope.guards if is_join(g, context.vocabulary)]  # type: ignore[misc]
        # A batch of a relation's tuples takes the place of a batch of each variable that the joins bind.
        aligned = {tree.Name(name) for binder in scope.binders if binder.aligned for name in binder.names}
        self._joined = {part for atom in self.joins for part in atom.parts}
        self._driven = scope.kind == "leading" and bool(self.joins) and not aligned & self._joined
        for binder in scope.binders:
            self._bind(binder)
        self._bound = in_order(
            *(self.variables[n].picks.axes for binder in scope.binders for n in binder.names)
        )

    def _bind(self, binder: tree.Binder) -> None:
        context, leading = self.context, self.scope.kind == "leading"
        if binder.domain is None:
            for name in binder.names:
                joined = self._driven and tree.Name(name) in self._joined
                sort = self.checked.sorts[int(name)]
                batched = leading and not (joined and self.joins[0].predicate in context.request.batched)
                self.variables[name] = over(context, sort, name, self.checked.rule, batched=batched)
                if leading and not joined and sort.size is not None:
                    context.streams[sort.name] = sort.size
        elif binder.domain in context.vocabulary.aligned:
            aligned = context.vocabulary.aligned[binder.domain]
            sources = [context.source(key) for key in aligned.sources]
            rows = self._batch(binder.domain, aligned.size) if leading else None
            axis = context.axis(sources[0].size if rows is None else self.graph(len, rows), binder.names[:1])
            for name, source in zip(binder.names, sources, strict=True):
                self.variables[name] = Stored(source, Index(rows, (axis,)), axis.key)
        else:
            relation, tuples = self._tuples(binder.domain, batched=leading)
            axis = context.axis(self.graph(len, tuples), binder.names)
            for place, (name, sort) in enumerate(zip(binder.names, relation.sorts, strict=True)):
                column = self.graph(torch.select, tuples, 1, place)
                self.variables[name] = Stored(
                    context.source(sort.source), Index(column, (axis,)), frozenset([name])
                )

    def _batch(self, name: str, size: int) -> Node | None:
        self.context.streams[name] = size
        return self.context.batch(name)

    def _tuples(self, name: str, *, batched: bool) -> tuple[Sparse, Node]:
        relation = self.context.vocabulary.predicates[name]
        assert isinstance(relation, Sparse)
        tuples = self.context.data(relation.tuples)
        batch = self._batch(name, relation.size) if batched else None
        return relation, tuples if batch is None else self.graph(gather, tuples, batch)

    def next_join(self, waiting: list[tree.Atom]) -> tree.Atom:
        """The first relation that shares a variable with an earlier one, so that no grid is made."""

        def connected(atom: tree.Atom) -> bool:
            names = [part.name for part in atom.parts if isinstance(part, tree.Name)]
            return any(self.variables[name].picks.axes[0] in self._merged for name in names)

        return next(filter(connected, waiting), waiting[0])

    def join(self, atom: tree.Atom, indexes: Sequence[Index]) -> Axis:
        """Keep the cells at which a relation holds for the row numbers in `indexes`."""
        graph, first = self.graph, self._driven and not self._merged
        relation, tuples = self._tuples(atom.predicate, batched=first)
        if first and atom.predicate in self.context.request.batched:
            self._share = graph(operator.truediv, graph(len, tuples), max(relation.size, 1))
        places: dict[Axes, list[int]] = {}
        for place, index in enumerate(indexes):
            places.setdefault(index.axes, []).append(place)
        # Whole domains come last: they drop no tuple, and the others may drop most.
        order = sorted(places, key=lambda axes: all(indexes[place].rows is None for place in places[axes]))
        wanted = graph.pack([graph.pack([indexes[place].rows for place in places[axes]]) for axes in order])
        sizes = graph.pack([self.context.cells(axes) for axes in order])
        columns = tuple(tuple(places[axes]) for axes in order)
        joined = graph(joins.join, tuples, columns, wanted, sizes, Blame(self.checked.rule))
        return self._merge(joined, {axes[0]: place for place, axes in enumerate(order) if axes})

    def keep(self, truth: Node, axes: Axes) -> Axis:
        """Keep the cells at which a crisp truth value holds."""
        joined = self.graph(joins.where, truth, self.context.sizes(axes))
        return self._merge(joined, {axis: place for place, axis in enumerate(axes)})

    def _merge(self, joined: Node, places: dict[Axis, int]) -> Axis:
        graph = self.graph
        new = self.context.axis(graph.item(joined, 0), frozenset().union(*(axis.key for axis in places)))
        positions = {axis: graph.item(joined, 1, place) for axis, place in places.items()}

        def moved(rows: Node | None, axis: Axis) -> Node:
            return positions[axis] if rows is None else graph(gather, rows, positions[axis])

        origins: dict[Axis, Node] = {}
        for axis in places:
            earlier = self._merged.pop(axis) if axis in self._merged else dict.fromkeys([axis])
            origins |= {origin: moved(rows, axis) for origin, rows in earlier.items()}
        self._merged[new] = origins
        for name, (source, (rows, (axis,)), key) in self.variables.items():
            if axis in places:
                self.variables[name] = Stored(source, Index(moved(rows, axis), (new,)), key)
        return new

    def axes(self, outer: Axes = ()) -> Axes:
        """The axes that the bound ones, and those in `outer`, have become."""
        merged = {origin for origins in self._merged.values() for origin in origins}
        return in_order({*self._bound, *outer} - merged, self._merged)

    def listed(self, outer: Axes) -> tuple[Axis, Node | None]:
        """Merge all axes, with those in `outer`, into one. Give it, and each row's cell in the outer grid."""
        axis = self._cross(self.axes(outer))
        return axis, self._cells(axis, outer) if outer else None

    def rows(self) -> Rows:
        graph, context = self.graph, self.context
        bound = set(self._bound)
        mixed = in_order(axis for axis, origins in self._merged.items() if not set(origins) <= bound)
        mixed = (self._cross(mixed),) if len(mixed) > 1 else mixed
        pooled = tuple(axis for axis in self.axes() if axis not in mixed)
        total = None
        if self.scope.implicit:
            total = graph(math.prod, graph.pack([context.cells(self._bound), self._share or 1]))
        if not mixed:
            return Rows(self.variables, pooled, (), (), None, total)
        outer = in_order(set(self._merged[mixed[0]]) - bound)
        segments = graph(Segments, self._cells(mixed[0], outer), context.cells(outer))
        return Rows(self.variables, pooled, mixed, outer, segments, total)

    def _cross(self, axes: Axes) -> Axis:
        return self.keep(self.graph(torch.Tensor.new_ones, self.context.like, ()), axes)

    def _cells(self, axis: Axis, outer: Axes) -> Node | None:
        indexes = [Index(self._merged[axis][origin], (axis,)) for origin in outer]
        return self.context.combine(indexes, [origin.size for origin in outer]).rows
