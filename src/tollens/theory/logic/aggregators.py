"""How the truth values of many rows become one.

Every aggregator answers "does some row hold?", and gives false over no rows. `forall` is the negation of
the answer for the negated rows. A false row only adds to a mean's divisor, so a join may leave it out.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from tollens.core.errors import InputError
from tollens.core.precision import trimmed
from tollens.theory.logic.pools import Pool

HOLDS, FAILS = 0, 1


class Aggregator(ABC):
    """A function of a pool and of the sides of a truth value in `sides`, which returns the same sides."""

    sides: ClassVar[tuple[int, ...]] = (HOLDS,)
    splits: ClassVar[bool] = True
    """Whether aggregating the aggregates of chunks gives the same result."""

    @abstractmethod
    def __call__(self, pool: Pool, *values: Tensor) -> tuple[Tensor, ...]: ...


@dataclass(frozen=True)
class Extreme(Aggregator):
    """The maximum for `exists`, and so the minimum for `forall`."""

    def __call__(self, pool: Pool, *values: Tensor) -> tuple[Tensor, ...]:
        return (pool.max(values[0]),)


@dataclass(frozen=True)
class PMean(Aggregator):
    """`exists` is `mean(t ** p) ** (1 / p)`, and `forall` is `1 - mean((1 - t) ** p) ** (1 / p)`.

    These are LTN's `AggregPMean` and `AggregPMeanError`. `p=1` is the mean, and a larger `p` is nearer to
    the maximum or the minimum.
    """

    p: float = 2

    def __post_init__(self) -> None:
        if not self.p > 0:
            raise InputError(f"PMean: p must be above 0, not {self.p!r}")

    def __call__(self, pool: Pool, *values: Tensor) -> tuple[Tensor, ...]:
        (x,) = values
        if self.p == 1:
            return (pool.mean(x),)
        if self.p == math.inf:
            return (pool.max(x),)
        # Scaled by the largest value, no power underflows and the root's slope is finite.
        tiny = torch.finfo(x.dtype).tiny ** 0.5
        top = pool.max(x.detach())
        scaled = x / pool.spread(top.clamp(min=tiny))
        if self.p < 1:
            powers = scaled.clamp(min=tiny).pow(self.p).masked_fill(scaled == 0, 0)
        else:
            powers = scaled.pow(self.p)
        return (pool.mean(powers).clamp(min=tiny).pow(1 / self.p) * top,)


@dataclass(frozen=True)
class LogMeanExp(Aggregator):
    """`exists` is `log(mean(exp(sharpness * t))) / sharpness`, a smooth maximum, and `forall` its dual."""

    sharpness: float = 10

    def __post_init__(self) -> None:
        if not 0 < self.sharpness < math.inf:
            raise InputError(f"LogMeanExp: sharpness must be above 0 and finite, not {self.sharpness!r}")

    def __call__(self, pool: Pool, *values: Tensor) -> tuple[Tensor, ...]:
        (x,) = values
        top = pool.max(x.detach())
        mean = pool.mean(((x - pool.spread(top)) * self.sharpness).exp())
        if pool.total is not None or pool.segments is not None or not x.numel():
            mean = mean + pool.left_out(x) * (-self.sharpness * top).exp()
        return (trimmed(top + mean.log() / self.sharpness, 0, 1),)


@dataclass(frozen=True)
class AtLeast(Aggregator):
    """The `k`-th largest truth value."""

    k: int
    splits = False

    def __call__(self, pool: Pool, *values: Tensor) -> tuple[Tensor, ...]:
        rows = pool.listed(values[0], 0.0)
        if not 0 < self.k <= len(rows):
            return (rows[:0].sum(0) + (self.k == 0),)
        return (rows.topk(self.k, dim=0).values[-1],)


@dataclass(frozen=True)
class ProbabilisticSum(Aggregator):
    """The product logic's `or` along one axis."""

    sides = (FAILS,)

    def __call__(self, pool: Pool, *values: Tensor) -> tuple[Tensor, ...]:
        return (values[0].prod(pool.dims[0]),)


@dataclass(frozen=True)
class BoundedSum(Aggregator):
    """Łukasiewicz's `or`."""

    def __call__(self, pool: Pool, *values: Tensor) -> tuple[Tensor, ...]:
        return (pool.sum(values[0]).clamp(max=1),)
