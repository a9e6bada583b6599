"""A computation in chunks, of which the backward pass keeps nothing and computes each again.

`torch.utils.checkpoint` on each chunk would leave a few small allocations behind for each. They pin the freed
chunks in glibc's heap, and a thousand chunks of 4 MB then take 8 GB. Here all chunks are one autograd node.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable


class Job(NamedTuple):
    """`compute(start, length, inputs)` gives the results for a span of an axis of `size`, `step` at a time.

    The results are joined along `dim`.
    """

    compute: Callable[[int, int, Sequence[Tensor]], Sequence[Tensor]]
    size: int
    step: int
    dim: int

    def spans(self) -> list[tuple[int, int]]:
        return [(start, min(self.step, self.size - start)) for start in range(0, self.size, self.step)]


def leaves_below(results: Iterable[Tensor]) -> Iterator[Tensor]:
    """The tensors, such as parameters, that would receive the results' gradients."""
    seen, stack = set(), [result.grad_fn for result in results]
    while stack:
        if (node := stack.pop()) is not None and node not in seen:
            seen.add(node)
            stack += [following for following, _ in node.next_functions]
            if hasattr(node, "variable"):
                yield node.variable


def in_chunks(job: Job, inputs: Sequence[Tensor], *, stacked: bool = False) -> tuple[Tensor, ...]:
    """Run a job. With `stacked`, each chunk's results have length 1 along the job's `dim`."""
    device = inputs[0].device
    replay = _Replay(device)
    copies = [tensor.detach().requires_grad_(tensor.requires_grad) for tensor in inputs]
    found: dict[Tensor, None] = {}  # a user's function may reach parameters by any route
    joined: list[Tensor] = []
    places, end = [], 0
    for start, length in job.spans():
        results = job.compute(start, length, copies)
        found.update(dict.fromkeys(leaves_below(results)))
        extent = results[0].shape[job.dim]
        total = len(job.spans()) if stacked and not joined else extent * job.size // length
        joined = joined or [
            r.new_empty((*r.shape[: job.dim], total, *r.shape[job.dim + 1 :])) for r in results
        ]
        for whole, result in zip(joined, results, strict=True):
            whole.narrow(job.dim, end, extent).copy_(result.detach())
        places.append((end, extent))
        end += extent
        del results, result
    own = set(copies)
    return _Recomputed.apply(
        job, places, replay, joined, len(inputs), *inputs, *(x for x in found if x not in own)
    )


class _Replay:
    """The random state and the precision in which the first chunk began."""

    def __init__(self, device: torch.device) -> None:
        self.device, self.cpu = device, torch.get_rng_state()
        self.module: Any = None if device.type == "cpu" else torch.get_device_module(device)
        self.other = self.module and self.module.get_rng_state(device)
        self.precision = torch.get_autocast_dtype(device.type), torch.is_autocast_enabled(device.type)

    @contextmanager
    def again(self) -> Iterator[None]:
        with torch.random.fork_rng([self.device] if self.module else [], device_type=self.device.type):
            torch.set_rng_state(self.cpu)
            if self.module:
                self.module.set_rng_state(self.other, self.device)
            yield


class _Recomputed(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, job: Job, places: list, replay: _Replay, joined: list[Tensor], count: int, *tensors: Tensor
    ) -> tuple[Tensor, ...]:
        ctx.save_for_backward(*tensors[:count])
        ctx.job, ctx.places, ctx.replay, ctx.parameters = job, places, replay, tensors[count:]
        return tuple(joined)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        job, replay = ctx.job, ctx.replay
        copies = [tensor.detach().requires_grad_(tensor.requires_grad) for tensor in ctx.saved_tensors]
        tensors = [*copies, *ctx.parameters]
        totals: dict[Tensor, Tensor | None] = {tensor: None for tensor in tensors if tensor.requires_grad}
        with replay.again():
            for span, place in zip(job.spans(), ctx.places, strict=True):
                with torch.enable_grad(), torch.autocast(replay.device.type, *replay.precision):
                    results = job.compute(*span, copies)
                _accumulate(totals, results, [gradient.narrow(job.dim, *place) for gradient in gradients])
                del results
        return *[None] * 5, *map(totals.get, tensors)


def _accumulate(
    totals: dict[Tensor, Tensor | None], results: Sequence[Tensor], gradients: list[Tensor]
) -> None:
    if pairs := [pair for pair in zip(results, gradients, strict=True) if pair[0].requires_grad]:
        outputs, weights = zip(*pairs, strict=True)
        # The graph is retained for the sake of tensors that the user's function computed beforehand.
        parts = torch.autograd.grad(outputs, list(totals), weights, retain_graph=True, allow_unused=True)
        for (tensor, total), part in zip(list(totals.items()), parts, strict=True):
            if part is not None:
                totals[tensor] = part.clone() if total is None else total.add_(part)
