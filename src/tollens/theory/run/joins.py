"""Work on row numbers: joins, distinct tuples and positions in grids.

An index is a flat tensor of row numbers, one for each cell of a grid in row-major order, or `None` for
0, 1, 2, ... Its `dims` say where the grid's axes lie among the `sizes` of a larger grid.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from tollens.core.errors import LimitError
from tollens.theory.run.blame import Blame

MAX_JOIN = 2**28
"""The most rows that a join may give."""

Dims = tuple[int, ...]
Sizes = tuple[int, ...]


class Joined(NamedTuple):
    """The cells of a grid that a condition keeps: their number, and their position along each axis."""

    size: int
    positions: tuple[Tensor, ...]


def align(values: Tensor, dims: Dims, rank: int) -> Tensor:
    """A view with `rank` leading axes, in which the leading axes of `values` lie at `dims`."""
    order = sorted(range(len(dims)), key=dims.__getitem__)
    if order != list(range(len(dims))):
        values = values.permute(*order, *range(len(dims), values.ndim))
    for dim in range(rank):
        if dim not in dims:
            values = values.unsqueeze(dim)
    return values


def spread(values: Tensor, dims: Dims, sizes: Sizes) -> Tensor:
    """Rows for the cells of a smaller grid, repeated for every cell of the whole one."""
    if dims == tuple(range(len(sizes))):
        return values
    rest = values.shape[1:]
    shaped = align(values.reshape((*(sizes[dim] for dim in dims), *rest)), dims, len(sizes))
    return shaped.expand((*sizes, *rest)).reshape(math.prod(sizes), *rest)


def written(index: Tensor | None, dims: Dims, sizes: Sizes, like: Tensor) -> Tensor:
    """An index as a tensor."""
    return torch.arange(math.prod(sizes[dim] for dim in dims), device=like.device) if index is None else index


def spread_indexes(
    indexes: Sequence[Tensor | None], dims: Sequence[Dims], sizes: Sizes, like: Tensor
) -> list:
    """Several indexes, each for every cell of the grid."""
    return [
        spread(written(index, own, sizes, like), own, sizes) for index, own in zip(indexes, dims, strict=True)
    ]


def flat_positions(columns: Sequence[Tensor], shape: Sizes) -> Tensor:
    """The positions of tuples in a row-major table of `shape`."""
    flat = columns[0]
    for column, size in zip(columns[1:], shape[1:], strict=True):
        flat = torch.add(column, flat, alpha=size)
    return flat


def _keys(columns: Sequence[Tensor]) -> Tensor:
    """One number for each tuple, equal only for equal tuples."""
    keys = columns[0]
    for column in columns[1:] if len(keys) else ():
        size = int(column.max()) + 1
        if (int(keys.max()) + 1) * size >= 2**63:
            keys = keys.unique(return_inverse=True)[1]
        keys = torch.add(column, keys, alpha=size)
    return keys


def _paired_keys(left: Sequence[Tensor], right: Sequence[Tensor]) -> Sequence[Tensor]:
    if len(left) == 1:
        return left[0].contiguous(), right[0].contiguous()
    keys = _keys([torch.cat(pair) for pair in zip(left, right, strict=True)])
    return keys.split([len(left[0]), len(right[0])])


def numbered(columns: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """For the distinct tuples, where each first occurs; and for each tuple, its place among them."""
    keys = _keys(columns)
    distinct, places = keys.unique(return_inverse=True)
    rows = torch.arange(len(keys), device=keys.device)
    return torch.empty_like(distinct).scatter_reduce_(0, places, rows, "amin", include_self=False), places


def first_occurrences(*columns: Tensor) -> Tensor:
    """The rows, in order, at which a tuple appears for the first time."""
    return numbered(columns)[0].sort().values


class Union(NamedTuple):
    """The distinct tuples of several lists: their number, their columns, and where each list's tuples are."""

    size: int
    columns: tuple[Tensor | None, ...]
    places: tuple[Tensor, ...]


def union(lists: Sequence[Sequence[Tensor]], shape: Sizes) -> Union:
    """Pool lists of tuples of row numbers below `shape`."""
    columns = [torch.cat(parts) if len(parts) > 1 else parts[0] for parts in zip(*lists, strict=True)]
    lengths = [len(tuples[0]) for tuples in lists]
    if len(columns) > 1 or shape[0] > 32 * len(columns[0]):
        first, places = numbered(columns)
        return Union(len(first), tuple(column[first] for column in columns), places.split(lengths))
    used = columns[0].new_zeros(shape[0]).index_fill_(0, columns[0], 1)  # no sort is needed
    rows = used.nonzero()[:, 0]
    if len(rows) == shape[0]:
        return Union(shape[0], (None,), tuple(tuples[0] for tuples in lists))
    return Union(len(rows), (rows,), used.cumsum(0).sub_(1).index_select(0, columns[0]).split(lengths))


def contains(tuples: Tensor, columns: Sequence[Tensor]) -> Tensor:
    """Which of the tuples in `columns` are rows of `tuples`."""
    asked, known = _paired_keys(columns, tuples.unbind(1))
    if not len(known):
        return torch.zeros_like(asked, dtype=torch.bool)
    known = known.sort().values
    return known[torch.searchsorted(known, asked).clamp_(max=len(known) - 1)] == asked


def _match(left: Sequence[Tensor], right: Sequence[Tensor], blame: Blame) -> tuple[Tensor, Tensor]:
    """Every pair of a left row and a right row that hold the same tuple."""
    left_keys, right_keys = _paired_keys(left, right)
    ordered, order = right_keys.sort(stable=True)
    starts = torch.searchsorted(ordered, left_keys)
    counts = torch.searchsorted(ordered, left_keys, right=True) - starts
    if (size := int(counts.sum())) > MAX_JOIN:
        raise LimitError(f"rule {blame.rule.label!r}: a join has {size:,} rows; the limit is {MAX_JOIN:,}")
    rows = torch.repeat_interleave(counts, output_size=size)
    offsets = (starts - (counts.cumsum(0) - counts))[rows]
    return rows, order[offsets + torch.arange(size, device=rows.device)]


def join(
    tuples: Tensor,
    places: Sequence[Dims],
    indexes: Sequence[Sequence[Tensor | None]],
    sizes: Sizes,
    blame: Blame,
) -> Joined:
    """The cells of a grid at which a relation holds, without visiting the others.

    Along axis `i`, the relation's columns `places[i]` must equal the row numbers `indexes[i]`.
    """
    columns = list(tuples.T.contiguous())
    positions: list[Tensor] = []
    for axis, (own, wanted) in enumerate(zip(places, indexes, strict=True)):
        if len(wanted) == 1 and wanted[0] is None:
            positions.append(columns[own[0]])
            continue
        right = [written(index, (axis,), sizes, tuples) for index in wanted]
        rows, found = _match([columns[place] for place in own], right, blame)
        columns = [column[rows] for column in columns]
        positions = [*(position[rows] for position in positions), found]
    return Joined(len(columns[0]), tuple(positions))


def where(truth: Tensor, sizes: Sizes) -> Joined:
    """The cells of a grid at which a crisp truth value holds."""
    cells = truth.expand(sizes).nonzero()
    return Joined(len(cells), tuple(cells.T.contiguous()))
