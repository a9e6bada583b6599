"""Computes a quantifier's body over a grid and aggregates it: at once, in chunks, or as a contraction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from tollens.theory.logic.aggregators import Aggregator
from tollens.theory.logic.pools import Pool, Segments
from tollens.theory.run.chunking import Job, in_chunks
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


def piece(
    sizes: Sizes, leaves: Sequence[Tensor], dim: int, start: int, length: int
) -> tuple[Sizes, list[Tensor]]:
    """The sizes and the leaves of a span of a grid along one axis."""
    own = [leaf.narrow(dim, start, length) if leaf.shape[dim] > 1 else leaf for leaf in leaves]
    return (*sizes[:dim], length, *sizes[dim + 1 :]), own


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
                share = 1 if total is None else self._rows(sizes) / total
                return (self.contraction.mean(sizes, leaves, share),)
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
        aggregator = self.aggregator if dim in self.pooled else None  # which merges the chunks' results

        def compute(start: int, length: int, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
            own_sizes, own = piece(sizes, inputs, dim, start, length)
            if aggregator is None:
                return self(own_sizes, segments, total, *own)
            return [
                side[None] for side in self(own_sizes, segments, total and total * length / sizes[dim], *own)
            ]

        # A chunk's gradient is as large as the leaves, so a smaller chunk would save nothing.
        step = max(1, max(CHUNK_CELLS, self._largest_leaf(sizes)) * sizes[dim] // math.prod(sizes))
        if aggregator is None:
            return in_chunks(
                Job(compute, sizes[dim], step, dim - sum(other < dim for other in self.pooled)), leaves
            )
        job = Job(compute, sizes[dim], step, 0)
        shares = torch.tensor([length / sizes[dim] for _, length in job.spans()], dtype=torch.float64)
        return aggregator(Pool((0,), weights=shares), *in_chunks(job, leaves, stacked=True))
