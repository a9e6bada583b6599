"""What a column's cells mean: missing, true or false, a number, a date, or a category.

Each cell is read on its own, so a row gives the same values in any file, data frame or part of a stream.
Only a date like 01/02/2024 needs the rest of its column, and is refused if that does not show the order.
"""

import re
import unicodedata
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NoReturn, final

import numpy as np
from numpy.typing import NDArray

from tollens.core.errors import InputError
from tollens.core.table.dates import EITHER_ORDER, LIKE_A_DATE, days_of, is_day_first
from tollens.core.table.sources import Reading, source_of

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

TRUTH_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
# Programs write these for an empty cell.
PLACEHOLDERS = frozenset(("", "na", "n/a", "#n/a", "nan", "null", "?"))
# A spreadsheet would run text that starts so. Written tables guard it with an apostrophe.
FORMULA_START = r"\s*[=+@-]"
_GUARD = re.compile(f"^'(?={FORMULA_START})")
_STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")
_SPACED = re.compile(r"[+-]?[1-9]\d{0,2}([ ']\d{3})+(\.\d+)?")  # 1 234.5
_WHOLE = re.compile(r"(-?\d+)\.0+")
_MONEY_OR_PERCENT = re.compile(r"[-(]?([$€£¥] ?-?\d[\d., ]*|\d[\d., ]*[$€£¥%])\)?$")
_LONG_IDENTIFIER = 1e15  # longer runs of digits do not survive as numbers
_A_NUMBER = "a plain number, such as 1234.5"
_A_DATE = "a date that can be read in one way only; write dates as 2024-12-31"


def key_of(value: Any) -> str:
    """What two cells share if they are the same text: letter case, spacing and curly quotes do not count."""
    if not isinstance(value, str):
        whole = isinstance(value, float | np.floating) and float(value).is_integer()
        value = str(int(value) if whole else value)
    if not value.isascii():
        value = unicodedata.normalize("NFC", value).translate(_STRAIGHT_QUOTES)
    return " ".join((_GUARD.sub("", value) if value[:1] == "'" else value).split()).casefold()


def category_of(value: Any) -> str:
    """`key_of`, where a file's "1.0" is also a data frame's 1."""
    key = key_of(value)
    return whole[1] if key[-1:] == "0" and (whole := _WHOLE.fullmatch(key)) else key


def number_of(key: str) -> float:
    """What a key is as a number or a truth value; NaN if it is neither."""
    if _NUMBER.fullmatch(key := key.replace("−", "-")):
        return float(key)
    if _SPACED.fullmatch(key):
        return float(re.sub("[ ']", "", key))
    return TRUTH_WORDS.get(key, np.nan)


def _may_mean(number: float, key: str) -> bool:
    """Whether a key is money or a percentage with the number's digits, as `$5.00` and `5%` are for 0.05."""
    if not _MONEY_OR_PERCENT.match(key):
        return False
    ours, theirs = (re.sub(r"\D", "", text).strip("0") for text in (np.format_float_positional(number), key))
    return ours == theirs


