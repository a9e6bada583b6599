"""The trainer's kernels: forward pass, log loss, backward pass, Adam and the stopping rule.

The arithmetic is that of scikit-learn's `MLPClassifier`. Every width is padded to a multiple of `LANES`;
a padding unit has zero weights and gets zero gradients, so it never acts.
"""

from typing import Any, NamedTuple

import numpy as np

from tollens.core.jit import kernel
from tollens.learners import simd
from tollens.learners.products import BLOCK, CHUNK, Room, multiply, multiply_columns, multiply_rows
from tollens.learners.shuffle import Twister, shuffle
from tollens.learners.simd import LANES, at, fill, fma, load, store, view

ACTIVATIONS = ("relu", "logistic", "tanh")
_RELU, _LOGISTIC, IDENTITY = 0, 1, len(ACTIVATIONS)
# From this many outputs on, the last layer's pass is a matrix product like the others'.
_MANY_FORWARD, _MANY_BACKWARD = 16, 4
WEIGHTS, _MEAN, _SQUARE = 0, 1, 2  # the rows of `Network.parameters`
_STRIP = 32  # rows that a pass down the columns takes at once, to stay in the cache
_EPSILON = float(np.finfo(np.float32).eps)

# `weights` and `biases` are places in the parameters, `inputs` and `outputs` columns of the values.
_FIELDS = ("fan_in", "fan_out", "stride", "weights", "biases", "inputs", "outputs")
LAYER = np.dtype([(name, np.intp) for name in _FIELDS])
PROGRESS = np.dtype([("steps", int), ("epochs", int), ("stalled", int), ("best_loss", float)])


class Inputs(NamedTuple):
    """A table of examples, as `reals` or, when all are 0 or 1, as `bits` and their `codes`."""

    reals: np.ndarray
    bits: np.ndarray
    codes: np.ndarray


class Network(NamedTuple):
    """A hidden layer's weights have a row for each input; the last layer's, a row for each output."""

    layers: np.ndarray
    parameters: np.ndarray
    activation: int


class Scratch(NamedTuple):
    """Room for one batch."""

    values: np.ndarray  # every layer's activations, side by side
    deltas: np.ndarray  # the gradients of the same units
    errors: np.ndarray  # a row for each output: logits, then their gradients
    targets: np.ndarray
    gradient: np.ndarray  # a row for weights and a row for biases
    room: Room


class Settings(NamedTuple):
    """The optimiser's settings, with scikit-learn's names and defaults."""

    alpha: float = 1e-4
    batch_size: int = 200
    learning_rate_init: float = 1e-3
    max_iter: int = 200
    shuffle: bool = True
    tol: float = 1e-4
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: int = 10


class Run(NamedTuple):
    """What training carries from one epoch to the next."""

    order: np.ndarray  # the training rows
    twister: Twister
    progress: np.ndarray
    losses: np.ndarray


class _Step(NamedTuple):
    settings: Settings
    rate: float
    rows: int


@kernel(inner=True, inline="always")
def columns_of(matrix: np.ndarray, start: int, rows: int, columns: int) -> np.ndarray:
    """`matrix[:rows, start : start + columns]`, as a `view`."""
    return view(matrix, 0, start, (rows, columns), (matrix.shape[1], 1))


@kernel(inner=True)
def activate(activation: int, sums: np.ndarray, biases: np.ndarray) -> bool:
    """Add the row of biases and apply the activation, in place. Says whether every sum was finite."""
    scale, flaws = 1.0 if activation == _LOGISTIC else 2.0, fill(0.0)  # tanh x = 2 logistic(2x) - 1
    for first in range(0, len(sums), _STRIP):
        for unit in range(0, sums.shape[1], LANES):
            bias = load(biases, 0, unit)
            for row in range(first, min(first + _STRIP, len(sums))):
                x = load(sums, row, unit) + bias
                flaws = flaws + x * 0.0
                if activation == _RELU:
                    x = simd.at_least(x, 0.0)
                elif activation != IDENTITY:
                    x = scale / (simd.exp(x * -scale) + 1.0) - (scale - 1.0)
                store(sums, row, unit, x)
    return simd.total(flaws) == 0


