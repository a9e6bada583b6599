"""What torch's devices can hold."""

import torch


def widest(device: torch.device) -> torch.dtype:
    """The most precise type that the device has."""
    return torch.float32 if device.type == "mps" else torch.float64
