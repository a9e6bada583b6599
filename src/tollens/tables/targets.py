"""Target columns as a layer's labels: one for a Boolean target, and one for each class of a category."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, final

import numpy as np

from tollens.core.errors import InputError
from tollens.core.table.cells import PLACEHOLDERS, Cells, category_of, key_of
from tollens.core.table.columns import Columns

MAX_CLASSES = 2_000
_MAX_WHOLE_NUMBERS = 30  # a target with more distinct ones is taken for a quantity
_OPPOSITE = {"true": "false", "false": "true", "yes": "no", "no": "yes"}

Value = bool | int | float | str


@final
@dataclass(frozen=True)
class Target:
    """`values` are as the training table spelled them; a Boolean target has false, then true."""

    name: str
    boolean: bool
    values: tuple[Value, ...]

    @property
    def labels(self) -> list[str]:
        """Its names in the layer."""
        return [self.name] if self.boolean else [f"{self.name}={value}" for value in self.values]

    def encode(self, cells: Cells) -> np.ndarray:
        """The labels, shaped (labels, rows): 0, 1, or NaN if empty. An unknown class is all 0."""
        if self.boolean:
            return cells.truths()[None]
        codes, values = cells.distinct
        places = dict.fromkeys(PLACEHOLDERS, -1) | {category_of(v): i for i, v in enumerate(self.values)}
        chosen = np.array([places.get(category_of(value), -2) for value in (*values, "")])[codes]
        return np.where(chosen == -1, np.nan, chosen == np.arange(len(self.values))[:, None])


def infer_target(cells: Cells, categorical: bool, named: Sequence[Value]) -> Target:
    """A target's kind and values, from its cells and from the values that the rules have `named`."""
    firsts: dict[str, Value] = {}
    for value in cells.distinct[1]:
        firsts.setdefault(category_of(value), _plain(value))
    mentioned = {category_of(value): value for value in named}
    seen = {key: value for key, value in firsts.items() if key not in PLACEHOLDERS or key in mentioned}
    if not (categorical or cells.untruths.any() or any(Cells.constant(v).untruths[0] for v in named)):
        return Target(cells.name, True, _truth_spellings(list(seen.values())))
    if not categorical:
        _refuse_continuous(cells, len(seen))
    for key in mentioned.keys() - seen.keys():
        for near in get_close_matches(key, seen.keys() - mentioned.keys(), 1, 0.8) if key.isalpha() else ():
            cause = f"the rules name {mentioned[key]!r}, which no row of {cells.name!r} has"
            raise InputError(f"{cause}; did you mean {seen[near]!r}?")
    values = list((mentioned | seen).values()) + ([] if seen or len(mentioned) > 1 else ["other"])
    if len(values) > MAX_CLASSES:
        raise InputError(
            f"the target {cells.name!r} has {len(values):,} classes; the limit is {MAX_CLASSES:,}"
        )
    numbers = Cells(cells.name, values).numbers
    order = sorted(range(len(values)), key=lambda i: (np.nan_to_num(numbers[i], nan=np.inf), str(values[i])))
    return Target(cells.name, False, tuple(values[i] for i in order))


def _plain(value: Any) -> Value:
    """A cell as JSON can hold it."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, bool | int | float) else str(value).strip()


def _truth_spellings(seen: list[Value]) -> tuple[Value, Value]:
    first = seen[0] if seen else 0
    if isinstance(first, bool):
        return False, True
    if not isinstance(first, str) or key_of(first) not in _OPPOSITE:
        return 0, 1
    case = str.upper if first.isupper() else str.title if first.istitle() else str.lower
    other = case(_OPPOSITE[key_of(first)])
    return (other, first) if Cells.constant(first).numbers[0] else (first, other)


def _refuse_continuous(cells: Cells, distinct: int) -> None:
    labelled = (~cells.missing).sum()
    if cells.words.sum() > 0.2 * labelled:
        return
    numbers = cells.numbers[~np.isnan(cells.numbers)]
    if cells.words.any() and set(numbers) == {0, 1}:
        cells.refuse(
            cells.words, "a truth value like the others; correct it, or name the target as categorical"
        )
    if (numbers % 1 != 0).any() or distinct > min(_MAX_WHOLE_NUMBERS, max(10, labelled // 2)):
        raise InputError(
            f"the target {cells.name!r} is continuous, with {distinct:,} distinct numbers, and only classes "
            "can be predicted; bin it, or name it as categorical"
        )


@final
class Targets:
    """All the targets, side by side as the layer's labels."""

    def __init__(self, targets: Sequence[Target]) -> None:
        self.each = tuple(targets)
        self.names = [target.name for target in targets]
        self.labels = [label for target in targets for label in target.labels]
        self.groups = {target.name: target.labels for target in targets if not target.boolean}
        self.starts = np.cumsum([0, *(len(target.labels) for target in targets)])
        self.booleans = np.repeat([target.boolean for target in targets], np.diff(self.starts))

    def __iter__(self) -> Iterator[tuple[Target, slice]]:
        """Each target, and its columns among the labels."""
        return zip(self.each, map(slice, self.starts[:-1], self.starts[1:]), strict=True)

    def encode(self, columns: Columns) -> np.ndarray:
        """The labels of a table, shaped (rows, labels)."""
        blocks = [target.encode(columns[target.name]) for target in self.each]
        return np.ascontiguousarray(np.concatenate(blocks, dtype=np.float32).T)


def agreement(targets: Targets, labels: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each target is predicted wrongly, and where it is known, both shaped (rows, targets)."""
    known = ~np.isnan(y[:, targets.starts[:-1]])
    return np.logical_or.reduceat(labels != y, targets.starts[:-1], axis=1) & known, known


def exact_match(wrong: np.ndarray, known: np.ndarray) -> float:
    """The share of labelled rows with every known target right."""
    return 1 - float(wrong.any(axis=1).sum() / max(1, known.any(axis=1).sum()))
