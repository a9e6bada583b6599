"""The exact logic: each row's body becomes a propositional formula, whose probability a circuit gives.

Rows whose formulas are the same but for which elements they speak of share one circuit, and run as one batch.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from tollens.core.errors import LimitError
from tollens.syntax import tree
from tollens.theory.logic.logarithms import ZERO
from tollens.theory.run.blame import Blame
from tollens.theory.run.joins import numbered

if TYPE_CHECKING:
    from tollens.exact import RuleLayer

MAX_CIRCUITS = 4096
"""The most distinct formulas that the rows of one rule may have in one call."""

_FALSE = tree.Truth(False)


class Place(NamedTuple):
    """A place in a body that is filled anew for each row of the quantifier around it.

    Attributes:
        level: The quantifier around it, by its position among the places; -1 for the body itself.
        kind: "quantifier", "test" (a crisp condition), "label" (an independent event) or "class".
        width: The columns of its table.
    """

    level: int
    kind: str
    width: int = 1


class Filling(NamedTuple):
    """What fills a place: for a quantifier, the parent row of each of its rows; for a test, its value; and
    for an atom, its row and column in the logits of `table`."""

    values: Tensor
    columns: Tensor | None = None
    table: int = 0


class Grounded(NamedTuple):
    """Rows in the order of their circuits.

    Attributes:
        circuits: Each circuit, or the constant log truth in its place, with its number of rows and of labels.
        tables: For each label of each row, the table that has its logit.
        cells: The logit's position there.
        order: For each row as given, its position in this order.
    """

    circuits: list[tuple["RuleLayer | float", int, int]]
    tables: Tensor
    cells: Tensor
    order: Tensor


class _Pattern(NamedTuple):
    """A circuit, and for each of its labels the event (numbered within a row) and the class."""

    circuit: "RuleLayer | float"
    events: Tensor
    classes: Tensor


def _tokens(places: Sequence[Place], fillings: Sequence[Filling], rows: int) -> Tensor:
    """One line for each filling of each place: its row, its place, its table, its cell and its class.

    A quantifier's cell is the number of its own rows, and these are put in the order of their parents.
    """
    first = torch.arange(rows)
    levels = {-1: (first, first)}  # the rows of each level in order, and the body's row that each is under
    lines = [first.new_empty(0, 5)]
    for number, ((level, kind, width), (values, columns, table)) in enumerate(
        zip(places, fillings, strict=True)
    ):
        order, owners = levels[level]
        values, classes = values.cpu().long(), torch.zeros_like(order)
        if kind == "quantifier":
            parents, own = order.argsort()[values].sort(stable=True)
            levels[number] = own, owners[parents]
            cells = parents.bincount(minlength=len(order))
        elif columns is None:
            cells = values[order]
        elif kind == "class":
            cells, classes = values[order] * width, columns.cpu()[order]
        else:
            cells = (values * width + columns.cpu())[order]
        tables = torch.full_like(order, -1 if columns is None else table)
        lines.append(torch.stack([owners, torch.full_like(order, number), tables, cells, classes], dim=1))
    tokens = torch.cat(lines)
    return tokens[tokens[:, 0].argsort(stable=True)]


def ground(
    body: tree.Formula,
    places: tuple[Place, ...],
    fillings: Sequence[Filling],
    rows: int,
    like: Tensor,
    blame: Blame,
) -> Grounded:
    """Sort rows by their formulas. Two atoms are one event if they read the same cell of the same table."""
    tokens = _tokens(places, fillings, rows)
    atoms = (tokens[:, 2] >= 0).nonzero()[:, 0]
    owners, _, tables, cells, _ = tokens[atoms].unbind(1)
    first, event_of = numbered([owners, tables, cells])
    events, order = first.sort()  # in order of appearance, and so row by row
    starts = torch.searchsorted(owners[events], torch.arange(rows))
    tokens[atoms, 3] = order.argsort()[event_of] - starts[owners]

    text = tokens[:, [1, 3, 4]].int().numpy().tobytes()
    ends = (12 * tokens[:, 0].bincount(minlength=rows).cumsum(0)).tolist()
    members: dict[bytes, list[int]] = {}
    for row, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
        members.setdefault(text[start:end], []).append(row)
    if len(members) > MAX_CIRCUITS:
        raise LimitError(
            f"rule {blame.rule.label!r}: its rows need {len(members):,} different circuits, and the limit is "
            f"{MAX_CIRCUITS:,}; use batches, or logic=log"
        )
    circuits, picked, classes = [], [events[:0]], [events[:0]]
    for signature, own in members.items():
        pattern = _pattern(body, places, signature, blame)
        circuits.append((pattern.circuit, len(own), len(pattern.events)))
        picked.append((starts[own, None] + pattern.events).flatten())
        classes.append(pattern.classes.repeat(len(own)))
    labels = events[torch.cat(picked)]
    order = torch.tensor([row for own in members.values() for row in own], dtype=torch.long).argsort()
    return Grounded(
        circuits, *(x.to(like.device) for x in (tables[labels], cells[labels] + torch.cat(classes), order))
    )


@lru_cache(maxsize=MAX_CIRCUITS)
def _pattern(body: tree.Formula, places: tuple[Place, ...], signature: bytes, blame: Blame) -> _Pattern:
    from tollens.exact import ContradictionError, RuleLayer

    numbers = memoryview(signature).cast("i").tolist()
    lines: list[list[tuple[int, int]]] = [[] for _ in places]
    widths: dict[int, int] = {}
    for place, value, column in zip(numbers[::3], numbers[1::3], numbers[2::3], strict=True):
        lines[place].append((value, column))
        if places[place].kind in ("label", "class"):
            widths[value] = places[place].width if places[place].kind == "class" else 0
    labels = [(event, column) for event, width in widths.items() for column in range(width or 1)]
    groups = {f"{event}": [f"{event}.{c}" for c in range(width)] for event, width in widths.items() if width}
    circuit: RuleLayer | float
    try:
        names = [f"{event}.{column}" for event, column in labels]
        formula = _filled(body, places, [iter(own) for own in lines])
        circuit = RuleLayer([formula], names or ["unused"], groups=groups, inputs=[])
    except ContradictionError:
        circuit, labels = ZERO, []
    else:
        if not circuit.compiled:
            raise LimitError(f"rule {blame.rule.label!r}: a row is too tangled for a circuit; use logic=log")
        circuit = circuit if labels else 0.0
    return _Pattern(circuit, *torch.tensor(labels, dtype=torch.long).reshape(-1, 2).unbind(1))


def _filled(
    node: tree.Formula, places: Sequence[Place], lines: list[Iterator[tuple[int, int]]]
) -> tree.Formula:
    """One row's formula. In `node`, each atom and each quantifier's guard is named by its place's number."""
    match node:
        case tree.Atom(place):
            value, column = next(lines[int(place)])
            return (
                tree.Truth(bool(value))
                if places[int(place)].kind == "test"
                else tree.Atom(f"{value}.{column}")
            )
        case tree.Quantified(kind, k, _, (tree.Atom(place), body)):
            parts = [_filled(body, places, lines) for _ in range(next(lines[int(place)])[0])]
            if kind == "forall":
                return tree.And((tree.TRUE, *parts))
            return (
                tree.Or((_FALSE, *parts)) if kind == "exists" else tree.Count(kind, k or 0, (_FALSE, *parts))
            )
        case tree.Truth():
            return node
    return replace(node, parts=tuple(_filled(part, places, lines) for part in node.parts))  # type: ignore[arg-type]


def log_truths(grounded: Grounded, like: Tensor, *tables: Tensor) -> Tensor:
    """The log probability that each row's formula holds, given the tables of logits."""
    flat = torch.cat([like, *(table.flatten() for table in tables)])
    starts = grounded.cells.new_tensor(list(accumulate((table.numel() for table in tables), initial=0)))
    logits = flat.index_select(0, starts[grounded.tables] + grounded.cells)
    parts = logits.split([rows * labels for _, rows, labels in grounded.circuits] or [0])
    losses = [
        flat.new_full((rows,), -circuit)
        if isinstance(circuit, float)
        else circuit.loss(part.view(rows, labels))
        for (circuit, rows, labels), part in zip(grounded.circuits, parts, strict=False)
    ]
    return torch.cat([logits[:0], *losses]).index_select(0, grounded.order).neg().clamp(min=ZERO)
