"""What the names in a rule stand for, once their declarations are checked."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from tollens.theory.domains import Sort

HeadKind = Literal["probability", "sigmoid", "softmax", "log"]


@dataclass(eq=False)
class Callee:
    """One of the user's functions. Every name that is declared with it shares its calls."""

    function: Callable[..., Any]
    name: str
    fixed: bool


@dataclass(eq=False)
class Head:
    """Truth values that are computed together: by a function, or as a stored table.

    Attributes:
        kind: How the raw outputs become truth values.
        sorts: The domains of the arguments, without the `index`.
        width: The number of columns; `None` for one value a row, with no axis for columns.
        names: The predicate of each column.
        table: The store's key for the raw values, with one axis for each argument.
        known: The store's key for truth values that replace the outputs, NaN where there is none.
        shares: The stated share of each column.
        in_logs: A head that gives the logarithms of the same truth values, if there is one.
    """

    kind: HeadKind
    sorts: tuple[Sort, ...]
    width: int | None = None
    names: dict[int, str] = field(default_factory=dict)
    callee: Callee | None = None
    table: str | None = None
    index: Sort | None = None
    known: str | None = None
    shares: dict[int, float] = field(default_factory=dict)
    in_logs: "Head | None" = None

    @property
    def name(self) -> str:
        return next(iter(self.names.values()))


@dataclass(eq=False)
class Fuzzy:
    """A predicate that reads one column of a head, or with an `index`, the one that it is given."""

    head: Head
    column: int = 0

    @property
    def sorts(self) -> tuple[Sort, ...]:
        return self.head.sorts if self.head.index is None else (*self.head.sorts, self.head.index)


@dataclass(eq=False)
class Sparse:
    """A relation. `tuples` is the store's key for its `size` distinct tuples."""

    sorts: tuple[Sort, ...]
    tuples: str
    size: int


@dataclass(eq=False)
class Aligned:
    """Aligned tuples. `sources` has the store's key for each column."""

    sorts: tuple[Sort, ...]
    sources: tuple[str, ...]
    size: int


@dataclass(eq=False)
class Map:
    """A function from elements to elements."""

    sorts: tuple[Sort, ...]
    returns: Sort
    callee: Callee


@dataclass(eq=False)
class Constant:
    """An individual: a row of its domain, or else the one element that the store has under `value`."""

    sort: Sort
    row: int | None = None
    value: str | None = None
