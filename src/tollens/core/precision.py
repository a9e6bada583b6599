"""Rounding in torch."""

import torch


def widest(device: torch.device) -> torch.dtype:
    """The most precise type that the device has."""
    return torch.float32 if device.type == "mps" else torch.float64


def trimmed(values: torch.Tensor, low: float | None = None, high: float | None = None) -> torch.Tensor:
    """Values that rounding took past a bound, put back with their gradient whole.

    `clamp` would drop that gradient, and from torch 2.14 on also the gradient of a value at the bound.
    """
    plain = values.detach()
    return plain.clamp(low, high) + (values - plain) if values.requires_grad else values.clamp(low, high)
