"""Datasets on disk. In both formats a row is the inputs, then the label, as 0 and 1."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tollens.boolean.output import write_rows
from tollens.core.errors import InputError
from tollens.core.files import atomic_path
from tollens.core.table_cells import Cells, key_of
from tollens.learners.examples import first_occurrences
from tollens.learners.network import is_binary
from tollens.studies.datasets import Dataset

FORMATS = ("csv", "npz")
VERSION = 1
MAX_BYTES = 2_000_000_000

_NOTES = ("tollens_version", "sampler", "guarantee", "parents")
_PARENT = "parent"  # the column that holds, for a near miss, the number of its model among the examples
_LABELS = ("label", "f", "y")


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


def arrays_in(path: Path) -> list[str]:
    """The names of the datasets in an npz file."""
    with _archive(path) as archive:
        names = [name for name in archive.files if name not in _NOTES]
    if not names:
        raise InputError("it holds no array", source=path)
    return names


def read_npz(path: Path, array: str | None = None) -> Dataset:
    """The dataset in the named array, or in the first."""
    array = array or arrays_in(path)[0]
    with _archive(path) as archive:
        if archive.get("tollens_version", VERSION) != VERSION:
            raise InputError(f"it has format {archive['tollens_version']}, not {VERSION}", source=path)
        if max(member.file_size for member in archive.zip.infolist()) > MAX_BYTES:
            raise InputError(f"an array is larger than {MAX_BYTES:,} bytes", source=path)
        table, parents = np.asarray(archive[array]), archive.get("parents")
        sampler, guarantee = str(archive.get("sampler", "saved")), str(archive.get("guarantee", ""))
    if table.ndim != 2 or table.shape[1] < 2:
        raise InputError(f"{array!r} is not a table of inputs and a label: {table.shape}", source=path)
    return checked(Dataset(table[:, :-1], table[:, -1], sampler, guarantee or None, parents=parents), path)


def read_csv(path: Path) -> Dataset:
    """A table with a column named `label`, `f` or `y`. Every other column but `parent` is an input."""
    from tollens.core.table import read_table

    frame = read_table(path)
    parents = Cells(_PARENT, frame.pop(_PARENT)).numbers - 1 if _PARENT in frame else None
    names = [key_of(name) for name in frame.columns]
    label = next((names.index(name) for name in _LABELS if name in names), None)
    if label is None:
        raise InputError("a dataset needs a header with a column named 'label'", source=path)
    try:
        table = np.column_stack([_bits(Cells(str(name), column)) for name, column in frame.items()])
    except InputError as error:
        raise InputError(str(error), source=path) from None
    return checked(Dataset(np.delete(table, label, axis=1), table[:, label], parents=parents), path)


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
