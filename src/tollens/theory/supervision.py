"""A `PointwiseConstraint`, checked: its inputs, its labels and its loss."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from tollens.core.errors import InputError
from tollens.theory.declarations import PointwiseConstraint, Slice
from tollens.theory.elements import as_elements, as_tensor, gather, is_amount, length, tensors
from tollens.theory.labels import as_labels
from tollens.theory.symbols import Callee, Head
from tollens.theory.vocabulary import Vocabulary


class Input(NamedTuple):
    """The store's keys for one argument: its own, and that of the domain's data if it is the same."""

    own: str
    shared: str | None


class Targets(NamedTuple):
    """The labels that are there: all of a table of `shape`, or only some of its `rows` or `cells`."""

    y: Tensor
    shape: torch.Size
    rows: Tensor | None = None
    cells: Tensor | None = None


@dataclass(eq=False)
class Supervised:
    """Labels for one function.

    Attributes:
        head: The head whose kind says what the labels are; `None` if the function is no predicate.
        column: The one column that is labelled, for a `Slice`.
        custom: The user's loss.
        real: Whether the targets are real numbers, among which -1 is as good as any.
        stream: The domain or aligned tuples that the inputs are, whose batches it follows.
        size: The number of rows; `None` if every call brings them.
        complete: Whether no label is missing.
    """

    name: str
    title: str
    callee: Callee
    head: Head | None
    column: int | None
    custom: Callable[[Tensor, Tensor], Tensor] | None
    weight: float
    real: bool
    inputs: tuple[Input, ...] = ()
    stream: str | None = None
    size: int | None = None
    complete: bool = False

    @property
    def labels(self) -> str:
        """The store's key for the labels."""
        return f"labels:{self.name}"

    @property
    def labelled(self) -> str:
        """The store's key for the rows that have a label."""
        return f"labelled:{self.name}"

    def read(self, y: Any, like: Tensor) -> Tensor:
        """Check and convert labels."""
        what = f"{self.title}: y"
        if self.head is not None and self.custom is None:
            head = self.head if self.column is None else Head("probability", self.head.sorts)
            return as_labels(y, head, what, like)
        labels = as_elements(as_tensor(y, what, like), what)
        assert isinstance(labels, Tensor)
        if self.head is not None and labels.is_floating_point():
            labels = labels.masked_fill(labels == -1, torch.nan)
        return labels.to(like.device, like.dtype if self.real and not labels.is_floating_point() else None)

    def targets(self, y: Tensor, complete: bool) -> Targets:
        """The labels that are there. With the declared labels, this is done once."""
        if complete or not (missing := _missing(y)).any():
            return Targets(y, y.shape)
        rows = has_label(y).nonzero()[:, 0]
        if not missing[rows].any():
            return Targets(y[rows], y.shape, rows=rows)
        cells = (~missing).flatten().nonzero()[:, 0]
        return Targets(y.take(cells), y.shape, cells=cells)

    def loss(self, outputs: Any, targets: Targets) -> Tensor:
        """The mean loss; 0 if there is no label."""
        y, shape, rows, cells = targets
        if not len(y):
            return tensors(outputs)[0].flatten()[:0].sum()
        if self.column is not None:
            outputs = outputs[:, self.column]
        real = y.is_floating_point() and isinstance(outputs, Tensor)
        if real and outputs.shape != shape and outputs.numel() == shape.numel():
            # (rows,) against (rows, 1) would broadcast to a square.
            y, shape = y if cells is not None else y.reshape(-1, *outputs.shape[1:]), outputs.shape
        own = getattr(outputs, "shape", ())
        if (real and self.custom is None and own != shape) or (
            cells is not None and own[: len(shape)] != shape
        ):
            raise InputError(f"{self.title}: y has shape {tuple(shape)}, which the outputs do not have")
        outputs = (
            gather(outputs, rows)
            if cells is None
            else outputs.flatten(0, len(shape) - 1).index_select(0, cells)
        )
        if self.custom is not None:
            return self.custom(outputs, y).mean()
        assert self.head is not None
        y = y.to(outputs.dtype) if real and y.dtype is not outputs.dtype else y
        if self.head.kind == "softmax":
            return functional.cross_entropy(outputs, y)
        if self.head.kind == "sigmoid":
            return functional.binary_cross_entropy_with_logits(outputs, y)
        with torch.autocast(y.device.type, enabled=False):
            return functional.binary_cross_entropy(outputs, y)


