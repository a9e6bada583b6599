"""A fitted model, and its predictions for a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, final

import numpy as np
import pyarrow as pa
import torch

from tollens.core.table_columns import Columns
from tollens.exact.errors import some
from tollens.exact.layer import Evidence
from tollens.tables.decoder import Decoder, possible
from tollens.tables.features import Feature, encode
from tollens.tables.network import Weights, mean_logits
from tollens.tables.targets import Target, Targets

OK, UNDECIDED, IMPOSSIBLE = "ok", "undecided", "no valid output"
_VALUES_AT_ONCE = 1 << 22
_EXPLAINED = 200  # distinct kinds of impossible row whose clashing rules are looked up


class Predictions(NamedTuple):
    """Labels and probabilities, shaped (rows, labels). Rows that are not `valid` hold NaN."""

    labels: np.ndarray
    probabilities: np.ndarray
    valid: np.ndarray

    def choices(self, target: Target, at: slice) -> np.ndarray:
        """The place of each row's prediction among the target's values."""
        return (self.labels[:, at.start] == 1).astype(int) if target.boolean else self.labels[:, at].argmax(1)


@final
@dataclass(frozen=True)
class Model:
    """Everything that predicting needs. `ids` are copied to the predictions; `rules` is a record."""

    features: tuple[Feature, ...]
    targets: Targets
    networks: tuple[Weights, ...]
    decoder: Decoder
    rules: str
    ids: tuple[str, ...] = ()

    @property
    def needs(self) -> list[str]:
        """The columns that a table must have."""
        return [feature.name for feature in self.features if feature.width] + list(self.decoder.layer.inputs)

    def predict(self, columns: Columns, *, decide: bool = True) -> Predictions:
        """The most probable valid labels of each row, if asked to `decide`, and their probabilities."""
        layer, circuit, rows = self.decoder.layer, self.decoder.circuit, len(columns.frame)
        x = torch.from_numpy(encode(self.features, columns))
        known = layer.evidence(columns.values_of(layer.inputs), rows)
        partly = known if circuit is layer else circuit.evidence(columns.values_of(circuit.inputs), rows)
        valid = possible(layer, known)
        labels, probabilities = np.full((2, rows, len(layer.labels)), np.nan, np.float32)
        parts = 1 + rows * max(1024, len(layer.labels)) // _VALUES_AT_ONCE
        for part in np.array_split(np.flatnonzero(valid), parts):
            logits = mean_logits(self.networks, x[part])
            if decide:
                labels[part] = self.decoder.predict(logits, known.rows(part)).numpy()
            probabilities[part] = circuit.marginals(logits, partly.rows(part)).numpy()
        return Predictions(labels, probabilities, valid)

    def table(self, columns: Columns, beside: Sequence[str] = ()) -> pa.Table:
        """`NAME` and `NAME_probability` for each target, and a status that suits the names `beside` it."""
        found = self.predict(columns)
        arrays, blank = {}, ~found.valid
        for target, at in self.targets:
            choices = found.choices(target, at)
            chances = found.probabilities[
                np.arange(len(blank)), at.start + (0 if target.boolean else choices)
            ]
            arrays[target.name] = _spellings(target).take(pa.array(choices, mask=blank))
            arrays[f"{target.name}_probability"] = pa.array(chances, mask=blank)
        taken = {name.casefold() for name in (*arrays, *beside)}
        status = "tollens_status" if "status" in taken else "status"
        return pa.table(arrays | {status: pa.array(self._statuses(columns, found), pa.string())})

    def _statuses(self, columns: Columns, found: Predictions) -> np.ndarray:
        layer, statuses = self.decoder.layer, np.full(len(found.valid), OK, object)
        if not layer.inputs:
            return statuses
        given = columns.values_of(layer.inputs)
        verdicts = layer.check(found.labels, given)
        rows = np.flatnonzero(found.valid & verdicts.undecided.any(axis=1))
        kinds, kind = np.unique(verdicts.undecided[rows], axis=0, return_inverse=True)
        names = np.array(verdicts.rules, object)
        statuses[rows] = np.array([f"{UNDECIDED}: {some(names[each].tolist())}" for each in kinds], object)[
            kind
        ]
        if len(rows := np.flatnonzero(~found.valid)):
            known = layer.evidence(given, len(statuses)).known[rows]
            kinds, kind = np.unique(known, axis=0, return_inverse=True)
            reasons = np.full(len(kinds), IMPOSSIBLE, object)
            for place, each in enumerate(kinds[:_EXPLAINED]):
                reasons[place] += f": {some(layer.clash(found.labels[rows[0]], Evidence(each[None])))}"
            statuses[rows] = reasons[kind]
        return statuses


def _spellings(target: Target) -> pa.Array:
    mixed = len(set(map(type, target.values))) > 1
    return pa.array([str(value) for value in target.values] if mixed else target.values)
