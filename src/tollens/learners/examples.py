"""Examples that show whether a learner has the formula or a shortcut."""

from typing import Any

import numpy as np

from tollens.boolean import Cnf


def as_input(estimator: Any, rows: np.ndarray) -> np.ndarray:
    """Our learners take bits. Others get the numbers that every estimator can do arithmetic on."""
    return rows if type(estimator).__module__.startswith("tollens.learners.") else rows.astype(np.float32)


def near_misses(formula: Cnf, models: np.ndarray, flips: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The non-models among at most `flips` distinct single flips of `models`, and the model behind each.

    They come in random order. A row that is next to two of the models can come twice.
    """
    chosen = np.random.default_rng(seed).choice(models.size, min(flips, models.size), replace=False)
    parents, variables = np.divmod(chosen, models.shape[1])
    rows = models[parents]
    rows[np.arange(len(rows)), variables] ^= True
    missed = ~formula.satisfied_by(rows)
    return rows[missed], parents[missed]


def row_keys(rows: np.ndarray) -> list[bytes]:
    """A hashable value for each Boolean row."""
    packed = np.ascontiguousarray(np.packbits(rows, axis=1))
    return packed.view(f"V{packed.shape[1]}").ravel().tolist() if rows.shape[1] else [b""] * len(rows)


def first_occurrences(rows: np.ndarray) -> np.ndarray:
    """For each Boolean row, the place of the first row that equals it."""
    first: dict[bytes, int] = {}
    return np.array([first.setdefault(key, place) for place, key in enumerate(row_keys(rows))], int)
