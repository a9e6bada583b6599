"""A mean of products, computed without the grid of all of its terms."""

import math
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import opt_einsum
import torch
from torch import Tensor

from tollens.core.precision import trimmed, widest
from tollens.theory.run.joins import Dims, Sizes, align
from tollens.theory.run.program import Program

MAX_POWER = 8
"""Up to this power, double precision holds the power of any single-precision truth value."""


class Path(NamedTuple):
    """How one product is contracted, its multiplications, and its largest intermediate."""

    expression: Any
    work: int
    held: int


@lru_cache(maxsize=256)
def _path(factors: tuple[Dims, ...], kept: Dims, sizes: Sizes) -> Path:
    def spell(dims: Dims) -> str:
        return "".join(map(opt_einsum.get_symbol, dims))

    equation = f"{','.join(map(spell, factors))}->{spell(kept)}"
    shapes = [tuple(sizes[dim] for dim in dims) for dims in factors]
    path, cost = opt_einsum.contract_path(equation, *shapes, shapes=True)
    expression = opt_einsum.contract_expression(equation, *shapes, optimize=path)
    return Path(expression, int(cost.opt_cost), int(cost.largest_intermediate))


class Contraction(NamedTuple):
    """A signed sum of products of factors, averaged over every axis of the grid but `kept`.

    Attributes:
        factors: Computes the factors from a block's leaves.
        dims: The axes that each factor varies along.
        terms: Each term's sign and factors.
        power: Makes it a p-mean, of one term: the power of a product is the product of the powers.
    """

    factors: Program
    dims: tuple[Dims, ...]
    terms: tuple[tuple[int, tuple[int, ...]], ...]
    kept: Dims
    power: float

    def cost(self, sizes: Sizes) -> tuple[int, int, int]:
        """The multiplications, the largest intermediate, and the largest factor."""
        paths = [self._term(chosen, sizes)[0] for _, chosen in self.terms if chosen]
        largest = max(math.prod(sizes[dim] for dim in dims) for dims in self.dims)
        return sum(path.work for path in paths), max(path.held for path in paths), largest

    def mean(self, sizes: Sizes, leaves: tuple[Tensor, ...], share: float) -> Tensor:
        """`share` is the grid's part of all rows; the others are 0."""
        factors = self.factors.run(*leaves)
        device, dtype = factors[0].device, reduce(torch.promote_types, (factor.dtype for factor in factors))
        factors = [
            factor.to(dtype).reshape([sizes[dim] for dim in dims])
            for factor, dims in zip(factors, self.dims, strict=True)
        ]
        if self.power > 1:
            factors = [factor.to(widest(device)) ** self.power for factor in factors]
        with torch.autocast(device.type, enabled=False):
            total = sum(self._mean_term(sign * share, chosen, factors, sizes) for sign, chosen in self.terms)
        assert isinstance(total, Tensor)
        if self.power > 1:
            root = total.clamp(min=torch.finfo(total.dtype).tiny * 1e8) ** (1 / self.power)
            total = (root * total.detach().sign()).to(dtype)
        mean = trimmed(total, 0, 1) if len(self.terms) > 1 else total
        return mean.expand([sizes[dim] for dim in self.kept])

    def _term(self, chosen: tuple[int, ...], sizes: Sizes) -> tuple[Path, Dims, int]:
        dims = tuple(self.dims[factor] for factor in chosen)
        used = set().union(*dims)
        kept = tuple(dim for dim in self.kept if dim in used)
        return _path(dims, kept, sizes), kept, math.prod(sizes[dim] for dim in used.difference(kept))

    def _mean_term(
        self, scale: float, chosen: tuple[int, ...], factors: list[Tensor], sizes: Sizes
    ) -> Tensor | float:
        if not chosen:
            return scale
        path, kept, rows = self._term(chosen, sizes)
        summed = path.expression(*(factors[factor] for factor in chosen), backend="torch")
        return align(summed * (scale / rows), tuple(map(self.kept.index, kept)), len(self.kept))
