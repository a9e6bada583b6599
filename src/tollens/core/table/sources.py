"""A column held by Arrow, NumPy or pandas, behind the few operations that `Cells` needs at speed."""

from collections.abc import Collection
from typing import Any, NamedTuple, final

import numpy as np


class Reading(NamedTuple):
    """A column that was read in one step, with NaN for its missing cells."""

    numbers: np.ndarray
    dates: bool = False


@final
class ArraySource:
    """A NumPy array or a pandas Series."""

    def __init__(self, values: Any) -> None:
        kind = values.dtype.kind
        if kind == "m":
            values = values / np.timedelta64(1, "D")
        elif kind == "M" and isinstance(values, np.ndarray):
            values = values.astype("datetime64[us]")  # finer ones turn into integers
        self._values = values
        self.numeric, self.single = kind in "biufm", kind == "f" and values.dtype.itemsize == 4

    def distinct(self) -> tuple[np.ndarray, list[Any]]:
        """The place of each cell among the distinct values (-1 for none), and those values."""
        if len(self._values) < 2_000 and isinstance(self._values, np.ndarray):
            places: dict[Any, int] = {}
            if all(isinstance(cell, str) or (self.numeric and cell == cell) for cell in self._values):
                codes = [places.setdefault(cell, len(places)) for cell in self._values.tolist()]
                return np.array(codes, np.intp), list(places)  # a rule's constants need no pandas
        import pandas as pd

        found, uniques = pd.factorize(self._values)
        return found, uniques.tolist()

    def read(self, placeholders: Collection[str]) -> Reading | None:
        """The numbers, unless the cells must be looked at one by one."""
        values = self._values
        if values.dtype.kind == "M":
            moments = np.asarray(values, "datetime64[us]")
            return Reading(
                days_since_1970(np.where(np.isnat(moments), np.nan, moments.view(np.int64))), dates=True
            )
        if not self.numeric:
            return None
        plain = isinstance(values.dtype, np.dtype)
        return Reading(np.asarray(values, float) if plain else values.to_numpy(float, na_value=np.nan))

    def missing(self, placeholders: Collection[str]) -> np.ndarray | None:
        """Which cells are empty or placeholders, where that is quicker than reading them."""
        return None

    def at(self, place: int) -> Any:
        """One cell."""
        return np.asarray(self._values, object)[place]


def days_since_1970(microseconds: np.ndarray) -> np.ndarray:
    """Rounded as `datetime.timestamp` is, so that a moment has one value however it is stored."""
    return microseconds / 1e6 / 86400


def source_of(values: Any) -> Any:
    """An `ArraySource`, or an `ArrowSource` with the same methods."""
    in_arrow = getattr(getattr(values, "dtype", None), "storage", None) == "pyarrow"
    if in_arrow or type(values).__module__.startswith("pyarrow"):
        from tollens.core.table.arrow_source import ArrowSource

        return ArrowSource(values)
    if not hasattr(values, "dtype"):
        numeric = all(isinstance(value, bool | int | float | np.number) for value in values)
        values = np.array(values, float if numeric else object)
    return ArraySource(values)
