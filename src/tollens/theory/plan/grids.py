"""Named axes, and tensors and indexes that are laid out along them."""

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from tollens.theory.plan.graph import Graph, Node
from tollens.theory.run import joins


class Axis(NamedTuple):
    """An axis of a grid.

    Attributes:
        order: Axes are always laid out by this number.
        size: Its length.
        key: The variables that together tell its positions apart.
    """

    order: int
    size: Node
    key: frozenset[str] = frozenset()


Axes = tuple[Axis, ...]


class Index(NamedTuple):
    """A row number for each cell of a grid, in row-major order. No `rows` means all rows in order."""

    rows: Node | None
    axes: Axes


def in_order(*lists: Iterable[Axis]) -> Axes:
    """The axes of several grids together."""
    return tuple(sorted({axis for axes in lists for axis in axes}, key=lambda axis: axis.order))


def as_met(indexes: Sequence[Index]) -> Axes:
    """The axes of several indexes, in order of appearance."""
    return tuple(dict.fromkeys(axis for index in indexes for axis in index.axes))


def dims_in(own: Axes, axes: Axes) -> tuple[int, ...]:
    return tuple(map(axes.index, own))


def is_whole(indexes: Sequence[Index]) -> bool:
    """Whether the indexes run through every tuple of rows."""
    return all(index.rows is None for index in indexes) and sum(len(i.axes) for i in indexes) == len(
        as_met(indexes)
    )


def _unflatten(rows: Tensor, dim: int, sizes: tuple[int, ...]) -> Tensor:
    return rows.reshape((*rows.shape[:dim], *sizes, *rows.shape[dim + 1 :]))


def _numbers(values: tuple, like: Tensor, kind: type) -> Tensor:
    return like.new_tensor(values, dtype=like.dtype if kind is float else torch.long)


class Grids:
    """Builds the nodes that move values between grids. `like` tells the dtype and the device."""

    def __init__(self, graph: Graph, like: Node) -> None:
        self.graph = graph
        self.like = like
        self._axes: dict[Hashable, Axis] = {}

    def axis(self, size: Node, key: Iterable[str]) -> Axis:
        names = frozenset(key)
        return self._axes.setdefault((size, names), Axis(len(self._axes), size, names))

    def sizes(self, axes: Axes) -> Node:
        return self.graph.pack([axis.size for axis in axes])

    def cells(self, axes: Axes) -> Node:
        return self.graph(math.prod, self.sizes(axes))

    def vector(self, values: Sequence[int] | Sequence[float]) -> Node:
        return self.graph(_numbers, tuple(values), self.like, type(values[0]))

    def aligned(self, values: Node, own: Axes, axes: Axes, lead: int = 0) -> Node:
        """Values along `own`, as a view that broadcasts along `axes`. The `lead` first axes stay first."""
        if own == axes:
            return values
        dims = (*range(lead), *(lead + dim for dim in dims_in(own, axes)))
        return self.graph(joins.align, values, dims, lead + len(axes))

    def shaped(self, rows: Node, axes: Axes, lead: int = 0) -> Node:
        """One row for each cell, with the axis of rows split into the grid's."""
        return rows if len(axes) == 1 else self.graph(_unflatten, rows, int(lead), self.sizes(axes))

    def take(self, table: Node, index: Index, lead: int = 0) -> Node:
        """The rows of a table, which lie after its `lead` first axes, laid out along the index's axes."""
        rows = table if index.rows is None else self.graph(torch.index_select, table, int(lead), index.rows)
        return self.shaped(rows, index.axes, lead)

    def columns(self, indexes: Sequence[Index]) -> Node:
        """The indexes written out for each cell of their joint grid, whose axes are `as_met`."""
        axes = as_met(indexes)
        dims = tuple(dims_in(index.axes, axes) for index in indexes)
        rows = self.graph.pack([index.rows for index in indexes])
        return self.graph(joins.spread_indexes, rows, dims, self.sizes(axes), self.like)

    def combine(self, indexes: Sequence[Index], shape: Sequence[Node | int]) -> Index:
        """One index into a flattened table of `shape`, from one for each of its axes."""
        if len(indexes) == 1 or is_whole(indexes):
            return Index(indexes[0].rows, as_met(indexes))
        flat = self.graph(joins.flat_positions, self.columns(indexes), self.graph.pack(shape))
        return Index(flat, as_met(indexes))
