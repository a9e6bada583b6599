"""Input columns as numbers for a network."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import final

import numpy as np

from tollens.core.errors import InputError
from tollens.core.table.cells import PLACEHOLDERS, Cells, category_of, number_of
from tollens.core.table.columns import Columns

MAX_CATEGORIES = 256
_CLIP = 3.0
_CELLS_AT_ONCE = 1 << 16
_IDENTIFIER = re.compile(r"(?i:(.*[\W_])?id|index|n[°º].*|row|row.?(number|no|id)|unnamed: 0)|.*[a-z](Id|ID)")
_PADDED = re.compile(r"0\d+")
_FEWEST_IDENTIFIERS = 20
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

    def numbers(self, cells: Cells) -> np.ndarray:
        """The cells of a feature that is no category. A count may have been only 0 or 1 in training."""
        if self.kind == "date":
            return cells.days()
        return cells.truths() if self.kind == "boolean" and cells.words.any() else cells.quantities()

    def places(self, cells: Cells) -> np.ndarray:
        """Each cell's place among the categories, or -1."""
        codes, values = cells.distinct
        return np.array([self._place(value) for value in (*values, "")])[codes]

    def _place(self, value: object) -> int:
        if self._spellings and (spelling := " ".join(str(value).split()).casefold()) in self._spellings:
            return self._spellings[spelling]
        key = category_of(value)
        return self._places[key] if key in self._places else self._by_meaning(key)

    @cached_property
    def _spellings(self) -> dict[str, int]:
        """A model from release 0.1 may tell `1.00` from `1`, or a curly quote from a straight one."""
        return {key: place for place, key in enumerate(self.categories) if category_of(key) != key}

    @cached_property
    def _places(self) -> dict[str, int]:
        plain = {key: place for place, key in enumerate(self.categories) if key not in self._spellings}
        return {category_of(key): place for key, place in self._spellings.items()} | plain

    @cached_property
    def _meanings(self) -> dict[float | str, int]:
        return {_meaning(key): place for key, place in reversed(self._places.items())}

    def _by_meaning(self, key: str) -> int:
        """Another program may save yes as TRUE, 07 as 7, and an empty cell as NA."""
        return self._meanings.get(_meaning(key), -1)


def _meaning(key: str) -> float | str:
    number = number_of(key)
    return number if abs(number) < 1e15 else "" if key in PLACEHOLDERS else key


def infer_feature(cells: Cells, categorical: bool) -> Feature:
    """The encoding that a training column calls for."""
    known = cells.numbers[np.isfinite(cells.numbers)]
    if not categorical and _numbers_the_rows(cells, known):
        return Feature(cells.name, "category")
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


def _numbers_the_rows(cells: Cells, known: np.ndarray) -> bool:
    """An id would give the targets away in a table that is sorted by them, and mean nothing in the next."""
    if len(known) < max(len(cells), _FEWEST_IDENTIFIERS) or (known % 1).any():
        return False
    if len(np.unique(known)) < len(known):
        return False
    return bool(_IDENTIFIER.fullmatch(cells.name) or _PADDED.fullmatch(cells.keys[known.argmin()]))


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
    """The network's input, shaped (rows, values), and laid out a column at a time."""
    rows = len(columns.frame)
    table = np.zeros((width_of(features), rows), np.float32)
    starts = np.cumsum([0, *(feature.width for feature in features)])
    numeric = [place for place, feature in enumerate(features) if feature.kind != "category"]
    for feature, start in zip(features, starts, strict=False):
        if feature.categories:
            chosen = feature.places(columns[feature.name])
            table[start + chosen[chosen >= 0], chosen >= 0] = 1
    step = 1 + _CELLS_AT_ONCE // max(1, rows)
    for first in range(0, len(numeric), step):
        places = numeric[first : first + step]
        _encode_numbers([features[place] for place in places], columns, table, starts[places])
    return table.T


def _encode_numbers(features: Sequence[Feature], columns: Columns, table: np.ndarray, at: np.ndarray) -> None:
    if len(features) > 8 and all(f.kind != "date" and f.name in columns.plain for f in features):
        numbers = columns.block([feature.name for feature in features])
    else:
        numbers = np.array([feature.numbers(columns[feature.name]) for feature in features])
    centres, scales, gaps = np.array([(each.centre, each.scale, each.gaps) for each in features]).T
    missing = np.isnan(numbers)
    standard = ((numbers - centres[:, None]) / scales[:, None]).clip(-1e6, 1e6)
    standard[missing] = 0
    table[at] = standard / np.sqrt(1 + (standard / _CLIP) ** 2)
    table[at[gaps > 0] + 1] = missing[gaps > 0]
