"""Batches of elements: a tensor, or a dict of tensors that share their first axis."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tollens.core.errors import InputError, LimitError

Elements = Tensor | dict[str, Tensor]

MAX_CELLS = 2**30
"""The most numbers in one tensor that a theory builds."""


def as_tensor(values: Any, what: str, like: Tensor | None = None) -> Tensor:
    """A tensor as it is, and anything else copied, to the device and the precision of `like`."""
    if isinstance(values, Tensor):
        return values
    like = torch.empty(0) if like is None else like
    if isinstance(values, range):
        if len(values) > MAX_CELLS:
            raise LimitError(f"{what} has {len(values):,} elements; the limit is {MAX_CELLS:,}")
        return torch.arange(len(values), device=like.device) * values.step + values.start
    try:
        tensor = torch.from_numpy(np.array(values, order="C"))
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{what} must be a tensor or an array of numbers ({error})") from None
    return tensor.to(like.device, like.dtype if tensor.is_floating_point() else None)


def as_elements(data: Any, what: str, like: Tensor | None = None) -> Elements:
    """Check and convert a user's data."""
    if isinstance(data, Tensor) and data.ndim:
        return data
    if isinstance(data, Mapping):
        elements: Elements = {key: as_tensor(value, f"{what}[{key!r}]", like) for key, value in data.items()}
    else:
        elements = as_tensor(data, what, like)
    lengths = {len(tensor) if tensor.ndim else None for tensor in tensors(elements)}
    if len(lengths) != 1 or None in lengths:
        shapes = ", ".join(str(tuple(tensor.shape)) for tensor in tensors(elements))
        raise InputError(f"{what} needs a first axis of one length, to list its elements; got {shapes}")
    return elements


def is_amount(value: Any, *, whole: bool = False) -> bool:
    """Whether a value is a finite number from 0, NumPy's included."""
    return isinstance(value, Integral if whole else Real) and 0 <= float(value) < math.inf


def tensors(elements: Elements) -> list[Tensor]:
    return [elements] if isinstance(elements, Tensor) else list(elements.values())


def each(elements: Elements, change: Callable[[Tensor], Tensor]) -> Elements:
    if isinstance(elements, Tensor):
        return change(elements)
    return {key: change(tensor) for key, tensor in elements.items()}


def length(elements: Elements) -> int:
    return (elements if isinstance(elements, Tensor) else next(iter(elements.values()))).shape[0]


def gather(elements: Elements, rows: Tensor | None) -> Elements:
    """The elements at `rows`; `None` means all of them."""
    if rows is None:
        return elements
    return each(elements, lambda tensor: tensor.index_select(0, rows))


def as_rows(rows: Any, size: int, what: str) -> Tensor:
    """Row numbers below `size`, from numbers, a slice or a mask."""
    numbers = as_tensor(range(size)[rows] if isinstance(rows, slice) else rows, what)
    if numbers.dtype == torch.bool and numbers.shape == (size,):
        return numbers.nonzero()[:, 0]
    if numbers.ndim != 1 or (
        numbers.numel() and (numbers.is_floating_point() or numbers.dtype == torch.bool)
    ):
        raise InputError(f"{what} must be a list of row numbers, or a mask of length {size}")
    if numbers.numel():
        low, high = map(int, torch.aminmax(numbers))
        if low < 0 or high >= size:
            raise InputError(f"{what} has row {low if low < 0 else high}, but the rows are 0 to {size - 1}")
    return numbers.long()
