"""Limits of time and memory. They only ever stop a job: work counts, never clocks, choose its route."""

import math
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tollens.core.errors import InputError, LimitError

DEFAULT_TIMEOUT = 600.0
DEFAULT_MEMORY = 8.0

# Work is counted in clause visits, of roughly 5 ns each. Kernels return to Python after at most this much.
SLICE = 10_000_000


class GiveUp(LimitError):
    """One route has run out of work or memory, or does not suit the formula. Another may still succeed."""


class Limits:
    """A deadline in seconds from now (None for none), and a memory limit in GB."""

    def __init__(self, timeout: float | None = DEFAULT_TIMEOUT, memory: float = DEFAULT_MEMORY) -> None:
        if timeout is not None and not timeout > 0:
            raise InputError(f"the timeout must be a positive number of seconds, not {timeout}")
        if not 0 < memory < math.inf:
            raise InputError(f"the memory limit must be a positive number of GB, not {memory}")
        self.timeout = math.inf if timeout is None else timeout
        self.bytes = int(memory * 1e9)
        self._start = time.monotonic()
        self._next_look = 0.5
        self._resident: int | None = None

    def check(self) -> None:
        """Raise once the time is up, or the process has grown by more than the memory limit."""
        elapsed = time.monotonic() - self._start
        if elapsed > self.timeout:
            raise LimitError(f"no answer within the time limit of {self.timeout:g} s")
        if elapsed > self._next_look:  # each route keeps to the limit by its own count; this checks their sum
            import psutil

            self._next_look, resident = elapsed + 0.25, psutil.Process().memory_info().rss
            self._resident = self._resident or resident
            if resident - self._resident > self.bytes:
                raise LimitError(f"no answer within the memory limit of {self.bytes / 1e9:g} GB")

    def require(self, size: int, what: str) -> None:
        """Raise unless `size` bytes fit."""
        if size > self.bytes:
            raise GiveUp(f"{what} needs more than the memory limit of {self.bytes / 1e9:g} GB")


def with_room(array: NDArray[Any], used: int, more: int) -> NDArray[Any]:
    """`array`, or a longer one with the same first `used` entries, if `more` would not fit after them."""
    if used + more <= len(array):
        return array
    longer = np.empty((2 * (used + more), *array.shape[1:]), array.dtype)
    longer[:used] = array[:used]
    return longer
