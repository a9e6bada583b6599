"""The multilayer perceptrons that `fit` chooses among."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Generator, Tensor
from torch.nn.functional import hardshrink, linear

# A network is its weights and biases in turn. Plain tensors need no global seed, and save as they are.
Weights = list[Tensor]


class Shape(NamedTuple):
    """A network's hidden layers, and the shares of inputs and hidden units that training drops."""

    name: str
    hidden: tuple[int, ...]
    input_dropout: float
    dropout: float


WIDE = Shape("wide", (512,), 0.15, 0.6)
DEEP = Shape("deep", (256, 256, 256), 0.15, 0.5)
LIGHT = Shape("light dropout", (256, 256), 0.05, 0.2)
HEAVY = Shape("heavy dropout", (384, 384), 0.3, 0.55)
BARE = Shape("no dropout", (256, 256), 0.0, 0.0)


def initial_weights(shape: Shape, inputs: int, biases: Tensor, generator: Generator) -> Weights:
    """Random weights, but for a last layer that starts by giving about `biases` for every row."""
    weights = []
    for before, after in pairwise((inputs, *shape.hidden, len(biases))):
        for size in ((after, before), (after,)):
            weights.append(
                torch.empty(size, dtype=torch.float32).uniform_(-1, 1, generator=generator) / before**0.5
            )
    return [*weights[:-2], weights[-2] / 10, biases.clone()]


def forward(
    weights: Weights, x: Tensor, shape: Shape | None = None, generator: Generator | None = None
) -> Tensor:
    """The logits; with dropout, if given the `shape`."""
    for layer in range(0, len(weights), 2):
        if layer:
            x = x.relu()
        if shape and (rate := shape.dropout if layer else shape.input_dropout):
            x = x * torch.rand(x.shape, dtype=x.dtype, generator=generator).ge_(rate).div_(1 - rate)
        x = linear(x, weights[layer], weights[layer + 1])
    if x.requires_grad:  # exact gradients get so small that products with them slow some processors
        x.register_hook(lambda gradient: hardshrink(gradient, 1e-20))
    return x


@torch.no_grad()
def mean_logits(networks: Sequence[Weights], x: Tensor) -> Tensor:
    """An ensemble's logits."""
    return torch.stack([forward(weights, x) for weights in networks]).mean(0)
