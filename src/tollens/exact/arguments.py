"""Reading the `y` and `given` that a layer's methods take."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
from torch import Tensor, bfloat16

from tollens.core.errors import InputError, suggest
from tollens.core.table.cells import Cells
from tollens.exact.lowering import Outputs
from tollens.exact.truth import truths_of
from tollens.exact.verdicts import UNKNOWN, Truths


def label_truths(y: Any, labels: Sequence[str]) -> Truths:
    """Labels as rows of truths. A data frame that has every label is read by name."""
    if hasattr(y, "columns") and set(labels) <= set(y.columns):
        return truths_of(np.column_stack([Cells(label, y[label]).truths() for label in labels]))
    values = np.asarray(_on_host(y), np.float32)
    if values.shape[-1:] != (len(labels),):
        raise InputError(f"y has the shape (batch, {len(labels)}), not {values.shape}")
    values = values.reshape(-1, len(labels))
    truths = truths_of(values)
    if not truths.all():
        for row, column in np.argwhere((truths == UNKNOWN) & (values != -1) & ~np.isnan(values))[:1]:
            place = f"row {row} has {values[row, column]:g} for {labels[column]!r}"
            raise InputError(f"labels are 0, 1, or NaN where unknown, but {place}")
    return truths


def given_columns(
    given: Mapping[str, Any], rows: int, inputs: Sequence[str], outputs: Outputs
) -> dict[str, Cells]:
    """The inputs, and any labels that are fixed. A data frame gives inputs only: no label can leak."""
    for name in inputs:
        if name not in given:
            hint = suggest(name, [*outputs.labels, *map(str, given)])
            raise InputError(f"the rules use {name!r}, which is not a label and not in given={hint}")
    columns, needed = {}, set(inputs)
    for name in inputs if hasattr(given, "columns") else given:
        if name in outputs.groups:
            member = outputs.groups[name][0]
            raise InputError(f"{name!r} is a group; to fix its class, give its labels, such as {member!r}")
        if name not in needed and name not in outputs.columns:
            for near in get_close_matches(name, outputs.labels, 1, 0.85):
                raise InputError(f"given has {name!r}, which no rule uses; did you mean {near!r}?")
            continue
        values = _on_host(given[name])
        columns[name] = Cells(name, values if np.ndim(values) == 1 else np.ravel(values))
        if len(columns[name]) != rows and np.ndim(values):
            raise InputError(f"given[{name!r}] has {len(columns[name])} values for {rows} rows")
    return columns


def _on_host(values: Any) -> Any:
    if not isinstance(values, Tensor):
        return values
    values = values.detach().cpu()
    return (values.float() if values.dtype == bfloat16 else values).numpy()
