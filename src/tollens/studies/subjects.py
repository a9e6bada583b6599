"""What a study is about: formulas and datasets, from files, from memory or from a generator."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from tollens.boolean import Cnf
from tollens.core.errors import InputError, TollensError, suggest
from tollens.studies import dataset_files
from tollens.studies.datasets import Dataset
from tollens.studies.results import printable
from tollens.studies.store import STORE

_FORMULA = re.compile(r"\.(cnf|dimacs|rules)(\.(gz|xz|bz2))?$", re.IGNORECASE)
_DATASET = re.compile(r"(\.((csv|tsv)(\.gz|\.bz2)?|parquet|npz))+$", re.IGNORECASE)
_NOT_IN_FILE_NAMES = re.compile(r'^\.|[\x00-\x1f%/\\:*?"<>|]')
_LONGEST_NAME = 240  # bytes, which leaves room for a suffix


@dataclass(frozen=True)
class Generated:
    """A formula that the worker draws: `generator(*arguments, seed=..., timeout=...)`."""

    generator: Callable[..., Cnf]
    arguments: tuple[Any, ...]


Source = Cnf | Dataset | Generated


@dataclass(frozen=True, slots=True)
class Subject:
    """One formula or dataset of a study. A file is read only when its turn comes."""

    name: str
    family: str
    source: Source | Path
    array: str | None = None  # which of an npz file's

    @property
    def stem(self) -> str:
        """The name that seeds come from. A formula shares it with its compressed copy and its datasets."""
        saved = isinstance(self.source, Path) and _DATASET.search(self.name)
        return _FORMULA.sub("", _DATASET.sub("", unquote(self.name) if saved else self.name))

    def load(self) -> Source:
        """What a worker needs, with no reference to a disk."""
        source = self.source
        if isinstance(source, Dataset):
            return dataset_files.checked(source, self.name)
        if not isinstance(source, Path):
            return source
        if source.suffix.lower() == ".npz":
            return dataset_files.read_npz(source, self.array)
        return dataset_files.read_csv(source) if _DATASET.search(source.name) else Cnf.read(source)

    def digest(self) -> str:
        """A hash of the contents, by which a resumed study knows that they have not changed."""
        try:
            source = self.load() if self.array else self.source
            if isinstance(source, Path):
                with source.open("rb") as file:
                    return hashlib.file_digest(file, "sha256").hexdigest()[:32]
        except (OSError, TollensError):
            return ""
        parts: list[Any]
        if isinstance(source, Generated):
            parts = [repr((source.generator.__name__, source.arguments))]
        elif isinstance(source, Dataset):
            parts = [source.rows, source.labels]
        else:
            parts = [source.literals, source.starts, source.variables, repr(source), source.projection]
        arrays = (np.asarray(part).tobytes() for part in parts if part is not None)
        return hashlib.sha256(b"".join(arrays)).hexdigest()[:32]


@dataclass(frozen=True)
class Subjects:
    """Subjects that are made one at a time, and their number if it is known."""

    make: Callable[[], Iterable[Subject]]
    total: int | None


def subjects_of(formulas: Any) -> Subjects:
    """Name what the user gave to `study`."""
    if isinstance(formulas, Subjects):
        return formulas
    if isinstance(formulas, str | Cnf) or not isinstance(formulas, Iterable):
        formulas = [formulas]
    if isinstance(formulas, Mapping):
        formulas = [
            Subject(printable(str(name)), "formulas", _source(item)) for name, item in formulas.items()
        ]
    if isinstance(formulas, Iterator):
        return Subjects(partial(_expanded, formulas), None)
    found = list(_expanded(formulas))
    if not found:
        raise InputError("there are no formulas to study")
    return Subjects(partial(iter, found), len(found))


def _source(item: Any) -> Source | Path:
    if isinstance(item, Source):
        return item
    if not isinstance(item, str | os.PathLike):
        raise InputError(f"a study takes paths, Cnf objects and Dataset objects, not {type(item).__name__}")
    path = Path(item)
    if not os.path.exists(path):  # noqa: PTH110  (Path.exists raises on a name that is too long)
        near = [near.name for near in path.parent.glob("*")] if os.path.isdir(path.parent) else []  # noqa: PTH112
        hint = suggest(path.name, near)
        raise InputError(f"there is no such file or folder{hint if 'mean' in hint else ''}", source=path)
    if not (path.is_file() or path.is_dir()):
        raise InputError("a study reads files and folders, not pipes or devices", source=path)
    return path


def _expanded(items: Iterable[Any]) -> Iterator[Subject]:
    families: dict[Path, str] = {}
    taken: set[Path] = set()
    for number, item in enumerate(items, start=1):
        if isinstance(item, Subject):
            yield item
        elif not isinstance(source := _source(item), Path):
            yield Subject(f"formula-{number}", "formulas", source)
        else:
            for path in files_in(source) if source.is_dir() else [source]:
                if (full := Path(os.path.abspath(path))) not in taken:  # noqa: PTH100  (links keep their names)
                    taken.add(full)
                    yield from in_file(path, _family(full.parent, families))


def _family(folder: Path, families: dict[Path, str]) -> str:
    """The folder's name, with as many of its parents' as tell it from the folders before it."""
    if folder not in families:
        names = (printable("/".join(folder.parts[-depth:])) for depth in range(1, len(folder.parts) + 1))
        families[folder] = next(name for name in names if name not in families.values())
    return families[folder]


def file_name(name: str) -> str:
    """A name that every file system takes. `Subject.stem` reads it back, unless it had to be cut."""
    escaped = _NOT_IN_FILE_NAMES.sub(lambda found: f"%{ord(found[0]):02X}", name).encode()
    if len(escaped) > _LONGEST_NAME:
        escaped = escaped[: _LONGEST_NAME - 17] + b"-" + hashlib.sha256(escaped).hexdigest()[:16].encode()
    return escaped.decode(errors="ignore") or "_"


def in_file(path: Path, family: str) -> list[Subject]:
    """One subject, or a family of them for an npz file of several arrays."""
    arrays = []
    if path.suffix.lower() == ".npz":
        with suppress(TollensError):  # it is reported when its turn comes
            arrays = dataset_files.arrays_in(path)
    if len(arrays) > 1:
        return [Subject(array, f"{family}/{printable(path.stem)}", path, array) for array in arrays]
    return [Subject(printable(path.name), family, path)]


def files_in(folder: Path) -> list[Path]:
    """The formulas under a folder, in natural order; if there are none, the datasets."""
    files = [
        path
        for path in folder.rglob("*")
        if path.is_file() and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    for kind in (_FORMULA, _DATASET):
        if found := [path for path in files if kind.search(path.name) and not _is_result(path)]:
            return sorted(found, key=lambda path: (_natural(str(path.parent)), _natural(path.name)))
    raise InputError(
        "this folder has no formulas (.cnf, .dimacs, .rules) or datasets (.csv, .npz)", source=folder
    )


def _is_result(path: Path) -> bool:
    return path.name == "results.csv" and path.with_name(STORE).exists()


def _natural(name: str) -> list[Any]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", name))]
