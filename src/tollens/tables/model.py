"""A fitted model, and its predictions for a table. Nothing here loads torch or pandas."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, final

import numpy as np
import pyarrow as pa

from tollens.core.table.arrays import texts, to_arrow
from tollens.core.table.columns import Columns
from tollens.exact.errors import some
from tollens.exact.truth import truths_of
from tollens.exact.verdicts import Truths
from tollens.tables.decoder import Decoder
from tollens.tables.features import Feature, encode
from tollens.tables.safeguards import own_name
from tollens.tables.targets import Target, Targets

OK, UNDECIDED, IMPOSSIBLE = "ok", "undecided", "no valid output"
_ROWS_IN_CACHE = 512
_ROWS_AT_ONCE = 1 << 12
_EXPLAINED = 200  # distinct kinds of impossible row whose clashing rules are looked up

Network = list[np.ndarray]  # weights and biases in turn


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
    networks: tuple[Network, ...]
    decoder: Decoder
    rules: str
    ids: tuple[str, ...] = ()

    @property
    def needs(self) -> list[str]:
        """The columns that a table must have."""
        inputs = self.decoder.layer.knowledge.inputs
        return [*(feature.name for feature in self.features if feature.width), *inputs]

    def predict(self, columns: Columns, *, decide: bool = True, weigh: bool = True) -> Predictions:
        """Each row's most probable valid labels, if asked to `decide`; their probabilities, if to `weigh`."""
        layer, relaxed, rows = self.decoder.layer, self.decoder.relaxed, len(columns.frame)
        x, known = encode(self.features, columns), layer.known(columns, rows)
        partly = relaxed.known(columns, rows) if relaxed else known
        shape, valid = (rows, len(self.targets.labels)), np.ones(rows, bool)
        labels, chances = (np.empty(shape, np.float32, order="F") for _ in range(2))
        for part in _slices(rows, _ROWS_AT_ONCE):
            logits = mean_logits(self.networks, x[part])
            if weigh:
                valid[part], chances[part] = (relaxed or layer).marginals(logits, partly[part])
            if decide or (relaxed and layer.knowledge.inputs):  # a part of the rules may allow more rows
                valid[part], labels[part] = self.decoder.predict(logits, known[part])
        if not valid.all():
            labels[~valid] = chances[~valid] = np.nan
        return Predictions(labels, chances, valid)

    def table(self, columns: Columns, beside: Sequence[str] = ()) -> pa.Table:
        """`NAME` and `NAME_probability` for each target, and a status that suits the names `beside` it."""
        found = self.predict(columns)
        arrays, blank = {}, None if found.valid.all() else ~found.valid
        for (target, at), spellings in zip(self.targets, self._spellings, strict=True):
            choices, chances = found.choices(target, at), found.probabilities[:, at]
            chosen = chances[:, 0] if target.boolean else chances[np.arange(len(choices)), choices]
            arrays[target.name] = pa.DictionaryArray.from_arrays(to_arrow(choices, blank), spellings)
            arrays[f"{target.name}_probability"] = to_arrow(chosen, blank)
        return pa.table(arrays | {own_name("status", (*arrays, *beside)): self._statuses(columns, found)})

    @cached_property
    def _spellings(self) -> list[pa.Array]:
        return [_spelled(target.values) for target in self.targets.each]

    def _statuses(self, columns: Columns, found: Predictions) -> pa.DictionaryArray:
        layer, codes, statuses = self.decoder.layer, np.zeros(len(found.valid), int), [OK]
        if layer.knowledge.inputs:
            verdicts = layer.knowledge.verdicts(truths_of(found.labels), columns)
            undecided, names = verdicts.undecided, np.array(verdicts.rules, object)
            rows = np.flatnonzero(found.valid & undecided.any(axis=1))
            kinds, kind = _kinds(undecided[rows])
            codes[rows] = len(statuses) + kind
            statuses += [f"{UNDECIDED}: {some(names[each].tolist())}" for each in kinds]
        if len(rows := np.flatnonzero(~found.valid)):
            kinds, kind = _kinds(layer.known(columns, len(codes))[rows])
            codes[rows] = len(statuses) + np.minimum(kind, _EXPLAINED)
            statuses += [f"{IMPOSSIBLE}: {some(layer.knowledge.clash(each))}" for each in kinds[:_EXPLAINED]]
            statuses.append(IMPOSSIBLE)
        return pa.DictionaryArray.from_arrays(to_arrow(codes), texts(statuses))


def mean_logits(networks: Sequence[Network], x: np.ndarray) -> np.ndarray:
    """An ensemble's logits, computed on so few rows at a time that the layers stay in the cache."""
    logits = np.zeros((len(x), len(networks[0][-1])), np.float32)
    for part in _slices(len(x), _ROWS_IN_CACHE):
        for network in networks:
            values = x[part]
            for weight, bias in zip(network[:-2:2], network[1:-2:2], strict=True):
                values = values @ weight.T
                values += bias
                np.maximum(values, np.zeros_like(bias), out=values)  # a scalar 0 takes a slower loop
            logits[part] += values @ network[-2].T
    return (logits + sum(network[-1] for network in networks)) / len(networks)


def _slices(rows: int, step: int) -> Iterator[slice]:
    return (slice(first, first + step) for first in range(0, rows, step))


def _kinds(rows: Truths | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows, and the place of each row among them."""
    bits = np.ascontiguousarray(np.packbits(rows > 0, axis=1))
    _, firsts, places = np.unique(bits.view(f"V{bits.shape[1]}").ravel(), True, True)
    return rows[firsts], places


def _spelled(values: tuple[bool | int | float | str, ...]) -> pa.Array:
    array = np.array(values)
    plain = len(set(map(type, values))) == 1 and array.dtype.kind in "bif" and array.tolist() == list(values)
    return to_arrow(array) if plain else texts(list(map(str, values)))
