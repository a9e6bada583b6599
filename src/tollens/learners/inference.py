"""A fitted network's outputs. Rows and weights are read where they lie, so that one row costs no set-up."""

from collections.abc import Sequence

import numpy as np

from tollens.core.errors import InputError
from tollens.core.jit import kernel
from tollens.learners.backprop import ACTIVATIONS, IDENTITY, activate, columns_of
from tollens.learners.network import as_bytes, as_reals, is_binary
from tollens.learners.products import BLOCK, Room, make_room, multiply, multiply_rows, row_codes
from tollens.learners.simd import LANES, TILE, at, padded, zeros

_MOST_CELLS = 50_000_000  # of a block of rows, which may be copied
_FEW_ROWS = 4  # up to here, a product is bound by reading the weights
_ROWS_FOR_TABLES = 64  # from here on, look-up tables repay their making


class _Layer:
    """One layer's weights, and room for its values on a block of rows. The last row holds its biases."""

    def __init__(self, weights: np.ndarray, biases: np.ndarray, activation: int, rows: int) -> None:
        self.weights, self.activation, self.units = as_reals(weights), activation, weights.shape[1]
        self.values = zeros(padded(rows, TILE) + 1, padded(self.units) | LANES)
        self.values[-1, : self.units] = biases


def logits(
    weights: Sequence[np.ndarray], biases: Sequence[np.ndarray], activation: str, table: np.ndarray
) -> np.ndarray | None:
    """The outputs before the logistic function or softmax, or None if some number is not finite."""
    step = min(len(table), BLOCK, max(_MOST_CELLS // table.shape[1], 1))
    kinds = [ACTIVATIONS.index(activation)] * (len(weights) - 1) + [IDENTITY]
    layers = [_Layer(*layer, step) for layer in zip(weights, biases, kinds, strict=True)]
    _check_shapes(layers, table.shape[1])
    room, result = make_room(step), np.empty((len(table), layers[-1].units), np.float32)
    # The tables' kernel reads whole vectors of weights. Finding the bits in floats repays only wide layers.
    tabled = step >= _ROWS_FOR_TABLES and (table.dtype.kind != "f" or layers[0].units > 2 * LANES)
    whole = _in_whole_vectors(layers[0].weights) if tabled and is_binary(table[0]) else None
    for start in range(0, len(table), step):
        rows = inputs = table[start : start + step]
        for layer in layers:
            sums = (layer.activation, layer.values)
            if inputs is rows and whole is not None and is_binary(rows):
                finite = _of_bits(row_codes(as_bytes(rows)), np.arange(len(rows)), whole, *sums, room)
            else:
                finite = _of_reals(as_reals(inputs), len(rows), layer.weights, *sums, *room)
            if not finite:
                return None
            inputs = layer.values
        result[start : start + step] = inputs[: len(rows), : result.shape[1]]
    return result


def _check_shapes(layers: list[_Layer], width: int) -> None:
    """The kernels check no index, and users may set `coefs_` themselves."""
    if [len(layer.weights) for layer in layers] != [width, *(layer.units for layer in layers[:-1])]:
        raise InputError(f"weights of shapes {[a.weights.shape for a in layers]} do not fit {width} inputs")


def _in_whole_vectors(weights: np.ndarray) -> np.ndarray:
    whole = zeros(len(weights), padded(weights.shape[1]))
    whole[:, : weights.shape[1]] = weights
    return whole


@kernel(_nrt=False)
def _of_bits(
    codes: np.ndarray, rows: np.ndarray, weights: np.ndarray, activation: int, values: np.ndarray, room: Room
) -> bool:
    """`_of_reals` for a first layer whose inputs are the `codes` of bits."""
    inner, units = weights.shape
    out = columns_of(values, 0, len(rows), units)
    multiply_rows(codes, rows, columns_of(weights, 0, inner, units), out, room)
    return activate(activation, out, columns_of(values[-1:], 0, 1, units))


@kernel(_nrt=False)
def _of_reals(
    inputs: np.ndarray,
    count: int,
    weights: np.ndarray,
    activation: int,
    values: np.ndarray,
    table: np.ndarray,
    words: np.ndarray,
) -> bool:
    """Fill a layer's values for `count` rows, and say whether all were finite. Plain arrays pass quickest."""
    inner, units = weights.shape
    out = columns_of(values, 0, count, units)
    if count <= _FEW_ROWS:
        _add_rows(inputs, count, weights, values)
    else:
        left, right = columns_of(inputs, 0, count, inner), columns_of(weights, 0, inner, units)
        multiply(left, right, out, Room(table, words))
    return activate(activation, out, columns_of(values[-1:], 0, 1, units))


@kernel(inner=True, fastmath={"contract"})
def _add_rows(inputs: np.ndarray, count: int, weights: np.ndarray, out: np.ndarray) -> None:
    """`out = inputs @ weights` in one pass over the weights, less those of inputs that are zero."""
    for row in range(count):
        for unit in range(out.shape[1]):
            out[row, unit] = 0
    for k in range(len(weights)):
        for row in range(count):
            factor = at(inputs, row, k)
            if factor != 0:
                for unit in range(weights.shape[1]):
                    out[row, unit] += factor * weights[k, unit]