def _missing(y: Tensor) -> Tensor:
    if y.is_floating_point():
        return y.isnan()
    return y == -1 if y.dtype.is_signed else torch.zeros_like(y, dtype=torch.bool)


def has_label(y: Tensor) -> Tensor:
    """The rows with at least one label."""
    missing = _missing(y)
    return ~(missing.flatten(1).all(1) if y.ndim > 1 else missing)


def supervise(constraint: PointwiseConstraint, number: int, vocabulary: Vocabulary) -> Supervised:
    """Check a `PointwiseConstraint`, and put its tensors in the store."""
    function, column = constraint.function, None
    if isinstance(function, Slice):
        function, column = function.function, function.column
    name = constraint.name or f"supervised_{number}"
    callee = vocabulary.callee(function, name)
    title = f"PointwiseConstraint {constraint.name or callee.name!r}"
    if name in vocabulary.sorts or name in vocabulary.aligned or name in vocabulary.predicates:
        raise InputError(f"{title}: its name is taken by another declaration")
    if not is_amount(constraint.weight):
        raise InputError(f"{title}: its weight must be 0 or more, not {constraint.weight!r}")
    heads = [head for head in vocabulary.heads if head.callee is callee]
    head = heads[0] if len({(head.kind, head.width) for head in heads}) == 1 else None
    if column is not None and (head is None or head.kind != "probability" or column >= (head.width or 0)):
        raise InputError(f"{title}: no Predicate is declared with this Slice")
    if head is None and constraint.loss is None:
        cause = "declared in more than one way" if heads else "not declared as a predicate"
        raise InputError(f"{title}: its function is {cause}, so say what to minimise with loss=")
    real = any(symbol.callee is callee for symbol in vocabulary.functions.values())
    supervised = Supervised(name, title, callee, head, column, constraint.loss, constraint.weight, real)
    if isinstance(constraint.loss, nn.Module):  # its weights must follow `.to()`
        vocabulary.modules[f"{name} loss"] = constraint.loss
    _store_inputs(supervised, constraint.X, vocabulary)
    if constraint.y is not None:
        _store_labels(supervised, constraint.y, vocabulary)
    return supervised


def _store_inputs(supervised: Supervised, inputs: Any, vocabulary: Vocabulary) -> None:
    store, streams, sizes = vocabulary.store, set(), set()
    for place, given in enumerate(inputs if isinstance(inputs, tuple) else (inputs,)):
        own = f"inputs:{supervised.name}:{place}"
        stream, shared = vocabulary.origins.get(id(given), (None, None))
        if isinstance(given, str):
            sort = vocabulary.sorts.named(given, supervised.title)
            stream, shared = (given, sort.source) if sort.subset is None else (None, None)
            if sort.subset is not None:
                given = gather(store.get(sort.source), store.tensor(sort.subset))
        if shared is None or store.has(shared):
            data = store.get(shared) if shared else as_elements(given, f"{supervised.title}: X", store.like)
            store.put(own, data, learned=False)
            sizes.add(length(data))
        supervised.inputs += (Input(own, shared),)
        streams.add(stream)
    if len(sizes) > 1:
        raise InputError(f"{supervised.title}: its inputs differ in length: {sorted(sizes)}")
    if supervised.head is not None and len(supervised.inputs) != len(supervised.head.sorts):
        raise InputError(f"{supervised.title}: X must be a tuple with {len(supervised.head.sorts)} inputs")
    supervised.size = sizes.pop() if sizes else None
    supervised.stream = streams.pop() if len(streams) == 1 else None


def _store_labels(supervised: Supervised, y: Any, vocabulary: Vocabulary) -> None:
    store = vocabulary.store
    labels = supervised.read(y, store.like).detach().clone()  # what follows from them is worked out now
    if len(labels) != supervised.size:
        order = "; the order is (function, y, X)" if supervised.size else ""
        raise InputError(
            f"{supervised.title}: y has {len(labels)} rows, and X has {supervised.size or 0}{order}"
        )
    supervised.complete = not _missing(labels).any()
    store.put(supervised.labels, labels)
    store.put(supervised.labelled, has_label(labels).nonzero()[:, 0])
