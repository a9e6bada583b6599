"""The multilayer perceptrons that `fit` chooses among, and their steps of training.

They are too small for torch to pay: it takes seconds to load, and more time between products than in them.
"""

import math
from itertools import pairwise
from typing import NamedTuple, final

import numpy as np

from tollens.learners.shuffle import Twister
from tollens.tables import kernels
from tollens.tables.model import Network

_DECAY = 0.2
_FLAT = 1e-20  # exact gradients get so small that products with them slow some processors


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


def seeded(seed: int) -> Twister:
    """The source of initial weights and dropout."""
    words = np.random.RandomState(seed % (1 << 32)).get_state(legacy=False)["state"]["key"]
    return Twister(words, np.array([len(words)]))


def _words(random: Twister, shape: tuple[int, ...]) -> np.ndarray:
    words = np.empty(shape, np.uint32)
    kernels.draw(random, words.ravel())
    return words


def initial_weights(shape: Shape, inputs: int, biases: np.ndarray, random: Twister) -> Network:
    """Random weights, but for a last layer that starts by giving about `biases` for every row."""
    weights = [
        (2 * kernels.uniform(_words(random, size)) - 1) / np.float32(before**0.5)
        for before, after in pairwise((inputs, *shape.hidden, len(biases)))
        for size in ((after, before), (after,))
    ]
    return [*weights[:-2], weights[-2] / 10, biases.astype(np.float32)]


@final
class Learner:
    """A network in training. `average` follows its recent weights, and is what predicts."""

    def __init__(self, start: Network, shape: Shape, random: Twister) -> None:
        self._shape, self._random, self._steps = shape, random, 0
        self._weights, self.average = ([array.copy() for array in start] for _ in range(2))
        self._slopes, *moments = ([np.zeros_like(array) for array in start] for _ in range(3))
        arrays = zip(self._weights, self._slopes, *moments, self.average, strict=True)
        self._flat = [[array.ravel() for array in each] for each in arrays]

    def forward(self, x: np.ndarray) -> list[np.ndarray]:
        """Each layer's input, after dropout, and lastly the logits. `x` is overwritten."""
        layers = [self._dropped(x, np.zeros_like(x[0]), -math.inf, self._shape.input_dropout)]
        for weight, bias in zip(self._weights[:-2:2], self._weights[1:-2:2], strict=True):
            layers.append(self._dropped(layers[-1] @ weight.T, bias, 0.0, self._shape.dropout))
        return [*layers, layers[-1] @ self._weights[-2].T + self._weights[-1]]

    def _dropped(self, values: np.ndarray, bias: np.ndarray, floor: float, dropout: float) -> np.ndarray:
        words = _words(self._random, values.shape) if dropout else np.empty(values.shape, np.uint32)
        kernels.activate(values, bias, floor, words, dropout)
        return values

    def gradients(self, layers: list[np.ndarray], slopes: np.ndarray) -> Network:
        """From the loss's slopes along the logits to those along the weights."""
        slopes = np.ascontiguousarray(slopes * (np.abs(slopes) > _FLAT), np.float32)
        slopes.sum(axis=0, out=self._slopes[-1])
        for layer in reversed(range(len(layers) - 1)):
            np.matmul(slopes.T, layers[layer], out=self._slopes[2 * layer])
            if layer:
                slopes = slopes @ self._weights[2 * layer]
                kernels.deactivate(slopes, layers[layer], self._shape.dropout, self._slopes[2 * layer - 1])
        return self._slopes

    def step(self, layers: list[np.ndarray], slopes: np.ndarray) -> None:
        """Descend, with no decay on biases."""
        self.gradients(layers, slopes)
        self._steps += 1
        for place, arrays in enumerate(self._flat):
            kernels.adamw(*arrays, self._steps, 0.0 if place % 2 else _DECAY)
