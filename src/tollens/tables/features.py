"""Input columns as numbers for a network."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import final

import numpy as np

from tollens.core.errors import InputError
from tollens.core.table_cells import Cells, key_of
from tollens.core.table_columns import Columns

MAX_CATEGORIES = 256
_CLIP = 3.0
# What money, percentages and dates in local formats look like.
_NEARLY_A_NUMBER = re.compile(r"[^\w\s]?\s?\d[\d.,/:' -]*[^\w\s]?")


@final
@dataclass(frozen=True)
class Feature:
    """How one column is encoded.

    A number is standardised, and then squeezed into ±3 so that no outlier rules. If it has `gaps`, a second
    value flags them. A category is one-hot over the common `categories`; any other value is all zeros.
    """

    name: str
    kind: str  # number, date, boolean or category
    centre: float = 0.0
    scale: float = 1.0
    gaps: bool = False
    categories: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        """How many values encode the column."""
        return len(self.categories) if self.kind == "category" else 1 + self.gaps

    def encode(self, cells: Cells, out: np.ndarray) -> None:
        """Fill in `out`, which is zeros shaped (width, rows)."""
        if self.kind == "category":
            codes, values = cells.distinct
            places = {key: place for place, key in enumerate(self.categories)}
            chosen = np.array([places.get(category_of(value), -1) for value in (*values, "")])[codes]
            out[chosen[chosen >= 0], chosen >= 0] = 1
            return
        numbers = {"boolean": cells.truths, "date": cells.days, "number": cells.magnitudes}[self.kind]()
        standard = np.nan_to_num(((numbers - self.centre) / self.scale).clip(-1e6, 1e6))
        out[0] = standard / np.sqrt(1 + (standard / _CLIP) ** 2)
        out[1:] = cells.missing


def category_of(value: object) -> str:
    """A file's "1.0" is a data frame's 1."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", key_of(value))


def infer_feature(cells: Cells, categorical: bool) -> Feature:
    """The encoding that a training column calls for."""
    known = cells.numbers[np.isfinite(cells.numbers)]
    if categorical or cells.values.dtype.name == "category" or _is_text(cells) or not _varies(known):
        codes, values = cells.distinct
        counts: Counter[str] = Counter()
        for value, count in zip(
            ("", *values), np.bincount(codes + 1, minlength=len(values) + 1), strict=True
        ):
            counts[category_of(value)] += int(count)
        common = [key for key, count in counts.most_common(MAX_CATEGORIES) if 1 < count < len(cells)]
        return Feature(cells.name, "category", categories=tuple(sorted(common)))
    gaps = bool(cells.missing.mean() >= 0.02)
    if not cells.untruths.any():
        return Feature(cells.name, "boolean", float(known.mean()), 0.5, gaps)
    low, high = np.quantile(known, (0.005, 0.995))
    usual = known.clip(low, high) if low < high else known
    kind = "date" if cells.dates.any() else "number"
    return Feature(cells.name, kind, float(usual.mean()), float(usual.std()) or 1.0, gaps)


def _varies(numbers: np.ndarray) -> bool:
    return len(numbers) > 0 and bool(numbers.min() < numbers.max())


def _is_text(cells: Cells) -> bool:
    """Whether a column holds categories. One that is meant as numbers, but cannot be read so, is refused."""
    if not cells.words.any():
        return False
    words, others = set(cells.keys[cells.words]), set(cells.keys[~cells.words & ~cells.missing])
    stray = len(others) > 10 and cells.words.sum() < 0.2 * (~cells.missing).sum()
    if stray or (len(words) > 20 and all(map(_NEARLY_A_NUMBER.fullmatch, words))):
        try:
            cells.magnitudes()
        except InputError as error:
            raise InputError(
                f"{error}; correct it, or name the column as categorical, id or ignored"
            ) from None
    return True


def width_of(features: tuple[Feature, ...]) -> int:
    """The size of the network's input. It is one zero if there is nothing to encode."""
    return max(1, sum(feature.width for feature in features))


def encode(features: tuple[Feature, ...], columns: Columns) -> np.ndarray:
    """The network's input, shaped (rows, values)."""
    table = np.zeros((width_of(features), len(columns.frame)), np.float32)
    start = 0
    for feature in features:
        if feature.width:
            feature.encode(columns[feature.name], table[start : (start := start + feature.width)])
    return np.ascontiguousarray(table.T)
