"""The immutable formula tree, and the one way to walk and rebuild it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, TypeVar, cast

from tollens.core.errors import InputError

CountKind = Literal["exactly", "atleast", "atmost"]


@dataclass(frozen=True, slots=True)
class Name:
    """A variable, an individual, or a table's column."""

    name: str


@dataclass(frozen=True, slots=True)
class Value:
    """A number, a quoted text, `true` or `false`, as a term."""

    value: bool | int | float | str


@dataclass(frozen=True, slots=True)
class Apply:
    """`function(parts...)`."""

    function: str
    parts: tuple[Term, ...]


@dataclass(frozen=True, slots=True)
class Arithmetic:
    """Two terms joined by one of `+ - * / %`."""

    operator: str
    parts: tuple[Term, Term]


@dataclass(frozen=True, slots=True)
class Truth:
    """`true` or `false`, as a formula."""

    value: bool


@dataclass(frozen=True, slots=True)
class Atom:
    """`predicate(parts...)`; the bare name of a row rule has no parts."""

    predicate: str
    parts: tuple[Term, ...] = ()


@dataclass(frozen=True, slots=True)
class Compare:
    """Two terms joined by one of `= != < <= > >=`."""

    operator: str
    parts: tuple[Term, Term]


@dataclass(frozen=True, slots=True)
class Member:
    """`parts[0] in (parts[1], parts[2], ...)`."""

    parts: tuple[Term, ...]


@dataclass(frozen=True, slots=True)
class Missing:
    """`parts[0] is missing`."""

    parts: tuple[Term]


@dataclass(frozen=True, slots=True)
class Not:
    parts: tuple[Formula]


@dataclass(frozen=True, slots=True)
class And:
    parts: tuple[Formula, ...]


@dataclass(frozen=True, slots=True)
class Or:
    parts: tuple[Formula, ...]


@dataclass(frozen=True, slots=True)
class Xor:
    """An odd number of the parts hold. Fuzzy logics group them from the left."""

    parts: tuple[Formula, ...]


@dataclass(frozen=True, slots=True)
class Implies:
    parts: tuple[Formula, Formula]


@dataclass(frozen=True, slots=True)
class Iff:
    parts: tuple[Formula, Formula]


@dataclass(frozen=True, slots=True)
class Count:
    """`kind k (parts...)`."""

    kind: CountKind
    k: int
    parts: tuple[Formula, ...]


@dataclass(frozen=True, slots=True)
class Binder:
    """One variable, or with `aligned` a bracketed tuple of them, and the domain named by `in`."""

    names: tuple[str, ...]
    domain: str | None = None
    aligned: bool = False


@dataclass(frozen=True, slots=True)
class Quantified:
    """`kind [k] binders where guard: body`. The parts are the guard (`true` if none) and the body."""

    kind: Literal["forall", "exists"] | CountKind
    k: int | None
    binders: tuple[Binder, ...]
    parts: tuple[Formula, Formula]

    @property
    def guard(self) -> Formula:
        return self.parts[0]

    @property
    def body(self) -> Formula:
        return self.parts[1]


Term = Name | Value | Apply | Arithmetic
Formula = (
    Truth | Atom | Compare | Member | Missing | Not | And | Or | Xor | Implies | Iff | Count | Quantified
)
Node = Term | Formula
TRUE = Truth(True)

N = TypeVar("N", bound=Node)


@dataclass(frozen=True, slots=True)
class Rule:
    """A formula with its options, and where it was written. `text` is the formula as typed."""

    formula: Formula
    name: str | None = None
    weight: float = 1.0
    soft: bool = False
    logic: str | None = None
    text: str = field(default="", compare=False)
    source: str | None = field(default=None, compare=False)
    line: int | None = field(default=None, compare=False)

    @property
    def label(self) -> str:
        """What messages and reports call the rule."""
        return self.name or self.text

    def error(self, cause: str) -> InputError:
        """An error that names this rule and its place."""
        label = self.label if len(self.label) <= 200 else f"{self.label[:200]}..."
        return InputError(f"rule {label!r}: {cause}", source=self.source, line=self.line)


def parts_of(node: Node) -> tuple[Node, ...]:
    """The node's children."""
    return getattr(node, "parts", ())


def walk(node: Node) -> Iterator[Node]:
    """The node and all below it, parents first and from left to right."""
    stack = [node]
    while stack:
        yield (node := stack.pop())
        stack.extend(reversed(parts_of(node)))


def rewrite(node: N, change: Callable[[Node], Node]) -> N:
    """The tree with `change` applied to every node, children first."""
    if parts := parts_of(node):
        node = replace(node, parts=tuple([rewrite(part, change) for part in parts]))  # type: ignore
    return cast(N, change(node))
