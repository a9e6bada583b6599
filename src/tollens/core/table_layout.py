"""How a text table is laid out: its separator, its header's row, and its decimal mark."""

import csv
import io
import re
import unicodedata
from collections import Counter
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tollens.core.errors import InputError

_SEPARATORS = ",;\t|"
_SAMPLE_ROWS = 60
_WITH_COMMA = r"[+\-−]?(\d+|\d{1,3}([.  \x{202f}]\d{3})+),\d+([eE][+-]?\d+)?"  # 1.234,5
_GROUPED = r"[+\-−]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?"  # 1,234.5
_GROUPED_BY_POINTS = r"[+\-−]?[1-9]\d{0,2}(\.\d{3})+"  # 1.234
# Numbers whose mark cannot be a thousands separator.
_DECIMAL = {
    mark: re.compile(rf"-?(?![1-9]\d{{0,2}}[{mark}]\d{{3}}$)\d[\d{other}]*[{mark}]\d+")
    for mark, other in (".,", ",.")
}


class Layout(NamedTuple):
    """`header_row` counts from 1. `decimal` is empty if the first rows do not tell."""

    separator: str
    header_row: int
    names: list[str]
    decimal: str
    has_rows: bool


def layout_of(sample: str) -> Layout:
    """The layout of the table that starts with this text."""
    if "\0" in sample:
        raise InputError("this is not UTF-8 text; save it as UTF-8")
    tables = {separator: _first_rows(sample, separator) for separator in _SEPARATORS}
    separator = max(tables, key=lambda separator: _regularity(tables[separator]))
    rows = tables[separator]
    if not any(map(_filled, rows)):
        raise InputError("there is no table in it")
    header = _header_row(rows)
    names = _names(rows[header], rows[header + 1 :])
    cells = [cell.strip() for row in rows[header + 1 :] for cell in row if "," in cell or "." in cell]
    points, commas = (sum(bool(_DECIMAL[mark].fullmatch(cell)) for cell in cells) for mark in ".,")
    decimal = "," if commas > points else "." if points else {",": ".", ";": ";"}.get(separator, "")
    return Layout(separator, header + 1, names, decimal, len(rows) > header + 1)


def _first_rows(sample: str, separator: str) -> list[list[str]]:
    try:
        return list(islice(csv.reader(io.StringIO(sample, newline=""), delimiter=separator), _SAMPLE_ROWS))
    except csv.Error:  # a cell too long for the module: with the wrong separator, a whole row is one
        return []


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _regularity(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows have the commonest width above 1, and that width."""
    widths = Counter(len(row) for row in rows if _filled(row))
    if widths[1] >= widths.total() - 1 and widths[1] > 1:
        return 0, 0
    return max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))


def _header_row(rows: list[list[str]]) -> int:
    """The first row that is no title. A title has one cell, or is much emptier or shorter than the rest."""
    widest = max(map(_filled, rows))
    for place, row in enumerate(rows):
        lone = _filled(row) == 1 < widest and (bool(row[0].strip()) or widest > 2)
        longer = [bool(_filled(later[len(row) :])) for later in rows[place + 1 :] if _filled(later)]
        if 2 * _filled(row) >= widest and not lone and (len(longer) < 2 or 2 * sum(longer) <= len(longer)):
            return place
    return 0


def _names(header: list[str], rows: list[list[str]]) -> list[str]:
    names = [unicodedata.normalize("NFC", name.strip()) for name in header]
    for name, times in Counter(filter(None, names)).most_common(1):
        if times > 1:
            raise InputError(f"the header has {times} columns called {name!r}; is the header's row missing?")
    width = max((len(row) for row in rows if not _filled(row[len(names) :])), default=0)
    return names + [""] * (width - len(names))  # rows may end with a separator


def plain_numbers(column: pa.Array, layout: Layout, name: str, rows: np.ndarray) -> pa.Array:
    """The column with a decimal point in each number, and no thousands separator.

    A decimal mark of ";" stands for a file with semicolons, where a comma can only be the decimal mark.
    """
    if layout.decimal != "," and not pc.any(pc.match_substring(column, ",")).as_py():
        return column
    cells = pc.utf8_trim_whitespace(column)
    if layout.decimal in (",", ";"):
        pattern = f"{_WITH_COMMA}|{_GROUPED_BY_POINTS}" if layout.decimal == "," else _WITH_COMMA
        plain = pc.replace_substring(pc.replace_substring_regex(cells, r"[.  \x{202f}]", ""), ",", ".")
        return pc.if_else(pc.match_substring_regex(cells, f"^({pattern})$"), plain, column)
    grouped = pc.match_substring_regex(cells, f"^{_GROUPED}$")
    if not layout.decimal and (place := pc.index(grouped, True).as_py()) >= 0:
        cause = (
            f"column {name!r}, row {rows[place]}: the comma in {cells[place].as_py()!r} may be a decimal mark"
        )
        raise InputError(f"{cause} or a thousands separator; write the number without a comma")
    return pc.if_else(grouped, pc.replace_substring(cells, ",", ""), column)