@kernel(inner=True, forceinline=True)
def _through_activation(activation: int, value: Any, gradient: Any) -> Any:
    if activation == _RELU:
        return simd.where_positive(value, gradient)
    return gradient * ((value if activation == _LOGISTIC else value + 1.0) * (1.0 - value))


@kernel(inner=True)
def _forward(network: Network, inputs: Inputs, rows: np.ndarray, scratch: Scratch) -> None:
    """Fill the values, and leave the logits in the errors."""
    values, parameters, count = scratch.values, network.parameters, len(rows)
    width = inputs.reals.shape[1]
    for row in range(count if width else 0):
        for column in range(0, width - LANES + 1, LANES):
            store(values, row, column, load(inputs.reals, rows[row], column))
        for column in range(width - width % LANES, width):
            values[row, np.uintp(column)] = at(inputs.reals, rows[row], column)
    for index in range(len(network.layers) - 1):
        layer = network.layers[index]
        weights = view(parameters, WEIGHTS, layer.weights, (layer.fan_in, layer.fan_out), (layer.stride, 1))
        out = columns_of(values, layer.outputs, count, layer.fan_out)
        if index == 0 and inputs.bits.size:
            multiply_rows(inputs.codes, rows, weights, out, scratch.room)
        else:
            multiply(columns_of(values, layer.inputs, count, layer.fan_in), weights, out, scratch.room)
        activate(network.activation, out, columns_of(parameters, layer.biases, 1, layer.fan_out))
    _output_logits(parameters, network.layers[-1], count, scratch)


@kernel(inner=True, inline="always")
def _output_weights(parameters: np.ndarray, layer: Any) -> np.ndarray:
    return view(parameters, WEIGHTS, layer.weights, (layer.fan_out, layer.fan_in), (layer.stride, 1))


@kernel(inner=True)
def _output_logits(parameters: np.ndarray, layer: Any, count: int, scratch: Scratch) -> None:
    values, out = scratch.values, columns_of(scratch.errors, 0, layer.fan_out, count)
    weights, inputs, width = _output_weights(parameters, layer), layer.inputs, layer.stride
    if layer.fan_out >= _MANY_FORWARD:
        transposed = view(values, 0, inputs, (layer.fan_in, count), (1, values.shape[1]))
        multiply(weights, transposed, out, scratch.room)
    else:
        for row in range(count):
            for output in range(layer.fan_out):
                sums = fill(0.0)
                for unit in range(0, width, LANES):
                    sums = fma(load(values, row, inputs + unit), load(weights, output, unit), sums)
                out[output, row] = simd.total(sums)
    for output in range(layer.fan_out):
        bias = at(parameters, WEIGHTS, layer.biases + output)
        for row in range(0, count, LANES):
            store(out, output, row, load(out, output, row) + bias)


@kernel(inner=True)
def _log_loss(errors: np.ndarray, targets: np.ndarray, count: int) -> float:
    """The batch's summed loss; logits become their gradients. A lone logit competes with a zero."""
    outputs, loss = len(targets), fill(0.0)
    for row in range(0, count, LANES):
        top = fill(0.0 if outputs == 1 else -np.inf)
        for output in range(outputs):
            top = simd.at_least(load(errors, output, row), top)
        mass = simd.exp(0.0 - top) if outputs == 1 else fill(0.0)
        for output in range(outputs):
            store(errors, output, row, simd.exp(load(errors, output, row) - top))
            mass = mass + load(errors, output, row)
        right = fill(0.0)
        for output in range(outputs):
            share, target = load(errors, output, row) / mass, load(targets, output, row)
            store(errors, output, row, simd.first(share - target, count - row))
            right = fma(share, target, (1.0 - share) * (1.0 - target) if outputs == 1 else right)
        clipped = simd.at_most(simd.at_least(right, _EPSILON), 1 - _EPSILON)
        loss = loss - simd.first(simd.log(clipped), count - row)
    return simd.total(loss)


