"""Plans the calls of users' functions, so that each runs once on the distinct arguments that are needed.

Uses are only recorded while formulas are lowered. How a function is called is settled afterwards, when all
of its uses are known.
"""

import math
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from tollens.theory.elements import gather
from tollens.theory.plan.context import Context, Source
from tollens.theory.plan.graph import Node
from tollens.theory.plan.grids import Axes, Index, as_met, dims_in, in_order, is_whole
from tollens.theory.run import joins
from tollens.theory.run.calling import Call
from tollens.theory.symbols import Callee


class Stored(NamedTuple):
    """Elements picked from a source. They differ whenever the variables in `key` do."""

    source: Source
    picks: Index
    key: frozenset[str]


class Result(NamedTuple):
    """What a function gives for its arguments."""

    callee: Callee
    arguments: tuple["Element", ...]


Element = Stored | Result


class Table(NamedTuple):
    """The outputs of one call.

    Attributes:
        inputs: The sources of its arguments.
        rows: For a function of one argument, the rows that it was called on, if not all.
        whole: Whether it has a row for every tuple of inputs, in row-major order.
        places: Otherwise, the index into it for each demand.
    """

    outputs: Source
    inputs: tuple[Source, ...]
    rows: Node | None
    whole: bool
    places: dict[Hashable, Node | None]


def leaves(element: Element) -> list[Stored]:
    if isinstance(element, Stored):
        return [element]
    return [leaf for argument in element.arguments for leaf in leaves(argument)]


def axes_of(*elements: Element) -> Axes:
    return in_order(*(leaf.picks.axes for element in elements for leaf in leaves(element)))


def level_of(*elements: Element) -> int:
    """How many calls must finish, one after another, before these elements' rows are known."""
    nodes: list[Node | None] = []
    for source, (rows, axes), _ in (leaf for element in elements for leaf in leaves(element)):
        nodes += [source.data, rows, *(axis.size for axis in axes)]
    return max((node.level for node in nodes if node is not None), default=0)


def _group_of(result: Result) -> tuple:
    """Uses share a call if their arguments have the same sources, and neither waits for the other."""
    origins = tuple(a.source if isinstance(a, Stored) else _group_of(a) for a in result.arguments)
    return result.callee, origins, level_of(result)


def _demand(indexes: list[Index]) -> Hashable:
    """Equal for uses that need the same tuples in the same order, whatever their axes are called."""
    axes = as_met(indexes)
    return tuple((index.rows, dims_in(index.axes, axes)) for index in indexes), tuple(a.size for a in axes)


def _is_distinct(result: Result) -> bool:
    key = frozenset().union(*(leaf.key for leaf in leaves(result)))
    return all(axis.key <= key for axis in axes_of(result))


class Calls:
    """The uses of functions in one plan."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self._uses: dict[tuple, dict[Result, None]] = {}
        self._users: dict[tuple, str] = {}
        self.tables: dict[tuple, Table] = {}

    def use(self, callee: Callee, arguments: Iterable[Element], user: str) -> Result:
        """Record that `user` needs a function's result."""
        result = Result(callee, tuple(arguments))
        group = _group_of(result)
        self._uses.setdefault(group, {})[result] = None
        self._users.setdefault(group, user)
        return result

    def locate(self, element: Element) -> tuple[Source, Index]:
        """Where an element's values are. Ask only when every use is recorded."""
        if isinstance(element, Stored):
            return element.source, element.picks
        table, index = self.find(element)
        return table.outputs, index

    def find(self, result: Result) -> tuple[Table, Index]:
        """The call that serves a use, and the use's rows in its outputs."""
        table = self._table(_group_of(result))
        indexes = self._indexes(result)
        if table.whole:
            return table, self.context.combine(indexes, [source.size for source in table.inputs])
        return table, Index(table.places[_demand(indexes)], as_met(indexes))

    def _indexes(self, result: Result) -> list[Index]:
        return [self.locate(argument)[1] for argument in result.arguments]

    def _table(self, group: tuple) -> Table:
        if group not in self.tables:
            first = (*group[:2], 0)
            earlier = self._table(first) if group != first and first in self._uses else None
            self.tables[group] = earlier if earlier is not None and earlier.whole else self._call(group)
        return self.tables[group]

    def _call(self, group: tuple) -> Table:
        context, graph, callee = self.context, self.context.graph, group[0]
        uses = list(self._uses[group])
        inputs = tuple(self.locate(argument)[0] for argument in uses[0].arguments)
        demands = {_demand(indexes): indexes for indexes in map(self._indexes, uses)}
        places: dict[Hashable, Node | None] = dict.fromkeys(demands)
        rows: list[Node | None]
        dims: tuple[joins.Dims, ...]
        if whole := any(
            is_whole(indexes) or self._is_kept(callee, inputs, indexes) for indexes in demands.values()
        ):
            rows, dims = [None] * len(inputs), tuple((dim,) for dim in range(len(inputs)))
            sizes = graph.pack([source.size for source in inputs])
        elif len(demands) == 1 and all(map(_is_distinct, uses)):
            (indexes,) = demands.values()
            rows = [index.rows for index in indexes]
            dims = tuple(dims_in(index.axes, as_met(indexes)) for index in indexes)
            sizes = context.sizes(as_met(indexes))
        else:
            lists = graph.pack([context.columns(indexes) for indexes in demands.values()])
            union = graph(joins.union, lists, graph.pack([source.size for source in inputs]))
            rows, dims = [graph.item(union, 1, place) for place in range(len(inputs))], ((0,),) * len(inputs)
            sizes = graph.pack([graph.item(union, 0)])
            places = {demand: graph.item(union, 2, place) for place, demand in enumerate(demands)}
        call = Call(callee.function, self._users[group], context.parameters)
        if len(inputs) == 1 or (set(dims) == {(0,)} and all(own is None or own.op is None for own in rows)):
            # No argument is repeated, so none is larger than its source and there is nothing to chunk.
            data = [
                s.data if own is None else graph(gather, s.data, own)
                for s, own in zip(inputs, rows, strict=True)
            ]
            outputs = graph(call.aligned, *data, varies=not callee.fixed)
        else:
            sources = graph.pack([source.data for source in inputs])
            outputs = graph(call.grid, sources, graph.pack(rows), dims, sizes, varies=not callee.fixed)
        return Table(Source(outputs, graph(math.prod, sizes)), inputs, rows[0], whole, places)

    def _is_kept(self, callee: Callee, inputs: tuple[Source, ...], indexes: list[Index]) -> bool:
        """A fixed function of unchanging data runs once on all of it, not again on each batch."""
        data, rows = inputs[0].data, indexes[0].rows
        batch = rows is not None and rows.op is None and rows.varies
        return callee.fixed and len(inputs) == 1 and data.op is None and not data.varies and batch
