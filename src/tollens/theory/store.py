"""Where a theory keeps its tensors."""

from collections.abc import Callable
from typing import Self

import torch
from torch import Tensor, nn

from tollens.theory.elements import Elements, each


class Store(nn.Module):
    """Tensors by key. Parameters are learned and saved; data follows `.to()` and is not saved.

    Data is not kept in buffers, which DistributedDataParallel would copy between ranks at every step.
    `like` is an empty tensor with the dtype and device for what the theory itself creates.
    """

    def __init__(self, like: Tensor) -> None:
        super().__init__()
        self.data: dict[str, Elements] = {"like": like}

    def put(self, key: str, value: Elements, *, learned: bool = True) -> str:
        if learned and isinstance(value, nn.Parameter):
            self.register_parameter(key.replace(".", "·"), value)
        else:
            self.data[key] = value
        return key

    def get(self, key: str) -> Elements:
        value = self.data.get(key)
        return self._parameters[key.replace(".", "·")] if value is None else value  # type: ignore[return-value]

    def has(self, key: str) -> bool:
        return key in self.data or key.replace(".", "·") in self._parameters

    def tensor(self, key: str) -> Tensor:
        value = self.get(key)
        assert isinstance(value, Tensor)
        return value

    @property
    def like(self) -> Tensor:
        return self.tensor("like")

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        moved: dict[int, Tensor] = {}  # a tensor under several keys stays one tensor

        def move(tensor: Tensor) -> Tensor:
            if isinstance(tensor, nn.Parameter):  # whoever owns it moves it, in place
                return tensor
            if id(tensor) not in moved:
                moved[id(tensor)] = fn(tensor)
            return moved[id(tensor)]

        self.data = {key: each(value, move) for key, value in self.data.items()}
        # Truth values need at least single precision, whatever the networks use.
        self.data["like"] = self.like.to(torch.promote_types(self.like.dtype, torch.float32))
        return super()._apply(fn, recurse)
