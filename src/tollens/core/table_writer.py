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
from tollens.core.files import StrPath, atomic_path
from tollens.core.table_cells import FORMULA_START

_HARMLESS = r"^([+-]?\d*\.?\d*([eE][+-]?\d+)?)$"  # a number, or a lone sign


@contextmanager
def table_writer(path: StrPath | None) -> Iterator[Callable[[pa.Table], None]]:
    """Yield a function that appends rows. The name chooses Parquet, TSV or CSV; None is standard output."""
    suffixes = [] if path is None else [suffix.lower() for suffix in Path(path).suffixes[-2:]]
    if suffixes[-1:] in ([".xlsx"], [".xls"]):
        raise InputError("tables are written as .csv, .tsv or .parquet", source=path)
    with ExitStack() as stack:
        scratch = None if path is None else stack.enter_context(atomic_path(path))
        sinks: list[Any] = []

        def write_parquet(table: pa.Table) -> None:
            from pyarrow.parquet import ParquetWriter

            if not sinks:
                sinks.append(stack.enter_context(ParquetWriter(scratch, table.schema)))
            sinks[0].write_table(table)

        def write_text(table: pa.Table) -> None:
            separator = "\t" if ".tsv" in suffixes else ","
            if not sinks:
                file = sys.stdout.buffer if scratch is None else stack.enter_context(scratch.open("wb"))
                packed = suffixes[-1:] == [".gz"]
                sinks.append(stack.enter_context(pa.CompressedOutputStream(file, "gzip")) if packed else file)
                sinks[0].write(_as_text([pa.array([name]) for name in table.column_names], separator))
            sinks[0].write(_as_text(table.columns, separator))

        yield write_parquet if suffixes[-1:] == [".parquet"] else write_text


def _as_text(columns: list[Any], separator: str) -> pa.Buffer:
    """Quotes go around the text only if some cell needs them."""
    table = pa.table([_guarded(column) for column in columns], names=[""] * len(columns))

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


def _guarded(column: Any) -> Any:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    if not pc.any(risky := pc.match_substring_regex(column, f"^{FORMULA_START}")).as_py():
        return column
    risky = pc.and_not(risky, pc.match_substring_regex(column, _HARMLESS))
    return pc.if_else(risky, pc.utf8_replace_slice(column, 0, 0, "'"), column)
