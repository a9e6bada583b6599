"""The quantifiers of the log logic. Both `log t` and `log (1 - t)` are carried, so `not` loses nothing."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from tollens.theory.logic.aggregators import FAILS, HOLDS, Aggregator
from tollens.theory.logic.logarithms import ZERO
from tollens.theory.logic.pools import Pool, Segments

FALSE_COST = 100.0
"""What a row costs when its truth is exactly 0, as in torch's binary cross-entropy."""


@dataclass(frozen=True)
class AnyIndependent(Aggregator):
    """The probability that some of the rows hold, as independent events."""

    sides = (HOLDS, FAILS)

    def __call__(self, pool: Pool, *values: Tensor) -> tuple[Tensor, ...]:
        holds, fails = values
        # Near 0, `fails` is accurate only if it is worked out from `holds`.
        fails = torch.where(holds < -1, (-holds.clamp(max=-1).exp()).log1p(), fails)
        none = pool.sum(fails)
        eps = torch.finfo(none.dtype).eps
        # Below eps, "some hold" is the sum of the probabilities to within rounding.
        some = torch.where(none < -eps, (-none.clamp(max=-eps).expm1()).log(), pool.logsumexp(holds, ZERO))
        return some, none


@dataclass(frozen=True)
class AllFail(Aggregator):
    """The same from one side: the probability that every row fails."""

    sides = (FAILS,)

    def __call__(self, pool: Pool, *values: Tensor) -> tuple[Tensor, ...]:
        return (pool.sum(values[0]),)


@dataclass(frozen=True)
class MeanLog(Aggregator):
    """The leading `forall`: the mean of its rows' log truths."""

    sides = (FAILS,)

    def __call__(self, pool: Pool, *values: Tensor) -> tuple[Tensor, ...]:
        return (pool.mean(functional.threshold(values[0], ZERO / 10, -FALSE_COST)),)


@dataclass(frozen=True)
class CountIndependent(Aggregator):
    """The probability that `exactly`, `atleast` or `atmost` `k` of the rows hold, as independent events."""

    kind: str
    k: int
    sides = (HOLDS, FAILS)
    splits = False

    def __call__(self, pool: Pool, *values: Tensor) -> tuple[Tensor, ...]:
        by_count = self._distribution(torch.stack([pool.listed(values[1], 0), pool.listed(values[0], ZERO)]))
        low = 0 if self.kind == "atmost" else self.k
        high = len(by_count) if self.kind == "atleast" else self.k + 1
        inside, outside = by_count[low:high], torch.cat([by_count[:low], by_count[high:]])
        return Pool((0,)).logsumexp(inside, ZERO), Pool((0,)).logsumexp(outside, ZERO)

    def _distribution(self, groups: Tensor) -> Tensor:
        """Merge groups of rows in pairs. Axis 0 is how many hold, with one entry for all above `k`."""
        while groups.shape[1] != 1:
            width, count = groups.shape[:2]
            if count % 2 or count == 0:
                empty = groups.new_full((width, 1, *groups.shape[2:]), ZERO)
                empty[0] = 0
                groups = torch.cat([groups, empty], dim=1)
                continue
            counts = torch.arange(width, device=groups.device)
            top = min(self.k + 1, 2 * width - 2)
            sums = Segments((counts[:, None] + counts).clamp(max=top).flatten(), top + 1)
            pairs = groups[:, None, : count // 2] + groups[None, :, count // 2 :]
            groups = Pool((), sums).logsumexp(pairs.flatten(0, 1), ZERO)
        return groups[:, 0]
