"""Ready-made predicates that say how alike two elements are: `Predicate("eq", (D, D), Gaussian(0.5))`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional

from tollens.core.errors import InputError
from tollens.core.precision import trimmed


def _vectors(elements: Tensor) -> Tensor:
    if not isinstance(elements, Tensor):
        raise InputError("a similarity compares tensors, not dicts; apply a Function that embeds them first")
    vectors = elements if elements.ndim == 2 else elements.reshape(len(elements), -1)
    return vectors if vectors.dtype in (torch.float32, torch.float64) else vectors.float()


@dataclass(frozen=True)
class Distance(ABC):
    """1 for equal elements, and falling with the Euclidean distance `d` between them.

    The log logic sets `in_logs`, so that far elements keep a gradient where their truth would round to 0.
    """

    width: float = 1.0
    in_logs: bool = field(default=False, repr=False, kw_only=True)
    fixed = True  # it has no parameters, so its values on unchanged data are kept
    squared = False

    def __post_init__(self) -> None:
        if not self.width > 0:
            raise InputError(f"{type(self).__name__}: width must be above 0, not {self.width!r}")

    @abstractmethod
    def _log(self, distance: Tensor) -> Tensor:
        """The log truth at `d`, or if `squared`, at `d²`."""

    def _truth(self, distance: Tensor) -> Tensor:
        return self._log(distance) if self.in_logs else self._log(distance).exp()

    def __call__(self, first: Tensor, second: Tensor) -> Tensor:
        gaps = _vectors(first) - _vectors(second)
        return self._truth((gaps * gaps).sum(1) if self.squared else torch.linalg.vector_norm(gaps, dim=1))

    def pairwise(self, first: Tensor, second: Tensor) -> Tensor:
        """For every pair of a row of `first` and a row of `second`, without copying either."""
        # A matrix product would be faster, and would lose small distances to rounding.
        distance = torch.cdist(_vectors(first), _vectors(second), compute_mode="donot_use_mm_for_euclid_dist")
        return self._truth(distance.square() if self.squared else distance)


class Gaussian(Distance):
    """`exp(-d² / (2 width²))`, where `d` is the Euclidean distance."""

    squared = True

    def _log(self, distance: Tensor) -> Tensor:
        return distance * (-0.5 / self.width**2)


class Exponential(Distance):
    """`exp(-d / width)`, where `d` is the Euclidean distance."""

    def _log(self, distance: Tensor) -> Tensor:
        return distance * (-1 / self.width)


class InverseDistance(Distance):
    """`1 / (1 + d / width)`, where `d` is the Euclidean distance. Its gradient reaches the farthest."""

    def _log(self, distance: Tensor) -> Tensor:
        return -(distance / self.width).log1p()


@dataclass(frozen=True)
class Cosine:
    """`(1 + cos θ) / 2`, where `θ` is the angle between the elements."""

    fixed = True

    def __call__(self, first: Tensor, second: Tensor) -> Tensor:
        return trimmed((functional.cosine_similarity(_vectors(first), _vectors(second)) + 1) / 2, 0, 1)

    def pairwise(self, first: Tensor, second: Tensor) -> Tensor:
        left, right = (functional.normalize(_vectors(side), eps=1e-8) for side in (first, second))
        return trimmed((left @ right.T + 1) / 2, 0, 1)


@dataclass(frozen=True)
class Overlap:
    """`1 - mean |a - b|`, for elements with values in [0, 1], such as images."""

    fixed = True

    def __call__(self, first: Tensor, second: Tensor) -> Tensor:
        return 1 - (_vectors(first) - _vectors(second)).abs().mean(1)

    def pairwise(self, first: Tensor, second: Tensor) -> Tensor:
        left = _vectors(first)
        return 1 - torch.cdist(left, _vectors(second), p=1) / left.shape[1]
