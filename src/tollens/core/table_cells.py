"""What a column's cells mean: missing, true or false, a number, a date, or a category.

Each cell is read on its own, so a row gives the same values in any file, data frame or part of a stream.
"""

import re
import unicodedata
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, NoReturn, final

import numpy as np
from numpy.typing import NDArray

from tollens.core.errors import InputError

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

TRUTH_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
# Programs write these for an empty cell.
PLACEHOLDERS = frozenset(("", "na", "n/a", "#n/a", "nan", "null", "?"))
# A spreadsheet would run text that starts so. Written tables guard it with an apostrophe.
FORMULA_START = r"\s*[=+@-]"
_GUARD = re.compile(f"^'(?={FORMULA_START})")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")
_SINGLE = ("float32", "Float32", "float[pyarrow]")
_LONG_IDENTIFIER = 1e15  # longer runs of digits do not survive as numbers
_DATE = re.compile(r"\d{4}([-/])\d\d\1\d\d")


def key_of(value: Any) -> str:
    """What two cells share if they are the same category: letter case and outer spaces do not count."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    return unicodedata.normalize("NFC", " ".join(_GUARD.sub("", str(value)).split())).casefold()


@final
class Cells:
    """One column, from a list, an array or a pandas Series. Messages name a row by the Series' index."""

    def __init__(self, name: str, values: Any) -> None:
        self.name = name
        self.values: Any = values if hasattr(values, "dtype") else np.array(values, _list_type(values))
        if self.values.dtype.kind == "m":
            self.values = self.values / np.timedelta64(1, "D")
        elif isinstance(self.values, np.ndarray) and self.values.dtype.kind == "M":
            self.values = self.values.astype("datetime64[us]")  # finer ones turn into integers
        self.numeric = self.values.dtype.kind in "biuf"

    @staticmethod
    def constant(value: bool | float | str) -> "Cells":
        """A value from a rule, as a column that suits any number of rows."""
        return Cells("", [value])

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def distinct(self) -> tuple[NDArray[np.intp], list[Any]]:
        """The place of each cell among the distinct values (-1 for none), and those values."""
        import pandas as pd

        codes, uniques = pd.factorize(self.values)
        return codes, uniques.tolist()

    @cached_property
    def _keys(self) -> list[str]:
        return [key_of(value) for value in self.distinct[1]]

    def _spread(self, distinct: list[Any], absent: Any, dtype: Any) -> NDArray[Any]:
        return np.array([*distinct, absent], dtype)[self.distinct[0]]

    @cached_property
    def keys(self) -> NDArray[np.object_]:
        """Each cell as a category; empty where it is missing."""
        return self._spread(self._keys, "", object)

    @cached_property
    def _plain(self) -> Floats | None:
        return _plain_numbers(self.values)

    @cached_property
    def numbers(self) -> Floats:
        """Each cell as a number, with true as 1 and a date as days since 1970; NaN if it is none of them."""
        if self._plain is not None:
            return self._plain
        if not self.numeric:
            return self._spread([_number(key) for key in self._keys], np.nan, float)
        if isinstance(self.values, np.ndarray) or isinstance(self.values.dtype, np.dtype):
            return np.asarray(self.values, np.float64)
        return self.values.to_numpy(np.float64, na_value=np.nan)

    @cached_property
    def missing(self) -> Flags:
        """Which cells are empty, or hold a placeholder such as NA. A rule's constant is never missing."""
        absent = np.isnan(self.numbers)
        if self.numeric or not absent.any():
            return absent
        return absent & self._spread([bool(self.name) and k in PLACEHOLDERS for k in self._keys], True, bool)

    @cached_property
    def words(self) -> Flags:
        """Which cells hold text that is no number, truth value, date or placeholder."""
        return np.isnan(self.numbers) & ~self.missing

    def magnitudes(self) -> Floats:
        """`numbers`, if every cell that is not missing has one."""
        if self.words.any():
            self.refuse(self.words, "a plain number, such as 1234.5, or a date, such as 2024-12-31")
        return self.numbers

    @cached_property
    def dates(self) -> Flags:
        """Which cells hold a date."""
        if self.numeric or self._plain is not None:
            return np.zeros(len(self), bool)
        return self._spread([bool(_DATE.match(key)) for key in self._keys], False, bool) & ~self.words

    def days(self) -> Floats:
        """`numbers`, if every cell that is not missing is a date. A serial number is not one."""
        if (wrong := ~self.dates & ~self.missing).any():
            self.refuse(wrong, "a date (write dates as 2024-12-31)")
        return self.numbers

    @cached_property
    def untruths(self) -> Flags:
        """Which cells hold something other than a truth value."""
        return self.words | ((self.numbers != 0) & (self.numbers != 1) & ~np.isnan(self.numbers))

    def truths(self) -> Floats:
        """1, 0 or NaN, if every cell that is not missing is a truth value."""
        if self.untruths.any():
            self.refuse(self.untruths, "a truth value (0/1, true/false or yes/no)")
        return self.numbers

    def equals(self, other: "Cells") -> Flags:
        """Which cells are the same number, date or category as the other column's."""
        if self.numeric or other.numeric:
            return self.close_to(other)
        same = (self.keys == other.keys) & (self.keys != "")
        if any(not cells.name and _NUMBER.fullmatch(cells.keys[0]) for cells in (self, other)):
            return same  # "007", in quotes, is not 7
        return same | (self.close_to(other) & (np.abs(self.numbers) < _LONG_IDENTIFIER))

    def close_to(self, other: "Cells") -> Flags:
        """Equality but for the rounding of binary numbers, so that 0.1 + 0.2 = 0.3."""
        a, b = self.numbers, other.numbers
        single = any(cells.numeric and str(cells.values.dtype) in _SINGLE for cells in (self, other))
        with np.errstate(invalid="ignore"):
            return (a == b) | (np.abs(a - b) < np.minimum((6e-8 if single else 1e-14) * np.abs(a), 0.5))

    def refuse(self, wrong: Flags, expected: str) -> NoReturn:
        """Raise an error that shows the first wrong cell."""
        place = int(np.argmax(wrong))
        value = str(np.asarray(self.values, object)[place])[:60]
        if not self.name:
            raise InputError(f"{value!r} is not {expected}")
        row = self.values.index[place] if hasattr(self.values, "index") else place
        raise InputError(f"column {self.name!r}, row {row}: {value!r} is not {expected}")


def _list_type(values: Any) -> type:
    return float if all(isinstance(value, bool | int | float | np.number) for value in values) else object


def _plain_numbers(values: Any) -> Floats | None:
    """A column of text in one step, if it holds nothing but finite numbers and empty cells."""
    if getattr(values.dtype, "storage", None) != "pyarrow" or values.dtype.type is not str:
        return None
    import pyarrow as pa

    try:
        cells = pa.array(values.array)
        cells[:64].cast(pa.float64())  # a cast that fails is slow, so a column of words fails early
        numbers = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    return None if np.isinf(numbers).any() else numbers


def _number(key: str) -> float:
    key = key.replace("−", "-")
    if _NUMBER.fullmatch(key):
        return float(key)
    if _DATE.match(key):
        try:
            moment = datetime.fromisoformat(key.replace("/", "-").upper())
        except ValueError:
            return np.nan
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / 86400
    return TRUTH_WORDS.get(key, np.nan)
