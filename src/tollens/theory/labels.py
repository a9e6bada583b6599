"""Reading labels: for supervision, and as known values that stand in for a network's."""

from typing import Any

import torch
from torch import Tensor

from tollens.core.errors import InputError
from tollens.theory.elements import as_tensor
from tollens.theory.symbols import Head


def as_labels(labels: Any, head: Head, what: str, like: Tensor) -> Tensor:
    """Class numbers with -1 where unlabelled, or truth values like the head's with NaN there."""
    y = as_tensor(labels, what, like).to(like.device)
    if y.ndim == 2 and y.shape[1] == 1 and head.width != 1 and (head.width is None or head.kind == "softmax"):
        y = y[:, 0]
    if head.kind == "softmax" and y.ndim == 1:
        return _class_numbers(y, head.width or 0, what)
    if y.ndim == 1 and head.width == 1:
        y = y[:, None]
    # The network behind a Slice may have more columns than were declared.
    wider = head.kind == "probability" and head.width and y.ndim == 2 and y.shape[1] > head.width
    if not wider and (y.ndim == 0 or y.shape[1:] != (() if head.width is None else (head.width,))):
        wanted = "(rows,)" if head.width is None else f"(rows, {head.width}), one column for each predicate"
        hint = "; class numbers need the network to be declared with Classes" if y.ndim == 1 else ""
        raise InputError(f"{what} must have shape {wanted}, not {tuple(y.shape)}{hint}")
    y = y.to(like.dtype)
    y = y.masked_fill(y == -1, torch.nan)
    if (wrong := (y < 0) | (y > 1)).any():
        raise InputError(f"{what} has {float(y[wrong][0]):g}; a label is in [0, 1], or -1 or NaN if unknown")
    return _distributions(y, what) if head.kind == "softmax" else y


def _class_numbers(y: Tensor, classes: int, what: str) -> Tensor:
    y = y.nan_to_num(-1) if y.is_floating_point() else y
    numbers = y.long()
    if (wrong := (numbers != y) | (numbers < -1) | (numbers >= classes)).any():
        found = float(y[wrong][0])
        raise InputError(f"{what} has {found:g}; the classes are 0 to {classes - 1}, and -1 is unlabelled")
    return numbers


def _distributions(y: Tensor, what: str) -> Tensor:
    unknown = y.isnan()
    wrong = ~unknown.all(1) & (unknown.any(1) | ((y.sum(1) - 1).abs() > 1e-3))
    if wrong.any():
        row = int(wrong.nonzero()[0])
        raise InputError(f"{what}: row {row} does not sum to 1; an unlabelled row is all -1 or all NaN")
    return y


def as_truths(labels: Tensor, head: Head, like: Tensor) -> Tensor:
    """The result of `as_labels` as truth values, with class numbers spelled out."""
    if labels.is_floating_point():
        return labels if head.width is None else labels[:, : head.width]
    truths = (labels[:, None] == torch.arange(head.width or 0, device=labels.device)).to(like.dtype)
    return truths.masked_fill(labels[:, None] < 0, torch.nan)
