"""The sweep of `kernels` in torch operations, a level of nodes at a time: for any device and derivative."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple, final

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, pad

from tollens.exact.kernels import BEST, SLOPES, TOTAL
from tollens.exact.verdicts import FALSE, TRUE
from tollens.exact.wiring import CERTAIN, IMPOSSIBLE, Wiring


class _Level(NamedTuple):
    slots: Tensor  # of nodes whose children are all in lower levels
    items: Tensor
    branches: Tensor  # of each item, counted within the level


@final
class Levels:
    """A wiring's nodes in order of height, on one device."""

    def __init__(self, wiring: Wiring, sigmoids: np.ndarray, device: torch.device) -> None:
        self._wiring = wiring
        self._sigmoids = torch.as_tensor(sigmoids, device=device)
        heights, owners = _heights(wiring), wiring.owners
        nodes, items = _by_height(heights), _by_height(heights[owners // 2], heights.max())
        self._levels = []
        for level, places in zip(nodes, items, strict=True):
            branches = 2 * np.searchsorted(level, owners[places] // 2) + owners[places] % 2
            arrays = level + wiring.leaves, wiring.items[places].astype(np.int64), branches
            self._levels.append(_Level(*(torch.as_tensor(array, device=device) for array in arrays)))

    def sweep(
        self, scores: Tensor, known: Tensor | None, mode: int, draw: Callable[[Tensor], Tensor] | None = None
    ) -> tuple[Tensor, Tensor]:
        """As `kernels.sweep`. With `draw`, which turns probabilities into coin flips, flows are a sample."""
        scores = scores.clamp(-CERTAIN, CERTAIN)
        values, shares = self._leaves(scores, known), []
        for level in self._levels:
            pairs = values.new_zeros(2 * len(level.slots), len(scores))
            pairs = pairs.index_add(0, level.branches, values[level.items]).unflatten(0, (-1, 2))
            gap = pairs[:, 0] - pairs[:, 1]
            top = torch.where(gap > 0, pairs[:, 0], pairs[:, 1])
            values[level.slots] = top if mode == BEST else top - logsigmoid(torch.where(gap > 0, gap, -gap))
            if mode == BEST or draw:
                left = draw(gap.sigmoid()) if draw else gap > 0
                shares.append(torch.stack((left, ~left), dim=1).to(values.dtype))
            elif mode != TOTAL:
                shares.append(torch.stack((gap, -gap), dim=1).sigmoid())
        if mode == TOTAL:
            return values[-1], values.new_empty(0, 0)
        flows = self._flows(torch.zeros_like(values), shares)
        true, false = (flows[1 + start :][: scores.shape[1]].T for start in (0, self._wiring.variables))
        if mode == SLOPES:
            true = torch.where(self._sigmoids, true * (-scores).sigmoid() - false * scores.sigmoid(), true)
        return values[-1], true

    def _leaves(self, scores: Tensor, known: Tensor | None) -> Tensor:
        rest = (0, self._wiring.variables - scores.shape[1])
        true = pad(torch.where(self._sigmoids, logsigmoid(scores), scores), rest)
        false = pad(torch.where(self._sigmoids, logsigmoid(-scores), 0), rest)
        if known is not None:
            true = true.masked_fill(known == FALSE, IMPOSSIBLE)
            false = false.masked_fill(known == TRUE, IMPOSSIBLE)
        nodes = scores.new_zeros(self._wiring.nodes, len(scores))
        return torch.cat((scores.new_full((1, len(scores)), IMPOSSIBLE), true.T, false.T, nodes))

    def _flows(self, flows: Tensor, shares: list[Tensor]) -> Tensor:
        flows[-1] = 1
        for level, share in zip(reversed(self._levels), reversed(shares), strict=True):
            parts = (flows[level.slots][:, None] * share).flatten(0, 1)
            flows.index_add_(0, level.items, parts[level.branches])
        return flows


def _heights(wiring: Wiring) -> np.ndarray:
    heights, items = [-1] * wiring.leaves, wiring.items.tolist()
    for start, end in pairwise(wiring.starts[::2].tolist()):
        heights.append(1 + max([heights[item] for item in items[start:end]], default=-1))
    return np.array(heights[wiring.leaves :])


def _by_height(heights: np.ndarray, top: int = 0) -> list[np.ndarray]:
    """The positions that hold each height, from 0 up to at least `top`."""
    return np.split(np.argsort(heights, kind="stable"), np.bincount(heights, minlength=top + 1).cumsum()[:-1])
