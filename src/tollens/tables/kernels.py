"""What training does between matrix products, in one pass each. Arrays are float32 unless said otherwise."""

import numpy as np

from tollens.core.jit import kernel
from tollens.learners.shuffle import Twister, twist

RATE = 2e-3
_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8
# Smaller numbers are flushed to zero, since products with subnormal ones slow some processors.
_TINY = 1e-30
_DRAW = (1 << 24) - 1  # the bits of a random word that make a uniform float32


@kernel(_nrt=False)
def draw(twister: Twister, out: np.ndarray) -> None:
    """Fill `out` with the next random 32-bit words. NumPy's own loop took a quarter of a step."""
    words, drawn, done = twister.words, twister.drawn[0], 0
    while done < len(out):
        if drawn == len(words):
            twist(words)
            drawn = 0
        count = min(len(words) - drawn, len(out) - done)
        source, target = words[drawn : drawn + count], out[done : done + count]
        for at in range(len(target)):
            word = np.uint32(source[at] ^ (source[at] >> 11))
            word = np.uint32(word ^ ((word << 7) & 0x9D2C5680))
            word = np.uint32(word ^ ((word << 15) & 0xEFC60000))
            target[at] = word ^ (word >> 18)
        drawn, done = drawn + count, done + count
    twister.drawn[0] = drawn


def uniform(words: np.ndarray) -> np.ndarray:
    """Random 32-bit words as numbers in [0, 1)."""
    return (words & _DRAW).astype(np.float32) / (_DRAW + 1)


@kernel(_nrt=False, error_model="numpy", fastmath={"contract"})
def activate(values: np.ndarray, bias: np.ndarray, floor: float, words: np.ndarray, dropout: float) -> None:
    """Add the bias, raise to the `floor`, and drop the units whose random word is low."""
    least, scale = np.uint32(np.ceil(np.float32(dropout) * (_DRAW + 1))), np.float32(1 / (1 - dropout))
    for row in range(values.shape[0]):
        for unit in range(values.shape[1]):
            kept = np.uint32(words[row, unit] & _DRAW) >= least
            value = max(values[row, unit] + bias[unit], np.float32(floor)) * scale
            values[row, unit] = value if kept else np.float32(0)


@kernel(_nrt=False, error_model="numpy", fastmath={"contract"})
def deactivate(slopes: np.ndarray, values: np.ndarray, dropout: float, total: np.ndarray) -> None:
    """Take the slopes back through `activate`. `total` gets their sum over the rows, which is the bias's."""
    scale = np.float32(1 / (1 - dropout))
    for unit in range(len(total)):
        total[unit] = 0
    for row in range(values.shape[0]):
        for unit in range(values.shape[1]):
            slope = slopes[row, unit] * scale if values[row, unit] > 0 else np.float32(0)
            slopes[row, unit] = slope
            total[unit] += slope


@kernel(_nrt=False, error_model="numpy", fastmath={"contract"})
def adamw(
    weights: np.ndarray,
    slopes: np.ndarray,
    means: np.ndarray,
    squares: np.ndarray,
    average: np.ndarray,
    step: int,
    decay: float,
) -> None:
    """One step of AdamW, and of a running `average` of about the last tenth of the weights."""
    shrink, pace = np.float32(1 - RATE * decay), np.float32(RATE / (1 - _BETA1**step))
    unbias, share = np.float32((1 - _BETA2**step) ** -0.5), np.float32(9 / (step + 9))
    for at in range(len(weights)):
        slope = slopes[at] if abs(slopes[at]) > np.float32(_TINY**0.5) else np.float32(0)
        mean = means[at] + np.float32(1 - _BETA1) * (slope - means[at])
        square = np.float32(_BETA2) * squares[at] + np.float32(1 - _BETA2) * slope * slope
        means[at] = mean if abs(mean) > np.float32(_TINY) else np.float32(0)
        squares[at] = square if square > np.float32(_TINY) else np.float32(0)
        weights[at] = weights[at] * shrink - pace * mean / (np.sqrt(square) * unbias + np.float32(_EPSILON))
        average[at] += share * (weights[at] - average[at])