@kernel(inner=True)
def _adam(parameters: np.ndarray, start: int, size: int, gradient: Any, bias: bool, step: _Step) -> float:
    """Update `size` parameters from their summed gradients, and return their L2 cost before the update."""
    settings, squares = step.settings, fill(0.0)
    alpha = 0.0 if bias else settings.alpha
    for offset in range(0, size, LANES):
        place = start + offset
        weight = load(parameters, WEIGHTS, place)
        slope = fma(weight, alpha, load(gradient, bias, offset)) * (1 / step.rows)
        mean = fma(load(parameters, _MEAN, place), settings.beta_1, slope * (1 - settings.beta_1))
        square = fma(load(parameters, _SQUARE, place), settings.beta_2, slope * slope * (1 - settings.beta_2))
        store(parameters, WEIGHTS, place, weight - mean * step.rate / (simd.sqrt(square) + settings.epsilon))
        store(parameters, _MEAN, place, mean)
        store(parameters, _SQUARE, place, square)
        squares = fma(weight, weight, squares)
    return 0.5 * alpha * simd.total(squares)


@kernel(inner=True)
def _few_outputs(network: Network, scratch: Scratch, rows: int) -> None:
    """In one pass: the last layer's gradient, and the deltas and bias gradient of the one before."""
    layer, parameters, gradient = network.layers[-1], network.parameters, scratch.gradient
    values, deltas, errors = scratch.values, scratch.deltas, scratch.errors
    for first in range(0, rows, BLOCK):
        for unit in range(0, layer.stride, LANES):
            column, bias_slope = layer.inputs + unit, load(gradient, 1, unit) if first else fill(0.0)
            for output in range(layer.fan_out):
                place = output * layer.stride + unit
                slope = load(gradient, 0, place) if first else fill(0.0)
                weight = load(parameters, WEIGHTS, layer.weights + place)
                for row in range(first, min(first + BLOCK, rows)):
                    value, error = load(values, row, column), at(errors, output, row)
                    delta = _through_activation(network.activation, value, weight * error)
                    store(deltas, row, column, delta + load(deltas, row, column) if output else delta)
                    slope, bias_slope = fma(value, error, slope), bias_slope + delta
                store(gradient, 0, place, slope)
            store(gradient, 1, unit, bias_slope)


@kernel(inner=True)
def _backward_output(network: Network, scratch: Scratch, step: _Step) -> float:
    """Update the last layer, and pass its errors to the deltas and the biases of the one before."""
    layer, parameters = network.layers[-1], network.parameters
    gradient, errors, hidden = scratch.gradient, scratch.errors, len(network.layers) > 1
    slopes = view(gradient, 0, 0, (layer.fan_out, layer.fan_in), (layer.stride, 1))
    if hidden and layer.fan_out < _MANY_BACKWARD:
        _few_outputs(network, scratch, step.rows)
    else:
        values = columns_of(scratch.values, layer.inputs, step.rows, layer.fan_in)
        multiply(columns_of(errors, 0, layer.fan_out, step.rows), values, slopes, scratch.room)
        if hidden:
            by_row = view(errors, 0, 0, (step.rows, layer.fan_out), (1, errors.shape[1]))
            _pass_back(network.activation, layer, by_row, _output_weights(parameters, layer), scratch)
    last = layer.stride - LANES  # where the padding units are, whose values need not be zero
    for output in range(layer.fan_out):
        store(slopes, output, last, simd.first(load(slopes, output, last), layer.fan_in - last))
    cost = _adam(parameters, layer.weights, layer.fan_out * layer.stride, gradient, np.bool_(False), step)
    if hidden:
        _adam(parameters, network.layers[-2].biases, layer.stride, gradient, np.bool_(True), step)
    for output in range(0, layer.fan_out, LANES):
        store(gradient, 1, output, fill(0.0))
    for output in range(layer.fan_out):
        slope = fill(0.0)
        for row in range(0, step.rows, LANES):
            slope = slope + load(errors, output, row)
        gradient[1, output] = simd.total(slope)
    return cost + _adam(parameters, layer.biases, layer.fan_out, gradient, np.bool_(True), step)


