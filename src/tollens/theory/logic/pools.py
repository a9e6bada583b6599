"""The sets of rows that a quantifier aggregates over."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from tollens.core.errors import LimitError
from tollens.theory.elements import MAX_CELLS


class Segments(NamedTuple):
    """Row `i` of the first axis belongs to result `ids[i]` of `size` results."""

    ids: Tensor
    size: int


class Pool(NamedTuple):
    """Says which values of a tensor each result is made of.

    Attributes:
        dims: The axes that are pooled whole.
        segments: How the first axis is pooled, where a guard gave each result its own rows.
        total: The number of rows that a mean divides by, if rows with value 0 were left out.
        weights: The share of each row of the first axis in a mean, if they are unequal.
    """

    dims: tuple[int, ...]
    segments: Segments | None = None
    total: float | None = None
    weights: Tensor | None = None

    def sum(self, x: Tensor) -> Tensor:
        x = x.sum(self.dims) if self.dims else x
        if self.segments is None:
            return x
        return x.new_zeros(self.segments.size, *x.shape[1:]).index_add(0, self.segments.ids, x)

    def max(self, x: Tensor, empty: float = 0.0) -> Tensor:
        if x.numel() == 0:
            return self.sum(x) + empty
        x = x.amax(self.dims) if self.dims else x
        if self.segments is None:
            return x
        ids = _along_first(self.segments.ids, x.ndim).expand_as(x)
        results = x.new_full((self.segments.size, *x.shape[1:]), empty)
        return results.scatter_reduce(0, ids, x, "amax", include_self=False)

    def mean(self, x: Tensor) -> Tensor:
        """Over no rows the mean is 0."""
        if self.weights is not None:
            return (x * _along_first(self.weights.to(x), x.ndim)).sum(0)
        if self.total is not None:
            return self.sum(x) / (self.total or 1)
        if self.segments is None and self.dims and x.numel():
            if x.numel() < 4096:
                return x.mean(self.dims)
            sums = x.sum(self.dims)  # the gradient of `mean` would divide every row
            return sums / (x.numel() // sums.numel())
        return self.sum(x) / self._rows(x).clamp(min=1)

    def left_out(self, x: Tensor) -> Tensor:
        """The share of each result's rows that are not in `x`; over no rows it is 1."""
        rows = self._rows(x)
        return 1 - (rows / self.total if self.total else rows.clamp(max=1))

    def logsumexp(self, x: Tensor, empty: float) -> Tensor:
        top = self.max(x.detach(), empty)
        total = self.sum((x - self.spread(top)).exp())  # at least 1, but 0 over no rows
        return top + functional.threshold(total, 0.5, 1).log()

    def spread(self, results: Tensor) -> Tensor:
        """Each result, lined up with the rows that it was made of."""
        if self.segments is not None:
            results = results.index_select(0, self.segments.ids)
        for dim in self.dims:
            results = results.unsqueeze(dim)
        return results

    def listed(self, x: Tensor, padding: float) -> Tensor:
        """Each result's rows along a new first axis, padded to one length."""
        count = len(self.dims)
        x = x.movedim(self.dims, tuple(range(count))).flatten(0, count - 1) if count else x[None]
        if self.segments is None:
            return x
        ids, size = self.segments
        order, counts = ids.argsort(stable=True), ids.bincount(minlength=size)
        ranks = torch.empty_like(ids)
        ranks[order] = torch.arange(len(ids), device=ids.device) - (counts.cumsum(0) - counts)[ids[order]]
        shape = (int(counts.max()) if size else 0, size, len(x), *x.shape[2:])
        if math.prod(shape) > MAX_CELLS:
            raise LimitError(
                f"counting needs {math.prod(shape):,} numbers at once; the limit is {MAX_CELLS:,}"
            )
        padded = x.new_full(shape, padding).index_put((ranks, ids), x.transpose(0, 1))
        return padded.transpose(1, 2).flatten(0, 1)

    def _rows(self, x: Tensor) -> Tensor:
        whole = math.prod(x.shape[dim] for dim in self.dims)
        if self.segments is None:
            return x.new_full((), whole)
        counts = self.segments.ids.bincount(minlength=self.segments.size) * whole
        return _along_first(counts.to(x.dtype), x.ndim - len(self.dims))


def _along_first(vector: Tensor, ndim: int) -> Tensor:
    return vector.view(-1, *[1] * (ndim - 1))
