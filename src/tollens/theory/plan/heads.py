"""From the outputs of a head to tables of truth values."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch.nn import functional

from tollens.syntax import Rule
from tollens.theory.elements import gather
from tollens.theory.logic import logarithms
from tollens.theory.logic.logics import PRESETS, Reading
from tollens.theory.plan.algebra import Truth, algebra_of
from tollens.theory.plan.calls import Calls, Element, Result, Stored, axes_of, level_of
from tollens.theory.plan.graph import Node
from tollens.theory.plan.grids import Axes, Index, in_order
from tollens.theory.run import outputs
from tollens.theory.symbols import Head

UNBOUND_WIDTH = 32
"""Up to this many columns are split all at once, which has a cheaper gradient than picking each."""


class Reader(NamedTuple):
    """One use of a head: on the result of a call, or at an index into a `table`.

    `own` says that the rows of the table are those of the head's domains.
    """

    head: Head
    at: Result | Index
    table: Node | None = None
    own: bool = True

    @property
    def axes(self) -> Axes:
        return axes_of(self.at) if isinstance(self.at, Result) else in_order(self.at.axes)

    @property
    def level(self) -> int:
        if isinstance(self.at, Result):
            return level_of(self.at)
        return max([0, *(node.level for node in (self.at.rows, *(a.size for a in self.at.axes)) if node)])


class Heads:
    """The uses of heads in one plan.

    Attributes:
        computed: The checked outputs of each head, once its readers are settled.
    """

    def __init__(self, calls: Calls) -> None:
        self.calls, self.context, self.graph = calls, calls.context, calls.context.graph
        self._users: dict[Reader, dict[int, Rule | str]] = {}
        self._checks: dict[tuple[Head, Node], outputs.Check] = {}
        self.computed: dict[Head, dict[Node, None]] = {}

    def users(self, reader: Reader) -> dict[int, Rule | str]:
        """Whom an error in each column names. Every reader needs at least one."""
        return self._users.setdefault(reader, {})

    def called(
        self, head: Head, arguments: Sequence[Element], user: str, *, adjustable: bool = True
    ) -> Reader:
        """The use of a head that has a function."""
        first = arguments[0]
        if (
            adjustable
            and isinstance(first, Stored)
            and (head, first.source.key) in self.context.request.adjusted
        ):
            return Reader(
                head,
                first.picks,
                self.graph.input((head, first.source.key)),
                first.source.key == head.sorts[0].source,
            )
        assert head.callee is not None
        return Reader(head, self.calls.use(head.callee, arguments, user))

    def stored(self, head: Head, indexes: Sequence[Index]) -> Reader:
        """The use of a head that is a table."""
        assert head.table is not None
        index = self.context.combine(indexes, [sort.size or 0 for sort in head.sorts])
        return Reader(head, index, self.graph(torch.flatten, self.context.data(head.table)))

    def raw(self, reader: Reader, *, known: bool = True, whole: bool = False) -> tuple[Node, Index]:
        """The checked outputs that a reader sees, and its rows in them. Ask only when all uses are known.

        Given truth values may have gaps where a guard is false, so unless the `whole` table is asked for,
        only the rows that are read are checked.
        """
        graph, head = self.graph, reader.head
        if isinstance(reader.at, Result):
            table, index = self.calls.find(reader.at)
            values, rows = table.outputs.data, table.rows
            known &= table.inputs[0].key == head.sorts[0].source
        else:
            assert reader.table is not None
            values, index, rows = reader.table, reader.at, None
            known &= reader.own
            if head.table is not None and head.kind == "probability" and not (head.known or whole):
                values, index = (
                    graph(gather, values, index.rows) if index.rows else values,
                    Index(None, index.axes),
                )
        check = self._checks.setdefault((head, values), outputs.Check(head))
        check.users = self._users[reader] | check.users
        values = graph(check, values, self.context.like)
        self.computed.setdefault(head, {})[values] = None
        if known and head.known is not None:
            both = graph(outputs.known_outputs, self.context.data(head.known), head.kind)
            mask, given = (graph(gather, graph.item(both, place), rows) for place in range(2))
            values = graph(torch.where, mask, given, values)
        return values, index

    def truths(self, head: Head, raw: Node, reading: Reading) -> Truth:
        """A head's checked outputs as truth values, with the columns along the first axis.

        Rows are many and columns often few, and torch vectorises along the last axis.
        """
        graph = self.graph
        if head.width is None:
            return self._activated(head, raw, reading)
        if head.kind != "softmax" or reading == "classical":
            holds, fails = (
                graph(outputs.by_column, side, head.width) for side in self._activated(head, raw, reading)
            )
        elif reading == "log":
            both = graph(logarithms.of_classes, graph(torch.t, raw))
            holds, fails = graph.item(both, 0), graph.item(both, 1)
        else:
            holds = graph(torch.softmax, graph(torch.t, raw), 0)
        return Truth(holds, fails if reading == "log" else graph(outputs.complement, holds))

    def column(self, head: Head, raw: Node, reading: Reading, column: int) -> Truth:
        """One column of `truths`."""
        graph = self.graph
        by_column = head.kind == "softmax" and reading != "classical"
        table = (self.truths if by_column else self._activated)(head, raw, reading)
        if head.width is None:
            return table

        def pick(side: Node) -> Node:
            if (head.width or 0) > UNBOUND_WIDTH:
                return graph(torch.select, side, 0 if by_column else 1, column)
            return graph.item(graph(torch.unbind, side, 0 if by_column else 1), column)

        holds = pick(table.holds)
        return Truth(holds, pick(table.fails) if reading == "log" else graph(outputs.complement, holds))

    def _activated(self, head: Head, raw: Node, reading: Reading) -> Truth:
        graph, kind = self.graph, head.kind
        if kind == "log":
            return algebra_of(graph, PRESETS["log"]).of(raw)
        if reading == "log":
            if kind == "sigmoid":
                return Truth(graph(functional.logsigmoid, raw), graph(outputs.log_complement, raw))
            return Truth(graph(logarithms.safe_log, raw), graph(logarithms.safe_log1m, raw))
        if reading == "classical":
            holds = graph(outputs.classical, raw, kind)
        else:
            holds = raw if kind == "probability" else graph(torch.sigmoid, raw)
        return Truth(holds, graph(outputs.complement, holds))
