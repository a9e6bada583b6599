"""Reading a CSV, TSV or Parquet table, whole or as a stream.

A text file's cells stay text, so `007` is kept; `cells.Cells` says what they mean. Rows have the
numbers that a spreadsheet shows.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, final

import numpy as np
import pyarrow as pa

from tollens.core.errors import InputError, LimitError
from tollens.core.files import StrPath
from tollens.core.table.arrays import no_rows
from tollens.core.table.layout import Layout, plain_numbers
from tollens.core.table.text import Batch, read_layout, text_batches

MAX_TABLE_BYTES = 4 << 30  # of a table that is read whole, once decompressed
_PARQUET_CELLS = 4_000_000


@final
class Part:
    """Some rows of a table. It is as much of a data frame as `Columns` needs, and loads no pandas."""

    def __init__(self, batch: pa.RecordBatch | pa.Table, index: np.ndarray, layout: Layout | None) -> None:
        self.batch, self.index, self._layout = batch, index, layout
        self.columns: list[str] = batch.schema.names

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, name: str) -> pa.Array | pa.ChunkedArray:
        """A column, with decimal commas and thousands separators made into plain numbers."""
        cells = self.batch.column(name)
        if self._layout is None:
            return cells
        if isinstance(cells, pa.Array):
            return plain_numbers(cells, self._layout, name, self.index)
        rows = np.split(self.index, np.cumsum([len(chunk) for chunk in cells.chunks]))
        pairs = zip(cells.chunks, rows, strict=False)
        return pa.chunked_array(
            [plain_numbers(chunk, self._layout, name, at) for chunk, at in pairs], cells.type
        )


@final
class TableFile:
    """A table on disk. `names` is its header; columns with no name are left out, here as in the parts."""

    def __init__(self, path: StrPath) -> None:
        self.path = path
        with about(path), _reading():
            self._layout = None if _is_parquet(path) else read_layout(path)
            names = self._layout.names if self._layout else _parquet(path).schema_arrow.names
        self.names: list[str] = [name for name in names if name and not name.startswith("__index_level_")]

    def parts(
        self, wanted: Collection[str] | None = None, *, keep_empty: bool = False, most_rows: int = 1 << 18
    ) -> Iterator[Part]:
        """The `wanted` columns, or all, in at least one part of a few megabytes.

        `keep_empty` keeps rows of empty cells; lines with nothing on them are then skipped, and not numbered.
        """
        names = [name for name in self.names if wanted is None or name in wanted]
        with about(self.path), _reading():
            text = self._layout and text_batches(self.path, self._layout, keep_empty)
            for batch, rows in text or _parquet_batches(self.path, names):
                batch = batch.select(names)
                for first in range(0, max(1, len(rows)), most_rows):
                    yield Part(batch.slice(first, most_rows), rows[first : first + most_rows], self._layout)

    def whole(self, wanted: Collection[str] | None = None) -> Part:
        """The `wanted` columns, or all, of every row that is not empty."""
        parts, size = [], 0
        with about(self.path):
            for part in self.parts(wanted):
                size, before = size + part.batch.nbytes, size
                if size > MAX_TABLE_BYTES or (before <= MAX_TABLE_BYTES / 32 < size and self._is_too_large()):
                    raise LimitError(f"the table is larger than the limit of {MAX_TABLE_BYTES >> 30} GB")
                parts.append(part)
        if len(parts) == 1:
            return parts[0]
        table = pa.Table.from_batches([part.batch for part in parts])
        return Part(table, np.concatenate([part.index for part in parts]), self._layout)

    def frame(self, verbatim: Collection[str] = ()) -> Any:
        """`whole`, as a data frame. Numbers are plain, except in the `verbatim` columns."""
        import pandas as pd

        whole = self.whole()
        with about(self.path):
            columns = [whole.batch.column(name) if name in verbatim else whole[name] for name in self.names]
        return pa.table(columns, self.names).to_pandas(types_mapper=pd.ArrowDtype).set_axis(whole.index)

    def _is_too_large(self) -> bool:
        """Measure a large table without holding it, so that the refusal comes before memory runs out."""
        with _reading():
            if self._layout is None:
                return _parquet(self.path).metadata.num_rows * len(self.names) * 4 > MAX_TABLE_BYTES
            with pa.input_stream(self.path) as stream:
                if stream.seekable():
                    return stream.size() > MAX_TABLE_BYTES
                blocks = iter(partial(stream.readinto, bytearray(1 << 20)), 0)
                return any(count << 20 > MAX_TABLE_BYTES for count, _ in enumerate(blocks))


def read_table(path: StrPath) -> Any:
    """The whole table as a data frame, whose index has the rows' numbers."""
    return TableFile(path).frame()


@contextmanager
def about(table: StrPath) -> Iterator[None]:
    """Put the table's name on any error that names no file. A clash of rules is not about the table."""
    try:
        yield
    except (InputError, LimitError) as error:
        if getattr(error, "source", None) is None and not hasattr(error, "clash"):
            error.args = (f"{table}: {error}",)
            vars(error)["source"] = table
        raise


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"cannot read it: {getattr(error, 'strerror', None) or error}") from None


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


def _parquet_batches(path: StrPath, names: list[str]) -> Iterator[Batch]:
    """Rows are numbered as if the names were row 1."""
    with _parquet(path) as file:
        first, size = 2, max(256, _PARQUET_CELLS // max(16, len(names)))
        for batch in file.iter_batches(size, columns=names):
            yield batch, np.arange(first, first := first + len(batch))
        if first == 2:
            yield no_rows(file.schema_arrow), np.arange(0)
