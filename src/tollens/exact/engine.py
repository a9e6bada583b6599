"""Runs a circuit on tensors: picks the kernels or torch by device, and connects both to autograd."""

from collections.abc import Callable
from typing import Any, final

import numpy as np
import torch
from torch import Tensor

from tollens.core.precision import widest
from tollens.exact import kernels
from tollens.exact.kernels import SLOPES, TOTAL
from tollens.exact.levels import Levels
from tollens.exact.verdicts import Truths
from tollens.exact.wiring import Wiring

# Torch holds every slot of every row at once, so it takes the rows in parts of about this many values.
_VALUES_AT_ONCE = 1 << 25
_NOTHING_KNOWN = np.zeros((0, 0), np.int8)


@final
class Engine:
    """A wiring whose first variables have scores: logits where `sigmoids` says so, else log weights."""

    def __init__(self, wiring: Wiring, sigmoids: np.ndarray) -> None:
        self.wiring = wiring
        self.sigmoids = sigmoids
        self._levels: dict[torch.device, Levels] = {}

    def cost(self, scores: Tensor, known: Truths | None, dtype: torch.dtype) -> Tensor:
        """Minus the log of the total weight of the models that agree with `known`, differentiably."""
        if scores.requires_grad and torch.is_grad_enabled():
            return _Cost.apply(scores, self, known, dtype)
        return _negated(self.sweep(scores, known, TOTAL)[0], dtype)

    def sweep(self, scores: Tensor, known: Truths | None, mode: int) -> tuple[Tensor, Tensor]:
        """See `kernels.sweep`. The results are differentiable if the scores are."""
        if not scores.is_cpu or (scores.requires_grad and torch.is_grad_enabled()):
            return self.sweep_in_torch(scores, known, mode)
        array = np.require(scores.detach().numpy(), np.float64, ("C", "W"))
        known = _NOTHING_KNOWN if known is None else np.require(known, np.int8, ("C", "W"))
        totals, result = kernels.sweep(self.wiring, self.sigmoids, array, known, mode)
        return torch.from_numpy(totals), torch.from_numpy(result)

    def sweep_in_torch(
        self, scores: Tensor, known: Truths | None, mode: int, draw: Callable[[Tensor], Tensor] | None = None
    ) -> tuple[Tensor, Tensor]:
        """See `Levels.sweep`."""
        device = scores.device
        if device not in self._levels:
            self._levels[device] = Levels(self.wiring, self.sigmoids, device)
        step = max(1, _VALUES_AT_ONCE // (self.wiring.leaves + len(self.wiring.items)))
        parts = []
        for first in range(0, max(1, len(scores)), step):
            rows = slice(first, first + step)
            fixed = None if known is None else torch.as_tensor(known[rows], device=device)
            parts.append(self._levels[device].sweep(scores[rows].to(widest(device)), fixed, mode, draw))
        totals, results = zip(*parts, strict=True)
        return torch.cat(totals), torch.cat(results)


def _negated(totals: Tensor, dtype: torch.dtype) -> Tensor:
    """Rounding can put the log of a certainty a little above 0."""
    return totals.clamp(max=0).abs_().to(dtype)


class _Cost(torch.autograd.Function):
    """One sweep gives the value and the gradient, so the backward pass is one product."""

    @staticmethod
    def forward(ctx: Any, scores: Tensor, engine: Engine, known: Truths | None, dtype: torch.dtype) -> Tensor:
        totals, slopes = engine.sweep(scores, known, SLOPES)
        ctx.save_for_backward(scores, slopes.to(scores.dtype))
        ctx.engine, ctx.known = engine, known
        return _negated(totals, dtype)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None, None]:
        scores, slopes = ctx.saved_tensors
        if torch.is_grad_enabled():  # a second derivative may follow
            slopes = ctx.engine.sweep(scores, ctx.known, SLOPES)[1].to(scores.dtype)
        return slopes * upstream.neg().to(scores.dtype)[:, None], None, None, None