@final
class Cells:
    """One column, from a list, an array of NumPy or Arrow, or a pandas Series.

    Messages name a row by `rows`, or else by the Series' index. `whole` is the column that these cells were
    taken from, if any.
    """

    def __init__(self, name: str, values: Any, rows: Any = None, whole: "Cells | None" = None) -> None:
        self.name, self.values, self._rows, self._whole = name, values, rows, whole
        self._source = source_of(values)
        self.numeric: bool = self._source.numeric

    @staticmethod
    def constant(value: bool | float | str) -> "Cells":
        """A value from a rule, as a column that suits any number of rows."""
        return Cells("", [value])

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def distinct(self) -> tuple[NDArray[np.intp], list[Any]]:
        """The place of each cell among the distinct values (-1 for none), and those values."""
        try:
            return self._source.distinct()
        except (TypeError, NotImplementedError):
            raise InputError(f"column {self.name!r} holds lists or records, not plain cells") from None

    @cached_property
    def _keys(self) -> list[str]:
        return [category_of(value) for value in self.distinct[1]]

    def _spread(self, distinct: Any, absent: Any, dtype: Any) -> NDArray[Any]:
        return np.array([*distinct, absent], dtype)[self.distinct[0]]

    @cached_property
    def keys(self) -> NDArray[np.object_]:
        """Each cell as a category; empty where it is missing."""
        return self._spread(self._keys, "", object)

    @cached_property
    def _reading(self) -> Reading | None:
        return self._source.read(PLACEHOLDERS)

    @cached_property
    def _day_first(self) -> bool | None:
        return is_day_first(self._keys) if self._whole is None else self._whole._day_first

    @cached_property
    def _days(self) -> Floats:
        """For each distinct value."""
        return np.array([days_of(key, self._day_first) for key in self._keys], float)

    @cached_property
    def numbers(self) -> Floats:
        """Each cell as a number, with true as 1 and a date as days since 1970; NaN if it is none of them."""
        if self._reading:
            return self._reading.numbers
        return self._spread(np.fmax(list(map(number_of, self._keys)), self._days), np.nan, float)

    @cached_property
    def missing(self) -> Flags:
        """Which cells are empty, or hold a placeholder such as NA. A rule's constant is never missing."""
        if self._reading:
            return np.isnan(self.numbers)
        if "distinct" not in vars(self) and (quick := self._source.missing(PLACEHOLDERS)) is not None:
            return quick
        return self._spread([bool(self.name) and key in PLACEHOLDERS for key in self._keys], True, bool)

    @cached_property
    def words(self) -> Flags:
        """Which cells hold text that is no number, truth value, date or placeholder."""
        return np.zeros(len(self), bool) if self._reading else np.isnan(self.numbers) & ~self.missing

    @cached_property
    def dates(self) -> Flags:
        """Which cells hold a date."""
        if self._reading:
            return ~self.missing if self._reading.dates else np.zeros(len(self), bool)
        return self._spread(~np.isnan(self._days), False, bool)

    def magnitudes(self) -> Floats:
        """`numbers`, if every cell that is not missing has one."""
        if self.words.any():
            dated = LIKE_A_DATE.match(self.keys[np.argmax(self.words)])
            self.refuse(self.words, _A_DATE if dated else f"{_A_NUMBER}, or a date, such as 2024-12-31")
        return self.numbers

    def quantities(self) -> Floats:
        """`magnitudes`, if none is a date, such as a spreadsheet makes of 1.5."""
        numbers = self.magnitudes()
        if self.dates.any():
            self.refuse(self.dates, _A_NUMBER)
        return numbers

    def days(self) -> Floats:
        """`numbers`, if every cell that is not missing is a date. A serial number is not one."""
        if (wrong := ~self.dates & ~self.missing).any():
            self.refuse(wrong, _A_DATE)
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
        self._refuse_near_misses(other)
        other._refuse_near_misses(self)
        if self.numeric or other.numeric:
            return self.close_to(other)
        for cells in (self, other):
            if not cells.name and (cells.words[0] or _NUMBER.fullmatch(cells.keys[0])):
                return self._same_text(other)  # "007", in quotes, is not 7
        close = self.close_to(other) & (np.abs(self.numbers) < _LONG_IDENTIFIER)
        if self._reading and other._reading and not (np.abs(self.numbers) >= _LONG_IDENTIFIER).any():
            return close
        return close | self._same_text(other)

    def _same_text(self, other: "Cells") -> Flags:
        places = {key: place for place, key in enumerate(other._keys) if key}
        theirs = other._spread([places.get(key, -2) for key in other._keys], -2, np.int32)
        return self._spread([places.get(key, -1) for key in self._keys], -1, np.int32) == theirs

    def _refuse_near_misses(self, constant: "Cells") -> None:
        """`$5` would silently differ from a rule's 5, and 01/02/24 or 45323 from its date."""
        if constant.name or not self.name:
            return
        if constant.numeric and (wrong := self._words_that(partial(_may_mean, constant.numbers[0]))).any():
            self.refuse(wrong, _A_NUMBER)
        if constant.numeric and self.dates.any():
            constant.days()
        if constant.dates[0] and not EITHER_ORDER.match(constant.keys[0]):
            serial = ~np.isnan(self.numbers) & ~self.dates
            if (wrong := serial | self._words_that(LIKE_A_DATE.match)).any():
                self.refuse(wrong, _A_DATE)

    def _words_that(self, test: Callable[[str], object]) -> Flags:
        if not self.words.any():
            return self.words
        return self.words & self._spread([bool(test(key)) for key in self._keys], False, bool)

    def close_to(self, other: "Cells") -> Flags:
        """Equality but for the rounding of binary numbers, so that 0.1 + 0.2 = 0.3."""
        a, b = self.numbers, other.numbers
        tolerance = 6e-8 if self._source.single or other._source.single else 1e-14
        with np.errstate(invalid="ignore", over="ignore"):
            return (a == b) | (np.abs(a - b) < np.minimum(tolerance * np.abs(min(b, a, key=len)), 0.5))

    def refuse(self, wrong: Flags, expected: str) -> NoReturn:
        """Raise an error that shows the first wrong cell."""
        place = int(np.argmax(wrong))
        value = str(self._source.at(place))[:60]
        if not self.name:
            raise InputError(f"{value.removesuffix('.0')!r} is not {expected}")
        rows = self.values.index if self._rows is None and hasattr(self.values, "iloc") else self._rows
        row = place if rows is None else rows[place]
        raise InputError(f"column {self.name!r}, row {row}: {value!r} is not {expected}")
