"""Atoms, each computed over its own variables only, and the literals of many rules as one gather."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from itertools import product, zip_longest
from typing import NamedTuple

import torch
from torch import Tensor

from tollens.syntax import tree
from tollens.syntax.tree import Term
from tollens.theory.checking import Checked
from tollens.theory.logic.aggregators import FAILS, HOLDS
from tollens.theory.logic.logarithms import ZERO
from tollens.theory.logic.logics import Logic
from tollens.theory.plan.algebra import Truth, algebra_of
from tollens.theory.plan.graph import Node
from tollens.theory.plan.grids import Axes, Axis, Index, in_order
from tollens.theory.plan.heads import Heads, Reader
from tollens.theory.plan.shapes import Literal, Literals
from tollens.theory.plan.terms import Terms
from tollens.theory.run import outputs
from tollens.theory.symbols import Fuzzy, Head


class Field(NamedTuple):
    """A truth value for each cell of a grid."""

    truth: Truth
    axes: Axes

    def __invert__(self) -> "Field":
        return Field(~self.truth, self.axes)


def _as_truth(holds: Tensor, like: Tensor) -> Tensor:
    return holds.to(like.dtype)


def _joined(padding: float | None, ranks: tuple[bool, ...], *tables: Tensor) -> Tensor:
    """Join tables along their columns. `ranks` says which have an axis for columns already."""
    columns = [table if ranked else table[None] for table, ranked in zip(tables, ranks, strict=True)]
    if padding is not None:
        columns.append(columns[0].new_full((1, *columns[0].shape[1:]), padding))
    return torch.cat(columns) if len(columns) > 1 else columns[0]


def _pick(table: Tensor, columns: Tensor, shape: tuple[int, ...]) -> Tensor:
    picked = table.index_select(0, columns)
    return picked if len(shape) == 1 else picked.unflatten(0, shape)


class Atoms:
    """The atoms of rules of one shape, under the variables of one quantifier."""

    def __init__(
        self, heads: Heads, terms: Terms, rules: Sequence[Checked], logic: Logic, rule_axis: Axis
    ) -> None:
        self.heads, self.terms, self.rules, self.logic, self.rule_axis = heads, terms, rules, logic, rule_axis
        self.context, self.graph = heads.context, heads.graph

    def constant(self, value: bool) -> Field:
        holds = self.graph(Tensor.new_full, self.context.like, (), float(value))
        return Field(algebra_of(self.graph, self.logic).crisp(holds), ())

    def atom(self, formula: tree.Formula) -> Field:
        """A comparison, a relation, or a predicate whose last argument picks the column."""
        if isinstance(formula, tree.Atom):
            symbol = self.context.vocabulary.predicates[formula.predicate]
            if isinstance(symbol, Fuzzy):
                return self._indexed(symbol.head, formula.parts)
        holds, axes = self.terms.test(formula)
        return Field(
            algebra_of(self.graph, self.logic).crisp(self.graph(_as_truth, holds, self.context.like)), axes
        )

    def literals(self, literals: Literals, *, listed: bool) -> Field:
        """The literals in one place of every rule. A list has one more axis, the first, padded with true."""
        rows = literals.rows
        readers: dict[Head, Reader] = {}
        users = {}
        for checked, row in zip(self.rules, rows, strict=False):
            for head, column, _ in row:
                if head not in readers:
                    readers[head] = self.reader(head, literals.arguments, column, checked)
                    users[head] = self.heads.users(readers[head])
                users[head].setdefault(column, checked.rule)
        stacked = any(row != rows[0] for row in rows)
        rows = rows if stacked else rows[:1]
        shape = (max(map(len, rows)),) * listed + (len(rows),) * stacked
        flat = tuple(literal for place in zip_longest(*rows) for literal in place)
        grid = next(iter(readers.values())).axes
        axes = (*[self.rule_axis] * stacked, *grid)
        if len(axes) > 2:
            self.terms.spend("gather literals", axes)
        negated = not shape and rows[0][0].negated  # a lone literal shares its atom's nodes
        flat = (rows[0][0]._replace(negated=False),) if negated else flat
        gather = partial(self._gather, readers, flat, shape, grid)
        field = self._later((tuple(readers.values()), flat, shape), gather, list(readers.values()), axes)
        if self.logic.reading == "fuzzy" and not shape:
            field = Field(algebra_of(self.graph, self.logic).of(field.truth.holds), axes)
        field = ~field if negated else field
        if self.logic.reading != "crisp":
            return field
        name = rows[0][0].head.names.get(rows[0][0].column)
        return Field(
            Truth(*(self.graph(outputs.crisp, side, name, self.terms.blamed) for side in field.truth)), axes
        )

    def _later(
        self, key: Hashable, make: Callable[[int], Node], readers: Sequence[Reader], axes: Axes
    ) -> Field:
        level = 1 + max(reader.level for reader in readers)
        sides = [
            self.graph.later((key, self.logic.reading, side), partial(make, side), level)
            for side in (HOLDS, FAILS)
        ]
        return Field(Truth(*sides), axes)

    def reader(self, head: Head, arguments: tuple[Term, ...], column: int, checked: Checked) -> Reader:
        """Record a rule's use of one column of a head."""
        name, terms = head.names.get(column, head.name), self.terms
        if self.logic.reading == "crisp" and head.kind != "probability":
            raise checked.rule.error(f"'where' needs a crisp condition; put the learned {name!r} before '->'")
        if head.table is not None:
            indexes = [terms.rows(term, sort, name) for term, sort in zip(arguments, head.sorts, strict=True)]
            reader = self.heads.stored(head, indexes)
        else:
            user = f"rule {checked.rule.label!r}: predicate {name!r}"
            elements = terms.elements(arguments, head.sorts)
            reader = self.heads.called(head, elements, user, adjustable=self.logic.reading != "crisp")
        terms.spend(f"{'call' if head.table is None else 'read'} {head.name}", reader.axes)
        self.heads.users(reader).setdefault(column, checked.rule)
        return reader

    def _table(self, reader: Reader) -> tuple[Truth, Index]:
        raw, index = self.heads.raw(reader)
        return self.heads.truths(reader.head, raw, self.logic.reading), index

    def _laid_out(self, table: Node, index: Index, grid: Axes, lead: int = 0) -> Node:
        return self.context.aligned(self.context.take(table, index, lead), index.axes, grid, lead)

    def _gather(
        self,
        readers: dict[Head, Reader],
        flat: tuple[Literal | None, ...],
        shape: tuple[int, ...],
        grid: Axes,
        side: int,
    ) -> Node:
        """One side of the literals in `flat`, with the axes of `shape` before those of the grid."""
        graph = self.graph
        if not shape:
            head, column, _ = flat[0]  # type: ignore[misc]
            raw, index = self.heads.raw(readers[head])
            return self._laid_out(self.heads.column(head, raw, self.logic.reading, column)[side], index, grid)
        tables = {head: self._table(reader) for head, reader in readers.items()}
        # If they can be, the columns are picked before the rows, which a join may repeat many times.
        early = len({index for _, index in tables.values()}) == 1
        needed = {(literal.head, side ^ literal.negated) for literal in flat if literal}
        starts: dict[tuple[Head, int], int] = {}
        parts, end = [], 0
        for head, own in filter(needed.__contains__, product(tables, (HOLDS, FAILS))):
            truth, index = tables[head]
            parts.append(
                truth[own] if early else self._laid_out(truth[own], index, grid, head.width is not None)
            )
            starts[head, own], end = end, end + (head.width or 1)
        columns = [end if lit is None else starts[lit.head, side ^ lit.negated] + lit.column for lit in flat]
        true = self._true(side) if None in flat else None
        ranks = tuple(head.width is not None for head, _ in starts)
        table = parts[0] if ranks == (True,) and true is None else graph(_joined, true, ranks, *parts)
        if len(shape) > 1 or true is not None or columns != list(range(end)):
            table = graph(_pick, table, self.context.vector(columns), shape)
        return self._laid_out(table, index, grid, len(shape)) if early else table

    def _true(self, side: int) -> float:
        """One side of true."""
        return (0.0, ZERO)[side] if self.logic.reading == "log" else (1.0, 0.0)[side]

    def _indexed(self, head: Head, arguments: tuple[Term, ...]) -> Field:
        assert head.index is not None
        context = self.context
        reader = self.reader(head, arguments[:-1], 0, self.rules[0])
        classes = self.terms.rows(arguments[-1], head.index, head.name)
        axes = in_order(reader.axes, classes.axes)
        self.terms.spend(f"pick from {head.name}", axes)

        def make(side: int) -> Node:
            truth, index = self._table(reader)
            if classes.rows is None and not set(classes.axes) & set(index.axes):
                return context.aligned(
                    context.take(truth[side], index, 1), (*classes.axes, *index.axes), axes
                )
            cells = context.combine([index, classes], [0, head.width or 0])
            return self._laid_out(self.graph(torch.flatten, self.graph(torch.t, truth[side])), cells, axes)

        return self._later((reader, classes), make, [reader, Reader(head, classes)], axes)
