"""Finding columns by the names and patterns that people type."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, final

import numpy as np

from tollens.core.errors import InputError, suggest
from tollens.core.table.cells import Cells, key_of


@final
class Names:
    """Some names. Letter case and spacing do not matter, unless two names differ in nothing else."""

    def __init__(self, names: Iterable[str]) -> None:
        self.all = dict.fromkeys(names)

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        by_key: dict[str, list[str]] = {}
        for name in self.all:
            by_key.setdefault(key_of(name), []).append(name)
        return by_key

    def find(self, name: str) -> str | None:
        """The name as it is spelled here."""
        if name in self.all:
            return name
        alike = self._by_key.get(key_of(name), [])
        return alike[0] if len(alike) == 1 else None

    def need(self, name: str) -> str:
        """`find`, for a column that must be there."""
        if (found := self.find(name)) is None:
            raise InputError(f"there is no column {name!r}{suggest(name, self.all)}")
        return found

    def matching(self, patterns: Iterable[str], option: str) -> list[str]:
        """The names that some pattern, a name or a glob, stands for, in their own order."""
        chosen: set[str] = set()
        for pattern in patterns:
            if (name := self.find(pattern)) is not None:
                chosen.add(name)
                continue
            found = [name for name in self.all if fnmatchcase(name, pattern)]
            found = found or [name for name in self.all if fnmatchcase(key_of(name), key_of(pattern))]
            if not found:
                raise InputError(f"{option} {pattern!r} matches no column{suggest(pattern, self.all)}")
            chosen.update(found)
        return [name for name in self.all if name in chosen]


@final
class Columns(Mapping[str, Cells]):
    """The columns of a data frame, or of a `table.Part`, as `Cells`. Each is read once."""

    def __init__(self, frame: Any, whole: "Columns | None" = None) -> None:
        self.frame, self._whole = frame, whole
        labels = frame.columns if isinstance(frame.columns, list) else frame.columns.tolist()
        self.names = Names(map(str, labels))
        if len(self.names.all) < len(labels):
            raise InputError(f"two columns are called {Counter(map(str, labels)).most_common(1)[0][0]!r}")
        self._labels = dict(zip(self.names.all, labels, strict=True))
        self._cells: dict[str, Cells] = {}

    def __getitem__(self, name: str) -> Cells:
        if name not in self._cells:
            values = self.frame[self._labels[self.names.need(name)]]
            whole = None if self._whole is None else self._whole[name]
            self._cells[name] = Cells(name, values, self.frame.index, whole)
        return self._cells[name]

    def __contains__(self, name: object) -> bool:
        return self.names.find(str(name)) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self.names.all)

    def __len__(self) -> int:
        return len(self.names.all)

    def take(self, rows: np.ndarray) -> "Columns":
        """Some rows of a data frame, read as they are in the whole."""
        return Columns(self.frame.iloc[rows], self)

    @cached_property
    def plain(self) -> dict[str, int]:
        """The place of each column that NumPy holds as numbers."""
        kinds = zip(self.names.all, getattr(self.frame, "dtypes", ()), strict=False)
        return {
            name: place
            for place, (name, kind) in enumerate(kinds)
            if isinstance(kind, np.dtype) and kind.kind in "biuf"
        }

    def block(self, names: Sequence[str]) -> np.ndarray:
        """Some `plain` columns, shaped (columns, rows). In a wide frame, taking each would cost far more."""
        return self.frame.take([self.plain[name] for name in names], axis=1).to_numpy(float).T
