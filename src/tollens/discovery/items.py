"""A table as the statements that `mine` joins into rules: `eggs`, `type = "bird"`, `legs = 4`."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import combinations
from os import PathLike
from typing import Any

import numpy as np

from tollens.boolean.cnf import Rows
from tollens.core.errors import InputError
from tollens.core.table.cells import Cells
from tollens.core.table.columns import Columns, Names
from tollens.discovery.inputs import default_names
from tollens.discovery.proofs import Clause
from tollens.discovery.wording import on_one_line
from tollens.learners.examples import first_occurrences
from tollens.syntax import tree

MAX_CATEGORIES = 20
_TOO_VARIED = f"over {MAX_CATEGORIES} values, fractions or dates"
_SPELLED = re.compile(r"0[0-9]+|[a-z]+")  # `007` and `yes` read as numbers, but are not written as such


@dataclass
class Items:
    """Statements about a row, numbered from 1, with the rows in which each is true and is known.

    Attributes:
        given: clauses that hold by construction: a cell has exactly one of its column's categories.
        skipped: why each column that gives no statement was left out.
    """

    rows: int
    atoms: list[tree.Formula] = field(default_factory=list)
    true: list[Rows] = field(default_factory=list)
    known: list[Rows] = field(default_factory=list)
    given: list[Clause] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)

    def add(self, cells: Cells) -> None:
        """Take one column."""
        known = ~cells.missing
        if not cells.untruths.any():
            self.add_flags(cells.name, cells.numbers == 1, known)
        elif (categories := _categories(cells, known)) is None:
            self.skipped[cells.name] = _TOO_VARIED
        elif len(categories) < 2:
            self.skipped[cells.name] = "constant"
        else:
            numbers = range(len(self.atoms) + 1, len(self.atoms) + 1 + len(categories))
            self.given += [list(numbers), *([-a, -b] for a, b in combinations(numbers, 2))]
            for atom, true in categories.items():
                self._add(atom, true, known)

    def add_flags(self, name: str, true: Rows, known: Rows) -> None:
        """Take one column of truth values."""
        if 0 < np.count_nonzero(true) < np.count_nonzero(known):
            self._add(tree.Atom(on_one_line(name)), true, known)
        else:
            self.skipped[name] = "constant"

    def partial_rows(self, numbers: set[int]) -> Iterator[list[int]]:
        """The known literals, among these statements, of each distinct row that does not know them all."""
        chosen = np.array(sorted(numbers), int)
        if all(self.known[number - 1].all() for number in chosen):
            return
        true, known = (np.array([rows[n - 1] for n in chosen]).T for rows in (self.true, self.known))
        partial = np.hstack((true, known))[~known.all(axis=1)]
        for row in partial[np.unique(first_occurrences(partial))]:
            yield np.where(row[: len(chosen)], chosen, -chosen)[row[len(chosen) :]].tolist()

    def _add(self, atom: tree.Formula, true: Rows, known: Rows) -> None:
        self.atoms.append(atom)
        self.true.append(true)
        self.known.append(known)


def _categories(cells: Cells, known: Rows) -> dict[tree.Formula, Rows] | None:
    """`column = value` for each value, as `check` would read it, if there are few."""
    numbers, words = cells.numbers, cells.words
    plain = numbers[known & ~words]
    if cells.dates.any() or not (np.isfinite(plain) & (plain == plain.round()) & (abs(plain) < 1e15)).all():
        return None
    codes, distinct = cells.distinct
    seen = Cells(cells.name, np.array(distinct, object))
    spellings: dict[float | str, dict[str, str]] = {}
    for text, key, number, missing in zip(distinct, seen.keys, seen.numbers, seen.missing, strict=True):
        if not missing:
            spellings.setdefault(key if np.isnan(number) else number, {}).setdefault(key, str(text))
        if len(spellings) > MAX_CATEGORIES:
            return None
    name, order = tree.Name(on_one_line(cells.name)), sorted(spellings, key=lambda v: (isinstance(v, str), v))
    values = [_written(value, spellings[value]) for value in order]
    return {
        tree.Compare("=", (name, tree.Value(value))): seen.equals(Cells.constant(value))[codes] & known
        for value in values
    }


def _written(value: float | str, spellings: dict[str, str]) -> int | str:
    """A category as the table writes it; a number as a number, unless it is always spelled another way."""
    (key, text), *others = spellings.items()
    if isinstance(value, str) or (not others and _SPELLED.fullmatch(key)):
        return unicodedata.normalize("NFC", " ".join(text.split()))
    return int(value)


def items_of(table: Any, columns: Iterable[str] | str | None, ignore: Iterable[str] | str) -> Items:
    """The statements of a file, data frame, array or `Samples`, in the columns that the patterns choose."""
    if not isinstance(table, str | PathLike):
        found = Columns(_frame(table))
        return _items(found, found.names, _chosen(found.names, columns, ignore))
    from tollens.core.table.reading import TableFile, about

    file = TableFile(table)
    with about(table):
        names = Names(file.names)
        chosen = _chosen(names, columns, ignore)
        return _items(Columns(file.whole(set(chosen))), names, chosen)


def _chosen(names: Names, columns: Iterable[str] | str | None, ignore: Iterable[str] | str) -> list[str]:
    wanted = names.all if columns is None else names.matching(_listed(columns), "--column")
    chosen = set(wanted).difference(names.matching(_listed(ignore), "--ignore"))
    if not chosen:
        raise InputError("there is no column to mine")
    return sorted(chosen, key=_natural_order)


def _items(found: Columns, header: Names, chosen: list[str]) -> Items:
    if not (rows := len(found.frame)):
        raise InputError("the table has no rows")
    items, everywhere = Items(rows), np.ones(rows, bool)
    flags = dict(zip(found, _plain_flags(found), strict=False))
    for name in chosen:
        if not name.strip() or header.find(on_one_line(name)) != name:
            items.skipped[name] = "a name that no rule can hold"
        elif flags:
            items.add_flags(name, flags[name], everywhere)
        elif _too_varied(found[name]):
            items.skipped[name] = _TOO_VARIED
        else:
            try:
                items.add(found[name])
            except InputError:  # `check` would refuse its rules
                items.skipped[name] = "a number written in two ways, such as 5 and $5"
    return items


def _natural_order(name: str) -> tuple[str, str]:
    """By name, with x2 before x10: which of two equal rules is kept must not hang on the columns' order."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), name.casefold()), name


