"""`tollens predict`: from a model's folder and a table to a table of predictions."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from tollens.core.errors import InputError
from tollens.core.files import StrPath, refuse_replacing
from tollens.core.progress import progress
from tollens.core.table.arrays import to_numpy
from tollens.core.table.columns import Columns, Names
from tollens.core.table.reading import TableFile, about
from tollens.core.table.writer import table_writer
from tollens.tables.features import width_of
from tollens.tables.folder import load_model, model_files
from tollens.tables.model import IMPOSSIBLE, OK, UNDECIDED, Model
from tollens.tables.safeguards import refuse_replacing_data

_VALUES_AT_ONCE = 1 << 23


def predict_file(
    model: StrPath, table: StrPath, output: StrPath | None = None, *, ids: Sequence[str] = ()
) -> dict[str, int]:
    """Write predictions for a table of any length.

    Args:
        model: The folder that `fit` wrote.
        table: A CSV, TSV or Parquet file with the model's inputs.
        output: The file for the predictions; standard output if None.
        ids: Names or globs of columns to copy, beside the model's own ids.

    Returns:
        The number of `rows`, and of those that are `ok`, `undecided` or have `no_valid_output`.
    """
    refuse_replacing(output, table, *model_files(model))
    fitted, file, counts = load_model(model), TableFile(table), Counter[str]()
    refuse_replacing_data(output, fitted.needs, [f"{name}_probability" for name in fitted.targets.names])
    header = Names(file.names)
    with about(table), table_writer(output) as write, progress("Predicting", None) as advance:
        copied, needed = _copied(fitted, header, ids), [header.need(name) for name in fitted.needs]
        # An input is copied with plain numbers, so that `check` reads it alike; an id stays as it is.
        plain = set(needed).difference(map(header.find, fitted.ids))
        step = 1 + _VALUES_AT_ONCE // (width_of(fitted.features) + len(fitted.targets.labels))
        # With no id, only its place ties a prediction to its row, so a row of empty cells keeps its place.
        for part in file.parts({*needed, *copied} or None, keep_empty=not copied, most_rows=step):
            result = fitted.table(Columns(part), copied)
            counts.update(_count(result.columns[-1].chunk(0)))
            copies = [part[name] if name in plain else part.batch.column(name) for name in copied]
            write(pa.table([*copies, *result.columns], [*copied, *result.column_names]))
            advance(len(part))
    named = {"ok": counts[OK], "undecided": counts[UNDECIDED], "no_valid_output": counts[IMPOSSIBLE]}
    return {"rows": counts.total(), **named}


def _count(statuses: pa.DictionaryArray) -> Counter[str]:
    counts = Counter[str]()
    for status, rows in zip(statuses.dictionary, np.bincount(to_numpy(statuses.indices, int)), strict=False):
        counts[status.as_py().partition(":")[0]] += int(rows)
    return counts


def _copied(model: Model, header: Names, patterns: Sequence[str]) -> list[str]:
    copied = [*filter(None, map(header.find, model.ids)), *header.matching(patterns, "--id")]
    written = {name + ending for name in model.targets.names for ending in ("", "_probability")}
    if both := written.intersection(copied):
        raise InputError(f"{min(both)!r} cannot be copied, since a prediction has that name")
    return list(dict.fromkeys(copied))
