"""Logarithms of truth values and of their complements, which keep their digits at both ends."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from tollens.core.precision import trimmed

ZERO = -1e9
"""Stands for log 0. With -inf, gradients would be NaN."""


def _floor(like: Tensor) -> float:
    """Below this, the gradient of a logarithm could overflow."""
    return torch.finfo(like.dtype).tiny * 1e8


def safe_log(truth: Tensor) -> Tensor:
    """The logarithm, with `ZERO` below the floor."""
    floor = _floor(truth)
    return functional.threshold(truth.clamp(min=floor).log(), math.log(floor) + 1e-3, ZERO)


def safe_log1m(truth: Tensor) -> Tensor:
    """`log (1 - truth)`, with `ZERO` at 1."""
    certain = truth.detach().floor()
    return (truth * (certain - 1)).log1p().add(certain, alpha=ZERO)


def logit(truth: Tensor, kind: str) -> Tensor:
    """Finite logits whose "sigmoid" or "softmax" is `truth`."""
    return safe_log(truth) if kind == "softmax" else safe_log(truth) - safe_log1m(truth)


def revealed(logs: Tensor) -> Tensor:
    """Logarithms as users see them: at most 0, and -inf for a truth of 0."""
    return functional.threshold(trimmed(logs, high=0), ZERO / 10, -math.inf)


def _transformed() -> bool:
    """Whether `torch.func` is at work. The kind of `Function` that it accepts makes a step a fifth slower."""
    return torch._C._are_functorch_transforms_active()


def complement(logs: Tensor, too_near: float = ZERO) -> Tensor:
    """`log (1 - t)` from `log t`. It is `too_near` where `1 - t` is below the floor."""
    if not _transformed():
        return _Complement.apply(logs, too_near)
    near = ~(logs < -_floor(logs))
    logs = logs.masked_fill(near, ZERO)
    result = torch.where(logs < -1, (-logs.clamp(max=-1).exp()).log1p(), (-logs.expm1()).log())
    return result.masked_fill(near, too_near)


class _Complement(torch.autograd.Function):
    """The odds `t / (1 - t)` give the value, and are also minus its slope."""

    @staticmethod
    def forward(ctx: Any, logs: Tensor, too_near: float) -> Tensor:
        odds = torch.threshold_(logs.neg().expm1_(), _floor(logs), math.nan).reciprocal_()
        result = odds.log1p().neg_()
        ctx.save_for_backward(logs, odds.nan_to_num_(0))
        return result if math.isnan(too_near) else result.nan_to_num_(too_near)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        logs, odds = ctx.saved_tensors
        if torch.is_grad_enabled():  # a second derivative may follow
            logs = logs.masked_fill(odds == 0, ZERO)
            return upstream * logs.exp() / logs.expm1(), None
        return (upstream * odds).neg_(), None


def of_classes(logits: Tensor) -> tuple[Tensor, Tensor]:
    """`log p` and `log (1 - p)` for a softmax along the first axis."""
    if not _transformed():
        return _Classes.apply(logits)
    logs, others, top, _, smaller = _around_the_top(logits)
    larger = smaller.neg().log1p()
    return logs.lerp(larger, top), larger.lerp(others, top)


def _around_the_top(logits: Tensor) -> tuple[Tensor, ...]:
    """Only for a class above one half, the `top`, does `1 - p` need the sum of the others.

    Gives `log p`, the log of that sum, `top` as 0 or 1 (torch is quicker with numbers than with masks),
    each other class's share of the sum, and the smaller side of each class.
    """
    logs = logits.log_softmax(0)
    top = (logs.detach() + math.log(1.9)).sign_().relu_()
    rest = torch.add(logs, top, alpha=ZERO)
    shares = rest.softmax(0)
    others = rest.amax(0) - shares.amax(0).log()
    return logs, others, top, shares, (shares + top) * others.clamp(min=math.log(_floor(logs)) - 15).exp()


class _Classes(torch.autograd.Function):
    """Autograd's own backward pass would take twice as long."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor) -> tuple[Tensor, Tensor]:
        logs, others, top, shares, smaller = _around_the_top(logits)
        ctx.save_for_backward(logits, top, shares, smaller)
        larger = smaller.neg().log1p_()
        return logs.lerp_(larger, top), larger.lerp_(others, top)

    @staticmethod
    def backward(ctx: Any, of_holds: Tensor, of_fails: Tensor) -> Tensor:
        logits, top, shares, smaller = ctx.saved_tensors
        if torch.is_grad_enabled():  # a second derivative may follow
            *_, top, shares, smaller = _around_the_top(logits)
        larger = 1 - smaller
        # The gradient for the logarithm of each class's smaller side, and then for the logits.
        slopes = of_holds.lerp(of_fails, top).addcmul(
            of_fails.lerp(of_holds, top), smaller / larger, value=-1
        )
        of_top = slopes * top
        direct = (slopes - of_top).addcmul(shares, of_top.sum(0))
        return direct.addcmul(smaller.lerp(larger, top), slopes.sum(0), value=-1)
