"""A text table as batches of Arrow strings, each with the numbers of its rows."""

import weakref
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from tollens.core.errors import InputError, LimitError
from tollens.core.files import StrPath
from tollens.core.table.arrays import no_rows, to_arrow, to_numpy
from tollens.core.table.layout import Layout, layout_of

MAX_ROW_BYTES = 8 << 20
_SAMPLE_BYTES = 1 << 17
_LONG_ROW = f"a row is longer than the limit of {MAX_ROW_BYTES >> 20} MB; is a quote left open?"
_NOT_UTF8 = "this is not UTF-8 text; save it as UTF-8"
_TOTALS = {"total", "totals", "grand total"}

Batch = tuple[pa.RecordBatch, np.ndarray]


def read_layout(path: StrPath) -> Layout:
    """The layout that the start of the file shows."""
    with pa.input_stream(path) as stream:
        sample = more = stream.read(_SAMPLE_BYTES)
        while more and max(map(sample.count, b"\r\n")) < 10 and len(sample) < 2 * MAX_ROW_BYTES:
            sample += (more := stream.read(len(sample)))
        if cut := bool(stream.read(1)):
            sample = sample[: max(map(sample.rfind, b"\r\n")) + 1]
    if cut and not sample.strip():
        raise LimitError(_LONG_ROW)
    try:
        layout = layout_of(sample.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = sample.count(b"\n", 0, error.start) + 1
        raise InputError(_NOT_UTF8, source=path, line=line) from None
    return layout._replace(has_rows=layout.has_rows or cut)


def text_batches(path: StrPath, layout: Layout, keep_empty: bool) -> Iterator[Batch]:
    """At least one batch. An empty cell is null."""
    first, skipped = layout.header_row + 1, list[int]()
    ending = cache(partial(_ending, path))
    for batch in _parsed(path, layout, keep_empty, skipped) if layout.has_rows else ():
        rows = np.arange(first, first + len(batch) + len(skipped))
        rows = rows[~np.isin(rows, skipped)][: len(batch)] if skipped else rows
        first = int(rows.max(initial=first - 1)) + 1
        skipped[:] = [row for row in skipped if row >= first]
        _refuse_open_quote(batch, ending, first - 1)
        if not keep_empty and (filled := _filled_rows(batch)) is not None:
            batch, rows = batch.filter(to_arrow(filled)), rows[filled]
        _refuse_totals(batch, rows)
        yield pa.RecordBatch.from_arrays(batch.columns, layout.names), rows
    if first == layout.header_row + 1:
        yield no_rows(pa.schema([(name, pa.string()) for name in layout.names])), np.arange(0)


def _parsed(path: StrPath, layout: Layout, keep_empty: bool, skipped: list[int]) -> Iterator[pa.RecordBatch]:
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
        block_size=MAX_ROW_BYTES,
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
    released: SimpleQueue[Any] = SimpleQueue()
    _watch = weakref.ref(on_ragged, released.put)
    try:
        yield from csv.open_csv(path, reading, parsing, as_text)
    except pa.ArrowInvalid as error:
        if ragged:
            cause = (
                f"row {ragged[0].number} has {ragged[0].actual_columns} cells, and the header {len(names)}"
            )
            raise InputError(f"{cause}: {ragged[0].text[:80]!r}") from None
        if "straddl" in str(error):
            raise LimitError(_LONG_ROW) from None
        raise InputError(_NOT_UTF8 if "UTF8" in str(error) else f"cannot read it: {error}") from None
    finally:
        # One of Arrow's threads may let go of the handler last. If Python is exiting by then, it aborts.
        del on_ragged, parsing
        with suppress(Empty):
            released.get(timeout=1)


def _refuse_open_quote(batch: pa.RecordBatch, ending: Callable[[], bytes], row: int) -> None:
    """Left open in the last column, a quote would silently take all later rows into its cell.

    Such a cell runs to the file's last byte, where a closed one is followed by its quote.
    """
    cell = (batch.column(batch.num_columns - 1)[-1].as_py() or "") if len(batch) else ""
    written = cell.replace('"', '""').encode()
    if len(written.strip().splitlines()) > 1 and ending().endswith(written[-_SAMPLE_BYTES:]):
        raise InputError(f"row {row} opens a quote that is never closed: {cell.splitlines()[0][:80]!r}")


def _ending(path: StrPath) -> bytes:
    with pa.input_stream(path) as stream:
        return b"".join(deque(iter(partial(stream.read, _SAMPLE_BYTES), b""), 2))


def _refuse_totals(batch: pa.RecordBatch, rows: np.ndarray) -> None:
    """A spreadsheet's last row of sums would pass for a case. It has gaps, and a label that no other has."""
    if len(batch) < 3 or ((label := batch.column(0)[-1]).as_py() or "").strip(" :").lower() not in _TOTALS:
        return
    alone = pc.sum(pc.equal(batch.column(0), label)).as_py() == 1
    if alone and any(column.null_count == 1 and not column[-1].is_valid for column in batch.columns):
        raise InputError(f"row {rows[-1]} is a row of totals ({label.as_py()!r}), not of data; delete it")


def _filled_rows(batch: pa.RecordBatch) -> np.ndarray | None:
    """Which rows have a cell with more than spaces; None if all have."""
    filled = np.zeros(len(batch), bool)
    for column in batch.columns:
        filled |= to_numpy(pc.invert(pc.ascii_is_space(column)), bool, False)
        if filled.all():
            return None
    return filled
