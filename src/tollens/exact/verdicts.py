"""Which rows break which rules."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import final

import numpy as np
from numpy.typing import NDArray

from tollens.exact.errors import some

# Kleene's three values, in an order that makes `and` the minimum and `or` the maximum.
FALSE, UNKNOWN, TRUE = -1, 0, 1
Truths = NDArray[np.int8]


@final
@dataclass(frozen=True, eq=False, repr=False)
class Verdicts:
    """The truth of each rule on each row. Iterating gives `(row, rule)` for every violation."""

    rules: tuple[str, ...]
    truths: Truths  # (rows, rules)

    @property
    def broken(self) -> NDArray[np.bool_]:
        """Where a row breaks a rule, shaped (rows, rules)."""
        return self.truths == FALSE

    @property
    def undecided(self) -> NDArray[np.bool_]:
        """Where the answer depends on a missing value, shaped (rows, rules)."""
        return self.truths == UNKNOWN

    @property
    def valid(self) -> NDArray[np.bool_]:
        """Which rows break no rule."""
        return self.truths.min(axis=1, initial=TRUE) != FALSE

    def __iter__(self) -> Iterator[tuple[int, str]]:
        return ((row, self.rules[rule]) for row, rule in np.argwhere(self.broken).tolist())

    def __repr__(self) -> str:
        broken, undecided = self.broken, int(self.undecided.any(axis=1).sum())
        head = f"{broken.any(axis=1).sum():,} of {len(broken):,} rows break a rule"
        lines = [head + (f"; {undecided:,} leave one undecided" if undecided else "")]
        for rule in np.flatnonzero(broken.any(axis=0))[:20]:
            lines.append(f"  {self.rules[rule]}: rows {some(np.flatnonzero(broken[:, rule]).tolist())}")
        return "\n".join(lines)
