"""A column that Arrow holds. See `sources.ArraySource` for what each method means."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any, final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from tollens.core.table.arrays import is_text, text_bytes, texts, to_numpy
from tollens.core.table.sources import Reading, days_since_1970

_TRIAL = 32  # a cast that fails is slow, so it is tried on a few cells first


@final
class ArrowSource:
    """An Arrow array, or a pandas Series that is backed by one."""

    def __init__(self, values: Any) -> None:
        cells = pa.array(values.array) if hasattr(values, "array") else values
        cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
        cells = cells.dictionary_decode() if types.is_dictionary(cells.type) else cells
        if types.is_null(cells.type) or types.is_string_view(cells.type):
            cells = cells.cast(pa.string())
        self._cells, self.single = cells, types.is_float32(cells.type)
        kinds = types.is_integer, types.is_floating, types.is_boolean, types.is_duration
        self.numeric = any(is_kind(cells.type) for is_kind in kinds)

    def distinct(self) -> tuple[np.ndarray, list[Any]]:
        encoded = self._cells.dictionary_encode()
        return to_numpy(encoded.indices, np.intp, -1), encoded.dictionary.to_pylist()

    def read(self, placeholders: Collection[str]) -> Reading | None:
        cells = self._cells
        if types.is_duration(cells.type):
            return Reading(_days(cells, pa.duration("us")))
        if types.is_timestamp(cells.type) or types.is_date(cells.type):
            return Reading(_days(cells, pa.timestamp("us", getattr(cells.type, "tz", None))), dates=True)
        if self.numeric:
            return Reading(to_numpy(cells, float, np.nan))
        if not is_text(cells):
            return None
        if (found := _digits(cells) or _cast(cells)) is None and _cast(_tidied(cells[:_TRIAL], placeholders)):
            return _cast(_tidied(cells, placeholders))
        return found

    def missing(self, placeholders: Collection[str]) -> np.ndarray | None:
        if not is_text(self._cells):
            return None
        return to_numpy(_tidied(self._cells, placeholders).is_null(), bool)

    def at(self, place: int) -> Any:
        return self._cells[place].as_py()


def _days(cells: pa.Array, microseconds: pa.DataType) -> np.ndarray:
    return days_since_1970(to_numpy(cells.cast(microseconds, safe=False).cast(pa.int64()), float, np.nan))


def _digits(cells: pa.Array) -> Reading | None:
    """Cells of one digit each, as labels are."""
    lengths, data = text_bytes(cells)
    if cells.null_count or len(data) != len(cells) or not lengths.all():  # a null may hide a digit
        return None
    digits = data - ord("0")
    return None if digits.max(initial=0) > 9 else Reading(digits.astype(float))


def _cast(cells: pa.Array) -> Reading | None:
    """Text that is all finite numbers, or all ISO dates."""
    with suppress(pa.ArrowInvalid):
        cells[:_TRIAL].cast(pa.float64())
        numbers = to_numpy(cells.cast(pa.float64()), float, np.nan)
        return None if np.isinf(numbers).any() else Reading(numbers)
    with suppress(pa.ArrowInvalid):
        cells[:_TRIAL].cast(pa.timestamp("us"))
        return Reading(_days(cells, pa.timestamp("us")), dates=True)
    return None


def _tidied(cells: pa.Array, placeholders: Collection[str]) -> pa.Array:
    """With no outer spaces, and null for a placeholder."""
    cells = pc.utf8_trim_whitespace(cells)
    absent = pc.is_in(pc.ascii_lower(cells), texts(list(placeholders)).cast(cells.type))
    return pc.if_else(absent, pa.nulls(1, cells.type)[0], cells)
