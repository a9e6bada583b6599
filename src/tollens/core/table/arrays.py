"""Between Arrow and NumPy, by their buffers.

pyarrow's own conversions import pandas, which would double the time that `check` and `predict` take to start.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa


def to_arrow(values: np.ndarray, absent: np.ndarray | None = None) -> pa.Array:
    """Numbers or truth values, with nulls where they are `absent`."""
    present = None if absent is None else _bits(~absent)
    data = _bits(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [present, data])


def _bits(flags: np.ndarray) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def texts(strings: Sequence[str]) -> pa.Array:
    """Strings."""
    encoded = [string.encode() for string in strings]
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(encoded), pa.py_buffer(ends), pa.py_buffer(b"".join(encoded)))


def to_numpy(array: pa.Array, dtype: Any, null: Any = 0) -> np.ndarray:
    """The values as `dtype`, with `null` for each null. The result may be a read-only view."""
    if np.dtype(dtype) == bool:
        return to_numpy(array, np.uint8, null).astype(bool)
    if not len(array):
        return np.empty(0, dtype)
    array = array.cast(pa.from_numpy_dtype(dtype), safe=False)
    values = np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :]
    return np.where(to_numpy(array.is_null(), bool), null, values) if array.null_count else values


def decoded(table: pa.Table) -> pa.Table:
    """The table with plain columns in place of those that are coded by a dictionary."""
    kinds = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in table.schema.types]
    return pa.table(
        [column.cast(kind) for column, kind in zip(table.columns, kinds, strict=True)], table.column_names
    )


def is_text(array: pa.Array) -> bool:
    """Whether the array holds strings."""
    return pa.types.is_string(array.type) or pa.types.is_large_string(array.type)


def text_bytes(array: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The length of each string in bytes, and all their bytes. A scan of these is quicker than any kernel."""
    _, offsets, data = array.buffers()
    if not len(array) or data is None:
        return np.zeros(len(array), int), np.empty(0, np.uint8)
    dtype: Any = np.int32 if pa.types.is_string(array.type) else np.int64
    ends = np.frombuffer(offsets, dtype, array.offset + len(array) + 1)[array.offset :]
    return ends[1:] - ends[:-1], np.frombuffer(data, np.uint8)[ends[0] : ends[-1]]


def no_rows(schema: pa.Schema) -> pa.RecordBatch:
    """An empty batch."""
    return pa.RecordBatch.from_arrays([pa.nulls(0, kind) for kind in schema.types], schema.names)
