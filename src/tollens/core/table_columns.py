"""Finding columns by the names and patterns that people type."""

from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any, final

from tollens.core.errors import InputError, suggest
from tollens.core.table_cells import Cells, key_of


@final
class Names:
    """Some names. Letter case and spacing do not matter, unless two names differ in nothing else."""

    def __init__(self, names: Iterable[str]) -> None:
        self.all = dict.fromkeys(names)
        self._by_key: dict[str, list[str]] = {}
        for name in self.all:
            self._by_key.setdefault(key_of(name), []).append(name)

    def find(self, name: str) -> str | None:
        """The name as it is spelled here."""
        if name in self.all:
            return name
        alike = self._by_key.get(key_of(name), [])
        return alike[0] if len(alike) == 1 else None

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
    """A data frame's columns as `Cells`, each read once."""

    def __init__(self, frame: Any) -> None:
        self.frame = frame
        self.names = Names(map(str, frame.columns))
        if len(self.names.all) < frame.shape[1]:
            twice = frame.columns[frame.columns.map(str).duplicated()][0]
            raise InputError(f"two columns are called {twice!r}")
        self._labels = dict(zip(self.names.all, frame.columns, strict=True))
        self._cells: dict[str, Cells] = {}

    def __getitem__(self, name: str) -> Cells:
        if name not in self._cells:
            if (found := self.names.find(name)) is None:
                raise InputError(f"there is no column {name!r}{suggest(name, self.names.all)}")
            self._cells[name] = Cells(name, self.frame[self._labels[found]])
        return self._cells[name]

    def __contains__(self, name: object) -> bool:
        return self.names.find(str(name)) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self.names.all)

    def __len__(self) -> int:
        return len(self.names.all)

    def values_of(self, names: Iterable[str]) -> dict[str, Any]:
        """Some columns, as a layer's `given`."""
        return {name: self[name].values for name in names}
