"""The memory of the trainer: laying out examples and weights for the kernels, and calling them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from tollens.learners import backprop
from tollens.learners.backprop import ACTIVATIONS, Inputs, Network, Run, Scratch, Settings
from tollens.learners.products import CHUNK, make_room, row_codes
from tollens.learners.shuffle import Twister
from tollens.learners.simd import BYTES, LANES, zeros

_WORK_PER_CALL = 5e9  # weights times rows: a fraction of a second, after which Ctrl-C is heard
_PREDICTION_BATCH = 256


def _padded(size: int, unit: int = LANES) -> int:
    return -(-size // unit) * unit


def is_binary(table: np.ndarray) -> bool:
    """Whether every cell is 0 or 1."""
    if table.dtype.kind in "bu":
        return table.dtype.kind == "b" or table.max(initial=0) <= 1
    return np.count_nonzero(table) == np.count_nonzero(table == 1)


def encode(table: np.ndarray, *, as_bits: bool) -> Inputs:
    """Lay out a table of examples for the kernels. `as_bits` needs a binary table and a hidden layer."""
    rows, width = table.shape
    reals = zeros(rows, 0 if as_bits else _padded(width))
    bits = zeros(rows, _padded(width, BYTES) if as_bits else 0, np.uint8)
    (bits if as_bits else reals)[:, :width] = table
    return Inputs(reals, bits, row_codes(bits))


def allocate(sizes: Sequence[int], activation: str, *, as_bits: bool, trainable: bool = True) -> Network:
    """A network of zeros with these numbers of inputs, hidden units and outputs."""
    layers = []
    place, column = 0, 0
    for index, (fan_in, fan_out) in enumerate(pairwise(sizes)):
        rows, stride = (fan_out, _padded(fan_in)) if index == len(sizes) - 2 else (fan_in, _padded(fan_out))
        biases = place + rows * stride
        outputs = column + (0 if index == 0 and as_bits else _padded(fan_in))
        layers.append((fan_in, fan_out, stride, place, biases, column, outputs))
        place, column = biases + _padded(fan_out), outputs
    parameters = zeros(3 if trainable else 1, place)
    return Network(np.array(layers, backprop.LAYER), parameters, ACTIVATIONS.index(activation))


def weights(network: Network) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Views of each layer's weights, with a row for each input, and of its biases."""
    flat = network.parameters[backprop.WEIGHTS]
    for index, (fan_in, fan_out, stride, start, biases, *_) in enumerate(network.layers.tolist()):
        matrix = flat[start:biases].reshape(-1, stride)
        last = index == len(network.layers) - 1
        yield matrix[:, :fan_in].T if last else matrix[:, :fan_out], flat[biases : biases + fan_out]


def initialise(network: Network, random: np.random.RandomState) -> None:
    """Glorot's uniform start, drawn in scikit-learn's order."""
    gain = 2 if ACTIVATIONS[network.activation] == "logistic" else 6
    for matrix, biases in weights(network):
        bound = np.sqrt(gain / sum(matrix.shape))
        for start in range(0, len(matrix), CHUNK):  # the draws are float64, and a first layer can be huge
            part = matrix[start : start + CHUNK]
            part[:] = random.uniform(-bound, bound, part.shape)
        biases[:] = random.uniform(-bound, bound, len(biases))


def _scratch(network: Network, batch_size: int) -> Scratch:
    rows, layers = _padded(batch_size), network.layers.tolist()
    _, outputs, stride, *_, columns = layers[-1]
    columns |= LANES  # an odd number of cache lines, so that rows do not evict each other
    largest = max(
        (min(fan_in, CHUNK) + LANES) * stride for fan_in, _, stride, *_ in layers[:-1] or [(0, 0, 0)]
    )
    return Scratch(
        values=zeros(rows, columns),
        deltas=zeros(rows, columns),
        errors=zeros(outputs, rows),
        targets=zeros(outputs, rows),
        gradient=zeros(2, max(largest, outputs * stride)),
        room=make_room(batch_size),
    )


def train(
    network: Network,
    inputs: Inputs,
    labels: np.ndarray,
    rows: np.ndarray,
    settings: Settings,
    random: np.random.RandomState,
) -> np.ndarray:
    """Train on these `rows`, whose `labels` count from 0, and return the loss of each epoch."""
    settings = settings._replace(batch_size=min(settings.batch_size, len(rows)))
    scratch = _scratch(network, settings.batch_size)
    _, words, drawn, *_ = random.get_state()
    progress = np.array([(0, 0, 0, np.inf)], backprop.PROGRESS)
    twister = Twister(np.asarray(words), np.array([drawn]))
    run = Run(np.array(rows, np.intp), twister, progress, np.empty(settings.max_iter))
    epochs = max(1, int(_WORK_PER_CALL / (network.parameters.shape[1] * len(rows))))
    labels = np.ascontiguousarray(labels, np.intp)
    while not backprop.run_epochs(network, inputs, labels, scratch, settings, run, epochs):
        pass
    return run.losses[: progress["epochs"][0]]


def logits(network: Network, inputs: Inputs, rows: np.ndarray) -> np.ndarray:
    """The network's outputs before the logistic function or softmax, with a row for each of `rows`."""
    scratch = _scratch(network, min(len(rows), _PREDICTION_BATCH))
    result = np.empty((len(rows), len(scratch.errors)), np.float32)
    for start in range(0, len(rows), _PREDICTION_BATCH):
        batch = np.array(rows[start : start + _PREDICTION_BATCH], np.intp)
        backprop.run_forward(network, inputs, batch, scratch)
        result[start : start + len(batch)] = scratch.errors[:, : len(batch)].T
    return result
