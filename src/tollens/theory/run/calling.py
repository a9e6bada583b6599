"""Calls a user's function on tuples of elements, and checks what comes back."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from tollens.core.errors import InputError
from tollens.theory.elements import Elements, as_elements, each, gather, length, tensors
from tollens.theory.run.chunking import Job, in_chunks
from tollens.theory.run.joins import Dims, Sizes, spread, written

CALL_NUMBERS = 2**22
CALL_ROWS = 2**17
"""A function of several arguments is given at most about this many numbers, and rows, at once."""


@dataclass(eq=False)
class Call:
    """One function, on the distinct arguments that a plan needs.

    Attributes:
        user: Names the rule and the predicate, for errors.
        parameters: Lists the theory's parameters.
    """

    function: Callable[..., Any]
    user: str
    parameters: Callable[[], Iterable[Tensor]]

    def aligned(self, *arguments: Elements) -> Elements:
        """On batches of one length."""
        rows = length(arguments[0])
        if rows == 0:
            return self._nothing(arguments)
        try:
            result = self.function(*arguments)
        except Exception as error:
            error.add_note(f"This happened in {self.user}.")
            raise
        return self._checked(result, rows, arguments[0])

    def grid(
        self,
        sources: Sequence[Elements],
        indexes: Sequence[Tensor | None],
        dims: Sequence[Dims],
        sizes: Sizes,
    ) -> Elements:
        """On every cell of a grid, with argument `i` taken from `sources[i]` by `indexes[i]`."""
        cells = math.prod(sizes)
        if cells and tuple(dims) == ((0,), (1,)) and hasattr(self.function, "pairwise"):
            result = self.function.pairwise(*map(gather, sources, indexes))
            return self._checked(each(result, lambda table: table.flatten(0, 1)), cells, sources[0])
        if cells <= CALL_ROWS // 128:
            return self._cells(sources, indexes, dims, sizes)
        parts = [tensor for source in sources for tensor in tensors(source)]
        width = sum(math.prod(tensor.shape[1:]) for tensor in parts)
        # A chunk's gradient is as large as the sources, so a smaller chunk would save nothing.
        held = sum(tensor.numel() for tensor in parts)
        rows = max(min(CALL_NUMBERS // max(width, 1), CALL_ROWS), held // max(width, 1), 1)
        if cells <= rows or sizes[0] == 1:
            return self._cells(sources, indexes, dims, sizes)
        return self._chunks(sources, indexes, dims, sizes, max(1, rows * sizes[0] // cells))

    def _cells(
        self,
        sources: Sequence[Elements],
        indexes: Sequence[Tensor | None],
        dims: Sequence[Dims],
        sizes: Sizes,
    ) -> Elements:
        laid_out = [
            each(gather(source, index), partial(spread, dims=own, sizes=sizes))
            for source, index, own in zip(sources, indexes, dims, strict=True)
        ]
        return self.aligned(*laid_out)

    def _chunks(
        self,
        sources: Sequence[Elements],
        indexes: Sequence[Tensor | None],
        dims: Sequence[Dims],
        sizes: Sizes,
        step: int,
    ) -> Elements:
        """Walk along the first axis. The backward pass computes each chunk again, so none is kept."""
        like = tensors(sources[0])[0]
        shaped = [
            written(index, own, sizes, like).view([sizes[dim] for dim in own]) if 0 in own else index
            for index, own in zip(indexes, dims, strict=True)
        ]
        keys: list[str] = []  # of the function's result, if it is a dict

        def compute(start: int, count: int, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
            stand_ins = iter(inputs)
            own_sources = [each(source, lambda _: next(stand_ins)) for source in sources]
            part = [
                index if index is None or 0 not in own else index.narrow(own.index(0), start, count).flatten()
                for index, own in zip(shaped, dims, strict=True)
            ]
            result = self._cells(own_sources, part, dims, (count, *sizes[1:]))
            keys[:] = () if isinstance(result, Tensor) else result
            return tensors(result)

        results = in_chunks(
            Job(compute, sizes[0], step, 0), [t for source in sources for t in tensors(source)]
        )
        return dict(zip(keys, results, strict=True)) if keys else results[0]

    def _checked(self, result: Any, rows: int, argument: Elements) -> Elements:
        if not isinstance(result, Tensor) or not result.ndim:
            if isinstance(result, Tensor) and rows == 1:  # a squeeze() took the batch axis too
                return result[None]
            converted = not isinstance(result, Mapping)
            result = as_elements(result, f"{self.user}: its result for {rows} rows")
            if converted:
                result = result.to(tensors(argument)[0].device)
        if length(result) != rows:
            shape = tuple(tensors(result)[0].shape)
            if rows == 1 and isinstance(result, Tensor):
                return result[None]
            raise InputError(f"{self.user}: it was given {rows} rows, and returned shape {shape}")
        return result

    def _nothing(self, arguments: Sequence[Elements]) -> Tensor:
        """No rows, without a call, and with a gradient of zero for whatever the call could have used."""
        given = [tensor for argument in arguments for tensor in tensors(argument)]
        ties = [tensor.flatten()[:0] for tensor in (*given, *self.parameters()) if tensor.requires_grad]
        return torch.cat([torch.zeros(0, device=given[0].device, requires_grad=True), *ties])
