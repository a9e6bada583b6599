"""A table as the statements that `mine` joins into rules: `eggs`, `type = "bird"`, `legs = 4`."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import combinations
from os import PathLike
from typing import Any

import numpy as np

from tollens.boolean.cnf import Rows
from tollens.core.errors import InputError
from tollens.core.table_cells import Cells
from tollens.discovery.judges import default_names
from tollens.discovery.proofs import Clause
from tollens.syntax import tree

MAX_CATEGORIES = 20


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
            self.skipped[cells.name] = f"over {MAX_CATEGORIES} values, fractions or dates"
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
            self._add(tree.Atom(name), true, known)
        else:
            self.skipped[name] = "constant"

    def _add(self, atom: tree.Formula, true: Rows, known: Rows) -> None:
        self.atoms.append(atom)
        self.true.append(true)
        self.known.append(known)


def _categories(cells: Cells, known: Rows) -> dict[tree.Formula, Rows] | None:
    """`column = value` for each value, as `check` would read it, if there are few."""
    import pandas as pd

    numbers, words = cells.numbers, cells.words
    plain = numbers[known & ~words]
    if cells.dates.any() or not (np.isfinite(plain) & (plain == plain.round()) & (abs(plain) < 1e15)).all():
        return None
    values: list[int | str] = [int(number) for number in np.unique(plain)[: MAX_CATEGORIES + 1]]
    if words.any():
        spellings = pd.Series(np.asarray(cells.values, object)[words]).groupby(cells.keys[words]).first()
        values += [" ".join(str(text).split()) for text in spellings[: MAX_CATEGORIES + 1]]
    if len(values) > MAX_CATEGORIES:
        return None
    name = tree.Name(cells.name)
    return {tree.Compare("=", (name, tree.Value(v))): cells.equals(Cells.constant(v)) & known for v in values}


def items_of(table: Any, columns: Iterable[str] | str | None, ignore: Iterable[str] | str) -> Items:
    """The statements of a file, data frame, array or `Samples`, in the columns that the patterns choose."""
    from tollens.core.table_columns import Columns

    frame = _frame(table)
    if not len(frame):
        raise InputError("the table has no rows", source=table if isinstance(table, str | PathLike) else None)
    found = Columns(frame)
    chosen = list(found) if columns is None else found.names.matching(_listed(columns), "--column")
    ignored = set(found.names.matching(_listed(ignore), "--ignore"))
    items, flags = Items(len(frame)), dict(zip(found, _plain_flags(frame), strict=False))
    everywhere = np.ones(len(frame), bool)
    for name in chosen:
        if name in ignored:
            continue
        if name.splitlines() != [name]:
            items.skipped[name] = "a name that no rule can hold"
        elif flags:
            items.add_flags(name, flags[name], everywhere)
        else:
            items.add(found[name])
    return items


def _plain_flags(frame: Any) -> Iterable[Rows]:
    """All columns in one step, if every cell is a plain 0 or 1. Reading each would outlast the search."""
    if not all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in set(frame.dtypes)):
        return ()
    cells = frame.to_numpy().T
    true = np.ascontiguousarray(cells == 1)
    return true if cells.dtype == bool or (true | (cells == 0)).all() else ()


def _listed(patterns: Iterable[str] | str) -> list[str]:
    return [patterns] if isinstance(patterns, str) else list(patterns)


def _frame(table: Any) -> Any:
    import pandas as pd

    from tollens.core.table import read_table

    if isinstance(table, str | PathLike):
        return read_table(table)
    if isinstance(table, pd.DataFrame | dict):
        return pd.DataFrame(table) if isinstance(table, dict) else table
    array = np.asarray(getattr(table, "rows", table))
    if array.ndim != 2:
        raise InputError(f"a table is a path, a data frame or an array of rows, not {type(table).__name__}")
    return pd.DataFrame(array, columns=list(getattr(table, "names", default_names(array.shape[1]))))
