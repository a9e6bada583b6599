"""Writing a table part by part, atomically, so that no cell becomes a spreadsheet formula."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from tollens.core.errors import InputError
from tollens.core.files import StrPath, atomic_path, writing
from tollens.core.table.arrays import decoded, is_text, text_bytes, texts
from tollens.core.table.cells import FORMULA_START

_HARMLESS = r"^[+-]?([\d.,]*\d[.]?([eE][+-]?\d+)?)?$"  # a number, or a lone sign
_FORMULA_SIGNS = [bytes([sign]) for sign in b"=+@-"]
# A name that ends so would promise another format, and is more likely a slip for a file that is wanted.
_OTHER_FORMATS = {".xlsx", ".xls", ".ods", ".zip", ".bz2", ".xz", ".zst", ".json", ".rules", ".py", ".html"}


@contextmanager
def table_writer(path: StrPath | None) -> Iterator[Callable[[pa.Table], None]]:
    """Yield a function that appends rows. The name chooses Parquet, TSV or CSV; None is standard output."""
    suffixes = [] if path is None else [suffix.lower() for suffix in Path(path).suffixes[-2:]]
    if _OTHER_FORMATS.intersection(suffixes[-1:]):
        raise InputError("tables are written as .csv, .tsv, .csv.gz or .parquet", source=path)
    with writing("standard output"), ExitStack() as stack:
        scratch = None if path is None else stack.enter_context(atomic_path(path))
        sinks: list[Any] = []

        def write_parquet(table: pa.Table) -> None:
            from pyarrow.parquet import ParquetWriter

            table = decoded(table)
            if not sinks:
                sinks.append(stack.enter_context(ParquetWriter(scratch, table.schema)))
            sinks[0].write_table(table)

        def write_text(table: pa.Table) -> None:
            separator = "\t" if ".tsv" in suffixes else ","
            if not sinks:
                file = sys.stdout.buffer if scratch is None else stack.enter_context(scratch.open("wb"))
                packed = suffixes[-1:] == [".gz"]
                sinks.append(stack.enter_context(pa.CompressedOutputStream(file, "gzip")) if packed else file)
                names = _guarded(texts(table.column_names))
                sinks[0].write(_as_text([names[place : place + 1] for place in range(len(names))], separator))
            for batch in table.to_batches():
                sinks[0].write(_as_text([_guarded(column) for column in batch.columns], separator))
            sinks[0].flush()

        yield write_parquet if suffixes[-1:] == [".parquet"] else write_text


def _as_text(columns: list[pa.Array], separator: str) -> pa.Buffer:
    """Quotes go around the text only if some cell needs them."""
    table = pa.table(columns, names=[""] * len(columns))

    def written(style: str) -> pa.Buffer:
        buffer = pa.BufferOutputStream()
        csv.write_csv(
            table, buffer, csv.WriteOptions(include_header=False, delimiter=separator, quoting_style=style)
        )
        return buffer.getvalue()

    try:
        return written("none")
    except pa.ArrowInvalid:
        return written("needed")


def _guarded(column: pa.Array) -> pa.Array:
    """With an apostrophe before each cell that a spreadsheet would run."""
    if pa.types.is_dictionary(column.type):
        return _guarded(column.dictionary).take(column.indices)
    if pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type):
        return column
    try:
        column = column if is_text(column) else column.cast(pa.string())
    except pa.ArrowException:
        raise InputError(f"a column of {column.type} cannot be text; write to a .parquet file") from None
    if not any(map(text_bytes(column)[1].tobytes().__contains__, _FORMULA_SIGNS)):
        return column
    risky = pc.match_substring_regex(column, f"^{FORMULA_START}")
    if not pc.any(risky).as_py():
        return column
    risky = pc.and_not(risky, pc.match_substring_regex(column, _HARMLESS))
    return pc.if_else(risky, pc.utf8_replace_slice(column, 0, 0, "'"), column)
