"""Truth values as logarithms. Both `log t` and `log (1 - t)` are carried, so that `not` loses nothing."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from tollens.theory.logic.aggregators import FAILS, HOLDS, Aggregator
from tollens.theory.logic.pools import Pool, Segments

ZERO = -1e9
"""Stands for log 0. With -inf, gradients would be NaN."""

FALSE_COST = 100.0
"""What a row costs when its truth is exactly 0, as in torch's binary cross-entropy."""


def safe_log(truth: Tensor) -> Tensor:
    """The logarithm, with `ZERO` for values so small that its gradient could overflow."""
    floor = torch.finfo(truth.dtype).tiny * 1e8
    return functional.threshold(truth.clamp(min=floor).log(), math.log(floor) + 1e-3, ZERO)


def logit(truth: Tensor, kind: str) -> Tensor:
    """Finite logits whose "sigmoid" or "softmax" is `truth`."""
    return safe_log(truth) if kind == "softmax" else safe_log(truth) - safe_log(1 - truth)


def log_others(logs: Tensor) -> Tensor:
    """`log (1 - p)` from a log-softmax along the first axis, exact also where `p` rounds to 1."""
    # Only a class above one half needs the sum of the others. Masks are numbers, which torch is quicker with.
    top = (logs.detach() + math.log(1.9)).sign_().relu_()
    rest = torch.add(logs, top, alpha=ZERO)
    return (-rest.exp()).log1p().addcmul(top, rest.logsumexp(0, keepdim=True))


def revealed(logs: Tensor) -> Tensor:
    """Logarithms as users see them: at most 0, and -inf for a truth of 0."""
    return functional.threshold(logs, ZERO / 10, -math.inf).clamp(max=0)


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
