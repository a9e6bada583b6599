"""Reading a CSV, TSV or Parquet table, whole or as a stream.

A text file's cells stay text, so `007` is kept; `table_cells.Cells` says what they mean. The index of every
frame holds the row numbers that a spreadsheet shows.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from tollens.core.errors import InputError, LimitError
from tollens.core.files import StrPath
from tollens.core.table_layout import Layout, layout_of, plain_numbers

MAX_TABLE_BYTES = 4 << 30  # of a table that is read whole, once decompressed
_SAMPLE_BYTES = 1 << 20
_BLOCK_BYTES = 8 << 20
_PARQUET_CELLS = 4_000_000

Part = tuple[pa.RecordBatch, np.ndarray]


def read_table(path: StrPath, *, verbatim: Collection[str] = ()) -> pd.DataFrame:
    """The whole table, without its empty rows. See `stream_table`."""
    batches, numbers, size = [], [], 0
    for batch, rows in _parts(path, verbatim, keep_empty=False):
        if (size := size + batch.nbytes) > MAX_TABLE_BYTES:
            raise LimitError(f"{path}: the table is larger than the limit of {MAX_TABLE_BYTES >> 30} GB")
        batches.append(batch)
        numbers.append(rows)
    return _frame(pa.Table.from_batches(batches), np.concatenate(numbers))


def stream_table(
    path: StrPath, *, verbatim: Collection[str] = (), keep_empty: bool = False, most_rows: int = 1 << 18
) -> Iterator[pd.DataFrame]:
    """The table in at least one part, each of a few megabytes.

    Decimal commas and thousands separators become plain numbers, except in the `verbatim` columns.
    `keep_empty` keeps rows of empty cells; lines with nothing on them are then skipped, and not numbered.
    """
    for batch, rows in _parts(path, verbatim, keep_empty):
        for first in range(0, max(1, len(rows)), most_rows):
            yield _frame(batch.slice(first, most_rows), rows[first : first + most_rows])


def column_names(path: StrPath) -> list[str]:
    """The header. Columns with no name are left out, here as in the frames."""
    with _reading(path):
        names = _parquet(path).schema_arrow.names if _is_parquet(path) else _layout(path).names
    return [name for name in names if _is_named(name)]


def _is_named(name: str) -> bool:
    return bool(name) and not name.startswith("__index_level_")


def _frame(table: Any, rows: np.ndarray) -> pd.DataFrame:
    frame = table.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
    frame.index = pd.Index(rows)
    return frame


@contextmanager
def _reading(path: StrPath) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(str(error), source=path) from None
    except MemoryError:
        raise
    except (OSError, pa.ArrowException) as error:
        cause = "this is not UTF-8 text; save it as UTF-8" if "UTF8" in str(error) else None
        raise InputError(
            cause or f"cannot read it: {getattr(error, 'strerror', None) or error}", source=path
        ) from None


def _parts(path: StrPath, verbatim: Collection[str], keep_empty: bool) -> Iterator[Part]:
    with _reading(path):
        parts = _parquet_parts(path) if _is_parquet(path) else _text_parts(path, verbatim, keep_empty)
        for batch, rows in parts:
            yield batch.select([i for i, name in enumerate(batch.schema.names) if _is_named(name)]), rows


def _is_parquet(path: StrPath) -> bool:
    if Path(path).is_fifo():
        raise InputError("a table is read twice, so it cannot come through a pipe; save it to a file")
    with Path(path).open("rb") as file:
        magic = file.read(4)
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        raise InputError("this is a workbook or a zip file; save the table as CSV, TSV or Parquet")
    return magic == b"PAR1"


def _parquet(path: StrPath) -> Any:
    from pyarrow.parquet import ParquetFile

    return ParquetFile(path)


def _parquet_parts(path: StrPath) -> Iterator[Part]:
    """Rows are numbered as if the names were row 1."""
    with _parquet(path) as file:
        first, schema = 2, file.schema_arrow
        for batch in file.iter_batches(max(256, _PARQUET_CELLS // max(16, len(schema)))):
            yield batch, np.arange(first, first := first + len(batch))
        if first == 2:
            yield pa.RecordBatch.from_pylist([], schema), np.arange(0)


def _layout(path: StrPath) -> Layout:
    with pa.input_stream(path) as stream:
        sample = stream.read(_SAMPLE_BYTES)
    whole = len(sample) < _SAMPLE_BYTES
    try:
        text = (sample if whole else sample[: max(map(sample.rfind, b"\r\n")) + 1]).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = sample.count(b"\n", 0, error.start) + 1
        raise InputError("this is not UTF-8 text; save it as UTF-8", line=line) from None
    return layout_of(text)


def _text_parts(path: StrPath, verbatim: Collection[str], keep_empty: bool) -> Iterator[Part]:
    layout = _layout(path)
    schema = pa.schema([(name, pa.string()) for name in layout.names])
    first, skipped = layout.header_row + 1, list[int]()
    for batch in _batches(path, layout, keep_empty, skipped) if layout.has_rows else ():
        rows = np.arange(first, first + len(batch) + len(skipped))
        rows = rows[~np.isin(rows, skipped)][: len(batch)]
        first = int(rows.max(initial=first - 1)) + 1
        if not keep_empty and (empty := _empty_rows(batch)).any():
            batch, rows = batch.filter(~empty), rows[~empty]
        columns = [
            column if name in verbatim else plain_numbers(column, layout, name, rows)
            for name, column in zip(layout.names, batch.columns, strict=True)
        ]
        yield pa.RecordBatch.from_arrays(columns, schema=schema), rows
    if first == layout.header_row + 1:
        yield pa.RecordBatch.from_pylist([], schema), np.arange(0)


def _batches(path: StrPath, layout: Layout, keep_empty: bool, skipped: list[int]) -> Iterator[pa.RecordBatch]:
    """`skipped` receives the numbers of the short lines that hold only spaces and separators."""
    names = [str(place) for place in range(len(layout.names))]
    ragged = []

    def on_ragged(row: Any) -> str:
        if not row.text.replace(layout.separator, "").strip():
            skipped.append(row.number)
            return "skip"
        ragged.append(row)
        return "error"

    reading = csv.ReadOptions(
        use_threads=False,
        block_size=_BLOCK_BYTES,
        column_names=names,
        skip_rows_after_names=layout.header_row,
    )
    parsing = csv.ParseOptions(
        delimiter=layout.separator,
        newlines_in_values=True,
        ignore_empty_lines=keep_empty,
        invalid_row_handler=on_ragged,
    )
    as_text = csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
    )
    try:
        with csv.open_csv(path, reading, parsing, as_text) as reader:
            yield from reader
    except pa.ArrowInvalid:
        if not ragged:
            raise
        row = ragged[0]
        cause = f"row {row.number} has {row.actual_columns} cells, and the header {len(names)}"
        raise InputError(f"{cause}: {row.text[:80]!r}") from None


def _empty_rows(batch: pa.RecordBatch) -> np.ndarray:
    if any(column.null_count == 0 for column in batch.columns):
        return np.zeros(len(batch), bool)
    return reduce(pc.and_, (column.is_null() for column in batch.columns)).to_numpy(zero_copy_only=False)
