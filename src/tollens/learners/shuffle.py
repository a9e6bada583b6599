"""`numpy.random.RandomState.shuffle`, draw for draw, so that a seed gives scikit-learn's batches.

NumPy's own takes longer than a whole epoch of a narrow network, mostly in mispredicted branches.
"""

from typing import NamedTuple

import numpy as np

from tollens.core.jit import kernel

_WORDS, _LAG = 624, 397


class Twister(NamedTuple):
    """The state of a Mersenne Twister: its words, and how many of them have been drawn."""

    words: np.ndarray
    drawn: np.ndarray


@kernel(inner=True, forceinline=True)
def _next_word(word: int, following: int, lagged: int) -> int:
    joined = (word & 0x80000000) | (following & 0x7FFFFFFF)
    return lagged ^ (joined >> 1) ^ (-(joined & 1) & 0x9908B0DF)


@kernel(inner=True)
def twist(words: np.ndarray) -> None:
    """Replace the words with the next 624 of the generator."""
    for i in range(_WORDS - _LAG):
        words[i] = _next_word(words[i], words[i + 1], words[i + _LAG])
    for i in range(_WORDS - _LAG, _WORDS - 1):
        words[i] = _next_word(words[i], words[i + 1], words[i + _LAG - _WORDS])
    words[_WORDS - 1] = _next_word(words[_WORDS - 1], words[0], words[_LAG - 1])


@kernel(inner=True)
def shuffle(items: np.ndarray, twister: Twister) -> None:
    """Fisher-Yates, in which a rejected draw swaps an item with itself."""
    words, drawn = twister.words, twister.drawn[0]
    last, mask = len(items) - 1, 0xFFFFFFFF
    while last > 0:
        if drawn == _WORDS:
            twist(words)
            drawn = 0
        while mask >> 1 >= last:
            mask >>= 1
        draw = words[np.uintp(drawn)] + 0  # as int64, to compare with `last`
        drawn += 1
        draw ^= draw >> 11
        draw ^= (draw << 7) & 0x9D2C5680
        draw ^= (draw << 15) & 0xEFC60000
        draw = (draw ^ (draw >> 18)) & mask
        here, there = np.uintp(last), np.uintp(min(draw, last))
        items[here], items[there] = items[there], items[here]
        last -= draw <= last
    twister.drawn[0] = drawn
