"""How a text table is laid out: its separator, its header's row, and its decimal mark."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tollens.core.errors import InputError, LimitError
from tollens.core.table.arrays import text_bytes, to_numpy
from tollens.core.table.cells import PLACEHOLDERS, TRUTH_WORDS, key_of

MAX_COLUMNS = 200_000
_SEPARATORS = ",;\t|"
_SAMPLE_ROWS, _SAMPLE_CELLS = 60, 20_000
_WITH_COMMA = r"[+\-−]?(\d+|\d{1,3}([. \x{a0}\x{202f}]\d{3})+),\d+([eE][+-]?\d+)?"  # 1.234,5
_GROUPED = r"[+\-−]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?"  # 1,234.5
_GROUPED_BY_POINTS = r"[+\-−]?[1-9]\d{0,2}(\.\d{3})+"  # 1.234
_FIGURES = re.compile(r"[+\-−]?[.,]?\d")  # how a number or a date starts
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
    present = [separator for separator in _SEPARATORS if separator == "," or separator in sample]
    tables = {separator: _first_rows(sample, separator) for separator in present}
    separator = max(tables, key=lambda separator: _regularity(tables[separator]))
    rows = tables[separator]
    if not any(map(_filled, rows)):
        raise InputError("there is no table in it")
    if (width := max(map(len, rows))) > MAX_COLUMNS:
        raise LimitError(f"the table has {width:,} columns, and the limit is {MAX_COLUMNS:,}")
    header = _header_row(rows)
    names = _names(rows[header], rows[header + 1 :])
    _refuse_units(rows, header)
    decimal = _decimal_mark(sample, separator, header)
    return Layout(separator, header + 1, names, decimal, len(rows) > header + 1)


def _rows(sample: str, separator: str) -> Iterator[list[str]]:
    try:
        yield from csv.reader(io.StringIO(sample, newline=""), delimiter=separator)
    except csv.Error:  # a cell too long for the module: with the wrong separator, a whole row is one
        yield []


def _first_rows(sample: str, separator: str) -> list[list[str]]:
    """Enough to show the layout: fewer of a wide table."""
    rows, cells = [], 0
    for row in islice(_rows(sample, separator), _SAMPLE_ROWS):
        rows.append(row)
        if (cells := cells + _filled(row)) > _SAMPLE_CELLS and len(rows) > 8:
            break
    return rows


def _decimal_mark(sample: str, separator: str, header: int) -> str:
    if separator == "," and '"' not in sample:
        return "."
    cells = islice(chain.from_iterable(islice(_rows(sample, separator), header + 1, None)), _SAMPLE_CELLS)
    marked = [cell.strip() for cell in cells if "," in cell or "." in cell]
    points, commas = (sum(bool(_DECIMAL[mark].fullmatch(cell)) for cell in marked) for mark in ".,")
    return "," if commas > points else "." if points or separator == "," else ""


def _filled(row: list[str]) -> int:
    return sum(map(bool, map(str.strip, row)))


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


def _refuse_units(rows: list[list[str]], header: int) -> None:
    """A row of units would turn its columns' numbers into categories. It has only words, above figures."""
    below = [place for place in range(header + 1, len(rows)) if _filled(rows[place])]
    if len(below) < 6 or len(rows[header]) < 2:
        return
    first, *later = (rows[place] for place in below)
    units = []
    for column, cell in enumerate(first):
        if (key := key_of(cell)) in PLACEHOLDERS:
            continue
        if key in TRUTH_WORDS or _FIGURES.match(key):
            return
        others = {key_of(row[column]) for row in later if column < len(row)} - PLACEHOLDERS
        if not others or not all(map(_FIGURES.match, others)):
            return
        units.append(cell.strip())
    if units:
        raise InputError(
            f"row {below[0] + 1} has only words above numbers, such as {units[0][:60]!r}; "
            "delete it if it holds units, or move it down if it is data"
        )


def plain_numbers(column: pa.Array, layout: Layout, name: str, rows: np.ndarray) -> pa.Array:
    """The column with a decimal point in each number, and no thousands separator."""
    # Programs that separate by semicolons do so because the comma is their decimal mark.
    commas_expected = layout.decimal == "," or (not layout.decimal and layout.separator == ";")
    data = text_bytes(column)[1].tobytes()
    if b"," not in data and not (commas_expected and b"." in data):
        return column
    cells = pc.utf8_trim_whitespace(column)
    if layout.decimal == ".":
        return pc.if_else(_are(cells, _GROUPED), pc.replace_substring(cells, ",", ""), column)
    if not layout.decimal:
        mark, doubtful = ("point", _GROUPED_BY_POINTS) if commas_expected else ("comma", _GROUPED)
        for place in np.flatnonzero(to_numpy(_are(cells, doubtful), bool))[:1]:
            cause = f"column {name!r}, row {rows[place]}: the {mark} in {cells[place].as_py()!r} may be"
            advice = "save the table with no thousands separators, and with commas between its cells"
            raise InputError(f"{cause} a decimal mark or a thousands separator; {advice}")
    plain = cells
    for grouping in ". \u00a0\u202f":
        plain = pc.replace_substring(plain, grouping, "") if grouping.encode() in data else plain
    numbers = _are(cells, f"{_WITH_COMMA}|{_GROUPED_BY_POINTS}")
    return pc.if_else(numbers, pc.replace_substring(plain, ",", "."), column)


def _are(cells: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(cells, f"^({pattern})$")