@kernel(inner=True)
def _pass_back(activation: int, layer: Any, deltas: Any, transposed: Any, scratch: Scratch) -> None:
    """From a layer's deltas and transposed weights, find the deltas and bias gradient of the one before."""
    out, gradient = columns_of(scratch.deltas, layer.inputs, len(deltas), layer.fan_in), scratch.gradient
    multiply(deltas, transposed, out, scratch.room)
    for first in range(0, len(out), _STRIP):
        for unit in range(0, layer.fan_in, LANES):
            column, bias_slope = layer.inputs + unit, load(gradient, 1, unit) if first else fill(0.0)
            for row in range(first, min(first + _STRIP, len(out))):
                value = load(scratch.values, row, column)
                delta = _through_activation(activation, value, load(out, row, unit))
                store(out, row, unit, delta)
                bias_slope = bias_slope + delta
            store(gradient, 1, unit, bias_slope)


@kernel(inner=True)
def _backward(network: Network, inputs: Inputs, rows: np.ndarray, scratch: Scratch, step: _Step) -> float:
    """Update every layer, and return the L2 cost of the weights before."""
    cost = _backward_output(network, scratch, step)
    values, gradient, parameters = scratch.values, scratch.gradient, network.parameters
    for index in range(len(network.layers) - 2, -1, -1):
        layer = network.layers[index]
        deltas = columns_of(scratch.deltas, layer.outputs, step.rows, layer.fan_out)
        if index > 0:
            back = view(parameters, WEIGHTS, layer.weights, (layer.fan_out, layer.fan_in), (1, layer.stride))
            _pass_back(network.activation, layer, deltas, back, scratch)
            _adam(parameters, network.layers[index - 1].biases, layer.fan_in, gradient, np.bool_(True), step)
        for start in range(0, layer.fan_in, CHUNK):  # each part is applied while it is in the cache
            count = min(CHUNK, layer.fan_in - start)
            out = view(gradient, 0, 0, (count, layer.fan_out), (layer.stride, 1))
            if index == 0 and inputs.bits.size:
                bits = columns_of(inputs.bits, start, len(inputs.bits), count)
                multiply_columns(bits, rows, deltas, out, scratch.room)
            else:
                transposed = view(values, 0, layer.inputs + start, (count, step.rows), (1, values.shape[1]))
                multiply(transposed, deltas, out, scratch.room)
            place = layer.weights + start * layer.stride
            cost += _adam(parameters, place, count * layer.stride, gradient, np.bool_(False), step)
    return cost


@kernel(_nrt=False, error_model="numpy")
def run_epochs(
    network: Network,
    inputs: Inputs,
    labels: np.ndarray,
    scratch: Scratch,
    settings: Settings,
    run: Run,
    epochs: int,
) -> bool:
    """Train for up to `epochs` more epochs, and say whether training is over."""
    mode, progress = simd.set_denormals(simd.FLUSH_DENORMALS), run.progress[0]
    outputs, over = len(scratch.targets), False
    for _ in range(epochs):
        if settings.shuffle:
            shuffle(run.order, run.twister)
        loss = 0.0
        for start in range(0, len(run.order), settings.batch_size):
            rows = run.order[start : start + settings.batch_size]
            for output in range(outputs):
                for row in range(len(rows)):
                    scratch.targets[output, row] = labels[np.uintp(rows[row])] == output + (outputs == 1)
            _forward(network, inputs, rows, scratch)
            loss += _log_loss(scratch.errors, scratch.targets, len(rows))
            progress.steps += 1
            steps = float(progress.steps)
            correction = np.sqrt(1 - settings.beta_2**steps) / (1 - settings.beta_1**steps)
            step = _Step(settings, settings.learning_rate_init * correction, len(rows))
            loss += _backward(network, inputs, rows, scratch, step)
        loss /= len(run.order)
        run.losses[progress.epochs] = loss
        progress.epochs += 1
        progress.stalled = progress.stalled + 1 if loss > progress.best_loss - settings.tol else 0
        progress.best_loss = min(progress.best_loss, loss)
        over = progress.stalled > settings.n_iter_no_change or progress.epochs == settings.max_iter
        over |= not np.isfinite(loss)
        if over:
            break
    simd.set_denormals(mode)
    return over
