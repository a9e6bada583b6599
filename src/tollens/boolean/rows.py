"""Small tools for drawing Boolean rows at random."""

from typing import NamedTuple

import numpy as np

from tollens.boolean.cnf import Ints, Rows
from tollens.core.errors import InputError

Seed = int | np.random.Generator | np.random.SeedSequence | None


class Request(NamedTuple):
    """How many rows to draw, whether they may repeat, and with which random numbers."""

    n: int
    replace: bool
    rng: np.random.Generator

    def ranks(self, total: int) -> Ints:
        """The numbers of the rows to take, out of `total`."""
        size = self.n if self.replace and total else min(self.n, total)
        return self.rng.choice(total, size, replace=self.replace)


def generator(seed: Seed) -> np.random.Generator:
    """The random numbers of a seed; None takes a fresh one."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"the seed must be an integer, 0 or more, not {seed!r}") from None


def random_rows(rows: int, columns: int, rng: np.random.Generator) -> Rows:
    """Fair coins."""
    packed = rng.integers(256, size=(rows, (columns + 7) // 8), dtype=np.uint8)
    return np.unpackbits(packed, axis=1, count=columns).view(bool)


class Collection:
    """Gathers rows up to a wanted number. With `distinct`, no two agree on all the variables `keys`."""

    def __init__(self, wanted: int, columns: int, distinct: bool = True, keys: Ints | None = None) -> None:
        self._rows = np.empty((wanted, columns), bool)
        self._seen: set[bytes] | None = set() if distinct else None
        self._keys = keys
        self.missing = wanted

    @property
    def rows(self) -> Rows:
        """The rows so far, in the order in which they came."""
        return self._rows[: len(self._rows) - self.missing]

    def add(self, rows: Rows) -> int:
        """Take the new rows that there is room for, and return how many."""
        if self._seen is not None:
            keyed = (
                rows
                if self._keys is None or len(self._keys) == rows.shape[1]
                else rows.take(self._keys - 1, 1)
            )
            packed, fresh = np.packbits(keyed, axis=1), []
            data, size = packed.tobytes(), packed.shape[1]
            for index in range(len(rows)):
                if (key := data[index * size : (index + 1) * size]) not in self._seen:
                    self._seen.add(key)
                    fresh.append(index)
            rows = rows if len(fresh) == len(rows) else rows[fresh]
        taken, first = min(len(rows), self.missing), len(self._rows) - self.missing
        self._rows[first : first + taken] = rows[:taken]
        self.missing -= taken
        return taken
