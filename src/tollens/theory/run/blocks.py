"""Computes a quantifier's body over a grid and aggregates it: at once, in chunks, or as a contraction."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from tollens.theory.logic.aggregators import Aggregator
from tollens.theory.logic.pools import Pool, Segments
from tollens.theory.run.calling import recomputed
from tollens.theory.run.contraction import Contraction
from tollens.theory.run.joins import Dims, Sizes
from tollens.theory.run.program import Program

CONTRACT_ABOVE = 2**15
CHUNK_ABOVE = 2**22
CHUNK_CELLS = 2**20
MATRIX_SPEEDUP = 32
"""About how many multiplications a matrix product does in the time of one elementwise operation."""


class Cost(NamedTuple):
    """How something is computed, its operations on single numbers, and the numbers in its largest tensor."""

    method: str
    work: int
    held: int


def pieces(
    sizes: Sizes, leaves: tuple[Tensor, ...], dim: int
) -> Iterator[tuple[int, Sizes, tuple[Tensor, ...]]]:
    """Cut a grid along one axis into chunks, and give each one's start, sizes and leaves."""
    step = max(1, CHUNK_CELLS * sizes[dim] // math.prod(sizes))
    cut = [leaf.split(step, dim) if leaf.shape[dim] > 1 else None for leaf in leaves]
    for number, start in enumerate(range(0, sizes[dim], step)):
        own = tuple(leaf if parts is None else parts[number] for leaf, parts in zip(leaves, cut, strict=True))
        yield start, (*sizes[:dim], min(step, sizes[dim] - start), *sizes[dim + 1 :]), own


@dataclass(eq=False)
class Block:
    """A body over a grid. Its leaves have the grid's axes, with length 1 along those that they ignore.

    Attributes:
        dims: The axes along which each leaf varies.
        pooled: The axes that the aggregator pools whole.
        segmented: Whether it also pools the first axis, by segments.
    """

    body: Program
    dims: tuple[Dims, ...]
    aggregator: Aggregator | None = None
    pooled: Dims = ()
    segmented: bool = False
    contraction: Contraction | None = None

    def __call__(
        self, sizes: Sizes, segments: Segments | None, total: float | None, *leaves: Tensor
    ) -> tuple[Tensor, ...]:
        cells = math.prod(sizes)
        if cells > CONTRACT_ABOVE:
            if self.contraction is not None and self._contracts(sizes):
                mean = self.contraction.mean(sizes, leaves)
                return (mean if total is None else mean * (self._rows(sizes) / total),)
            if (dim := self._cut(sizes)) is not None:
                return self._chunks(dim, sizes, segments, total, leaves)
        values = [value if value.shape == sizes else value.expand(sizes) for value in self.body.run(*leaves)]
        if self.aggregator is None:
            return tuple(values)
        return self.aggregator(Pool(self.pooled, segments, total), *values)

    def cost(self, sizes: Sizes) -> Cost:
        cells, steps = math.prod(sizes), len(self.body.steps) + 1
        grid = " x ".join(f"{size:,}" for size in sizes) or "1"
        if cells > CONTRACT_ABOVE and self.contraction is not None and self._contracts(sizes):
            work, held, largest = self.contraction.cost(sizes)
            return Cost(f"contract {grid}", work // MATRIX_SPEEDUP + steps * largest, max(held, largest))
        if self._cut(sizes) is None:
            return Cost(f"compute {grid}", steps * cells, cells)
        whole = math.prod(size for dim, size in enumerate(sizes) if dim not in self._cuttable(sizes))
        held = max(CHUNK_CELLS, whole, cells // self._rows(sizes), self._largest_leaf(sizes))
        return Cost(f"compute {grid} in chunks", steps * cells, held)

    def _rows(self, sizes: Sizes) -> int:
        return math.prod(sizes[dim] for dim in self.pooled)

    def _largest_leaf(self, sizes: Sizes) -> int:
        return max(math.prod(sizes[dim] for dim in dims) for dims in self.dims)

    def _contracts(self, sizes: Sizes) -> bool:
        assert self.contraction is not None
        _, held, largest = self.contraction.cost(sizes)
        return max(held, largest) <= max(8 * CHUNK_ABOVE, 4 * self._largest_leaf(sizes))

    def _cuttable(self, sizes: Sizes) -> list[int]:
        splits = self.aggregator is None or self.aggregator.splits
        return [dim for dim in range(self.segmented, len(sizes)) if splits or dim not in self.pooled]

    def _cut(self, sizes: Sizes) -> int | None:
        """The axis to cut, if the grid is much larger than the leaves that must be held anyway."""
        cells = math.prod(sizes)
        if cells <= CHUNK_ABOVE or cells <= 4 * self._largest_leaf(sizes):
            return None
        dim = max(self._cuttable(sizes), key=sizes.__getitem__, default=None)
        return dim if dim is not None and sizes[dim] > 1 else None

    def _chunks(
        self,
        dim: int,
        sizes: Sizes,
        segments: Segments | None,
        total: float | None,
        leaves: tuple[Tensor, ...],
    ) -> tuple[Tensor, ...]:
        results, shares = [], []
        for _, own_sizes, own in pieces(sizes, leaves, dim):
            shares.append(own_sizes[dim] / sizes[dim])
            own_total = total * shares[-1] if total and dim in self.pooled else total
            results.append(recomputed(self, own_sizes, segments, own_total, *own))
        sides = zip(*results, strict=True)
        if self.aggregator is None or dim not in self.pooled:
            return tuple(torch.cat(side, dim - sum(other < dim for other in self.pooled)) for side in sides)
        pool = Pool((0,), weights=torch.tensor(shares, dtype=torch.float64))
        return self.aggregator(pool, *map(torch.stack, sides))
