"""Datasets on disk. In both formats a row is the inputs, then the label, as 0 and 1."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from tollens.boolean.output import write_rows
from tollens.core.errors import InputError, LimitError
from tollens.core.files import atomic_path
from tollens.core.table.cells import Cells, key_of
from tollens.learners.examples import first_occurrences
from tollens.learners.network import is_binary
from tollens.studies.datasets import Dataset

FORMATS = ("csv", "npz")
VERSION = 1
MAX_BYTES = 2_000_000_000

_NOTES = ("tollens_version", "sampler", "guarantee", "parents")
_PARENT = "parent"  # the column that holds, for a near miss, the number of its model among the examples


def save_dataset(dataset: Dataset, path: Path) -> None:
    """Write atomically, in the format that the suffix names."""
    table = np.column_stack([dataset.rows, dataset.labels]).view(np.uint8)
    names = [*(f"x{i}" for i in range(1, table.shape[1])), "label"]
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        if path.suffix == ".npz":
            values = (VERSION, dataset.sampler, dataset.guarantee or "", dataset.anchors)
            notes: Any = dict(zip(_NOTES, values, strict=True))
            np.savez_compressed(file, dataset=table, **notes)
        elif (dataset.anchors == np.arange(len(table))).all():
            write_rows(file, names, table.view(bool))
        else:
            header = ",".join([*names, _PARENT])
            np.savetxt(
                file, np.column_stack([table, dataset.anchors + 1]), "%d", ",", header=header, comments=""
            )


@contextmanager
def _archive(path: Path) -> Iterator[Any]:
    try:
        with np.lib.npyio.NpzFile(path.open("rb"), own_fid=True) as archive:
            yield archive
    except InputError:
        raise
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"cannot read it as an npz file of arrays: {error}", source=path) from None


def _shape(archive: Any, name: str, path: Path) -> tuple[int, ...]:
    """From the array's header alone, so that one past the limit is never loaded."""
    with archive.zip.open(f"{name}.npy" if f"{name}.npy" in archive.zip.NameToInfo else name) as file:
        old = npy.read_magic(file) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
    if math.prod(shape) * dtype.itemsize > MAX_BYTES:
        raise LimitError(f"{path}: the array {name!r} is larger than the limit of {MAX_BYTES:,} bytes")
    return shape


def _loaded(archive: Any, name: str, path: Path) -> np.ndarray:
    _shape(archive, name, path)
    return np.asarray(archive[name])


def _contents(archive: Any, path: Path) -> dict[str, str | None]:
    """Each table's name, with that of its labels where they are not its last column."""
    shapes = {name: _shape(archive, name, path) for name in archive.files if name not in _NOTES}
    tables = {name: shape for name, shape in shapes.items() if len(shape) == 2 and shape[1] > 1}
    fitting = {shape for rows, _ in tables.values() for shape in ((rows,), (rows, 1))}
    labels = [name for name, shape in shapes.items() if shape in fitting]
    if not shapes:
        raise InputError("it holds no array", source=path)
    if not labels:
        return dict.fromkeys(shapes)
    if len(labels) > 1 or len(tables) > 1:
        cause = f"it is unclear which inputs {labels[0]!r} labels; save one table with one array of labels"
        raise InputError(cause, source=path)
    return dict.fromkeys(tables, labels[0])


def arrays_in(path: Path) -> list[str]:
    """The names of the datasets in an npz file."""
    with _archive(path) as archive:
        return list(_contents(archive, path))


def read_npz(path: Path, array: str | None = None) -> Dataset:
    """The dataset in the named array of several, or the file's only one."""
    with _archive(path) as archive:
        notes = {name: _loaded(archive, name, path) for name in _NOTES if name in archive.files}
        if notes.get("tollens_version", VERSION) != VERSION:
            raise InputError(f"it has format {notes['tollens_version']}, not {VERSION}", source=path)
        array, labels = (array, None) if array else next(iter(_contents(archive, path).items()))
        table = _loaded(archive, array, path)
        if table.ndim != 2 or table.shape[1] < 2:
            raise InputError(f"{array!r} is not a table of inputs and a label: {table.shape}", source=path)
        rows, truths = (table, archive[labels].ravel()) if labels else (table[:, :-1], table[:, -1])
    sampler, guarantee = str(notes.get("sampler", "saved")), str(notes.get("guarantee", ""))
    return checked(Dataset(rows, truths, sampler, guarantee or None, parents=notes.get("parents")), path)


def read_csv(path: Path) -> Dataset:
    """A table with a column named `label`, `f` or `y`. Every other column but `parent` is an input."""
    from tollens.core.table.reading import read_table

    columns = [Cells(str(name), column) for name, column in read_table(path).items()]
    parents = next((cells.numbers - 1 for cells in columns if key_of(cells.name) == _PARENT), None)
    columns = [cells for cells in columns if key_of(cells.name) != _PARENT]
    try:
        labels = _bits(columns.pop(_label_place([key_of(cells.name) for cells in columns])))
        rows = np.array([_bits(cells) for cells in columns], bool).reshape(len(columns), len(labels)).T
    except InputError as error:
        raise InputError(str(error), source=path) from None
    return checked(Dataset(np.ascontiguousarray(rows), labels, parents=parents), path)


def _label_place(names: list[str]) -> int:
    """`f` and `y` are also names for inputs, so of the two only the last column can be the label."""
    places = [place for place, name in enumerate(names) if name == "label"]
    places = places or [place for place, name in enumerate(names) if name in ("f", "y")]
    if not places:
        raise InputError("a dataset needs a header with a column named 'label'")
    if len(places) > 1 and places[-1] != len(names) - 1:
        raise InputError("it is unclear which column holds the labels; name that one alone 'label'")
    return places[-1]


def _bits(cells: Cells) -> np.ndarray:
    if cells.missing.any():
        cells.refuse(cells.missing, "0 or 1, and no cell may be empty")
    return cells.truths() == 1


def checked(dataset: Dataset, source: Any) -> Dataset:
    """A user's dataset as Booleans, with each row once, so that none can be in two folds."""
    rows, labels = np.asarray(dataset.rows), np.asarray(dataset.labels)
    if rows.ndim != 2 or not rows.shape[1] or labels.shape != rows.shape[:1]:
        raise InputError("a dataset needs a table of inputs and a label for each row", source=source)
    if not all(part.dtype.kind in "biuf" and is_binary(part) for part in (rows, labels)):
        raise InputError("a dataset holds only 0 and 1", source=source)
    rows, labels = rows.astype(bool), labels.astype(bool)
    first = first_occurrences(rows)
    for place in np.flatnonzero(labels != labels[first])[:1]:
        raise InputError(
            f"examples {first[place] + 1} and {place + 1} differ only in their label", source=source
        )
    kept, places = np.unique(first, return_inverse=True)
    parents = places[_checked_parents(np.asarray(dataset.anchors), labels, source)[kept]]
    return replace(dataset, rows=rows[kept], labels=labels[kept], parents=parents)


def _checked_parents(parents: np.ndarray, labels: np.ndarray, source: Any) -> np.ndarray:
    own = np.arange(len(labels))
    if parents.shape == own.shape and np.isin(parents, own).all():
        parents = parents.astype(int)
        if ((parents == own) | (labels[parents] & ~labels)).all():
            return parents
    raise InputError("the parent of an example is itself or, for a non-model, a model", source=source)