def _too_varied(cells: Cells) -> bool:
    """A look at the top of a long column, which spares reading a million identifiers or measurements."""
    return len(cells) > 10_000 and len(Cells(cells.name, cells.values[:1000]).distinct[1]) > 500


def _plain_flags(found: Columns) -> Iterable[Rows]:
    """All columns in one step, if every cell is a plain 0 or 1. Reading each would outlast the search."""
    if len(found.plain) < len(found):
        return ()
    cells = found.frame.to_numpy().T
    true = np.ascontiguousarray(cells == 1)
    return true if cells.dtype == bool or (true | (cells == 0)).all() else ()


def _listed(patterns: Iterable[str] | str) -> list[str]:
    return [patterns] if isinstance(patterns, str) else list(patterns)


def _frame(table: Any) -> Any:
    import pandas as pd

    if hasattr(table, "to_pandas"):
        return table.to_pandas()
    if isinstance(table, pd.DataFrame | dict):
        return pd.DataFrame(table) if isinstance(table, dict) else table
    array = np.asarray(getattr(table, "rows", table))
    if array.ndim != 2:
        raise InputError(f"a table is a path, a data frame or an array of rows, not {type(table).__name__}")
    return pd.DataFrame(array, columns=list(getattr(table, "names", default_names(array.shape[1]))))
