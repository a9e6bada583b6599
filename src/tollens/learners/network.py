"""The memory of the trainer: laying out examples and weights for the kernels, and calling them."""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np

from tollens.learners import backprop
from tollens.learners.backprop import ACTIVATIONS, Inputs, Network, Run, Scratch, Settings
from tollens.learners.products import CHUNK, make_room, row_codes
from tollens.learners.shuffle import Twister
from tollens.learners.simd import BYTES, LANES, padded, zeros

_WORK_PER_CALL = 5e9  # weights times rows: a fraction of a second, after which Ctrl-C is heard
_CELLS_IN_CACHE = 100_000


def is_binary(table: np.ndarray) -> bool:
    """Whether every cell is 0 or 1. It goes in parts that fit the cache, and real numbers fail at once."""
    if table.dtype.kind in "bu":
        return table.dtype.kind == "b" or table.max(initial=0) <= 1
    step = max(1, _CELLS_IN_CACHE // max(table[:1].size, 1))
    parts = chain([table[:1]], (table[start : start + step] for start in range(1, len(table), step)))
    return all(np.array_equal(part != 0, part == 1) for part in parts)


def as_reals(table: np.ndarray) -> np.ndarray:
    """Contiguous float32, copied only if need be. Always read-only, or Numba would compile for both kinds."""
    reals = np.ascontiguousarray(table, np.float32)
    reals = reals.view() if reals.flags.aligned else reals.copy()
    reals.flags.writeable = False
    return reals


def as_bytes(table: np.ndarray) -> np.ndarray:
    """A binary table, padded to whole vectors."""
    bits = zeros(len(table), padded(table.shape[1], BYTES), np.uint8)
    np.not_equal(table, table.dtype.type(0), out=bits.view(bool)[:, : table.shape[1]])
    return bits


def encode(table: np.ndarray, *, as_bits: bool) -> Inputs:
    """Lay out a table of examples for the kernels. `as_bits` needs a binary table and a hidden layer."""
    bits = as_bytes(table if as_bits else table[:0, :1])
    return Inputs(as_reals(table[:, :0] if as_bits else table), bits, row_codes(bits))


def allocate(sizes: Sequence[int], activation: str, *, as_bits: bool) -> Network:
    """A network of zeros with these numbers of inputs, hidden units and outputs."""
    layers = []
    place, column = 0, 0
    for index, (fan_in, fan_out) in enumerate(pairwise(sizes)):
        rows, stride = (fan_out, padded(fan_in)) if index == len(sizes) - 2 else (fan_in, padded(fan_out))
        biases = place + rows * stride
        outputs = column + (0 if index == 0 and as_bits else padded(fan_in))
        layers.append((fan_in, fan_out, stride, place, biases, column, outputs))
        place, column = biases + padded(fan_out), outputs
    parameters = zeros(3, place)
    return Network(np.array(layers, backprop.LAYER), parameters, ACTIVATIONS.index(activation))


def weights(network: Network) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Views of each layer's weights, with a row for each input, and of its biases."""
    flat = network.parameters[backprop.WEIGHTS]
    for index, (fan_in, fan_out, stride, start, biases, *_) in enumerate(network.layers.tolist()):
        matrix = flat[start:biases].reshape(-1, stride)
        last = index == len(network.layers) - 1
        yield matrix[:, :fan_in].T if last else matrix[:, :fan_out], flat[biases : biases + fan_out]


def initialise(network: Network, random: Any) -> None:
    """Glorot's uniform start, drawn in scikit-learn's order."""
    gain = 2 if ACTIVATIONS[network.activation] == "logistic" else 6
    for matrix, biases in weights(network):
        bound = np.sqrt(gain / sum(matrix.shape))
        for start in range(0, len(matrix), CHUNK):  # the draws are float64, and a first layer can be huge
            part = matrix[start : start + CHUNK]
            part[:] = random.uniform(-bound, bound, part.shape)
        biases[:] = random.uniform(-bound, bound, len(biases))


def _scratch(network: Network, batch_size: int) -> Scratch:
    rows, layers = padded(batch_size), network.layers.tolist()
    _, outputs, stride, *_, columns = layers[-1]
    columns |= LANES  # an odd number of cache lines, so that rows do not evict each other
    largest = max(
        (min(fan_in, CHUNK) + LANES) * stride for fan_in, _, stride, *_ in layers[:-1] or [(0, 0, 0)]
    )
    return Scratch(
        values=zeros(rows, columns),
        deltas=zeros(rows, columns),
        errors=zeros(padded(outputs), rows),
        targets=zeros(outputs, rows),
        gradient=zeros(2, max(largest, padded(outputs) * stride)),
        room=make_room(batch_size),
    )


def train(
    network: Network,
    inputs: Inputs,
    labels: np.ndarray,
    settings: Settings,
    random: Any,
) -> np.ndarray:
    """Train on the examples, whose `labels` count from 0, and return the loss of each epoch."""
    settings = settings._replace(batch_size=min(settings.batch_size, len(labels)))
    scratch = _scratch(network, settings.batch_size)
    name, words, drawn, *rest = random.get_state()
    progress = np.array([(0, 0, 0, np.inf)], backprop.PROGRESS)
    twister = Twister(np.asarray(words), np.array([drawn]))
    run = Run(np.arange(len(labels)), twister, progress, np.empty(settings.max_iter))
    epochs = max(1, int(_WORK_PER_CALL / (network.parameters.shape[1] * len(labels))))
    labels = np.ascontiguousarray(labels, np.intp)
    while not backprop.run_epochs(network, inputs, labels, scratch, settings, run, epochs):
        pass
    random.set_state((name, twister.words, int(twister.drawn[0]), *rest))
    return run.losses[: progress["epochs"][0]]
