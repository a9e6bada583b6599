"""What users hand to a `Theory`: plain values that say what each name in the rules means.

`data` is a tensor or array of any shape, a dict of them, a `range`, or a list of names. Its first axis
lists the elements. A `function` is any callable on batches, or a fitted scikit-learn model.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from torch import Tensor

from tollens.syntax import Rule
from tollens.theory.logic.logics import Logic

Domains = str | Sequence[str]


@dataclass(frozen=True, eq=False)
class Domain:
    """A set of elements that variables range over.

    Args:
        name: What rules call it after `in`.
        data: The elements. Without them, each call supplies a batch: `theory.penalty(Images=batch)`.
        within: Makes this a subdomain: the predicates of the domain named here apply to it.
        rows: With `within`, in place of `data`: the parent's row numbers, a mask, or element names.
    """

    name: str
    data: Any = None
    _: KW_ONLY
    within: str | None = None
    rows: Any = None


@dataclass(frozen=True, eq=False)
class Rows:
    """Aligned tuples, one `data` column for each of `domains`: `forall (x, y, s) in Sums`."""

    name: str
    domains: Domains
    data: Sequence[Any]


@dataclass(frozen=True, eq=False)
class Individual:
    """A named constant: a `value` like one element of the domain, or the domain's element at `row`.

    The value is trained if `learn` is true or it is an `nn.Parameter`.
    """

    name: str
    domain: str
    value: Any = None
    _: KW_ONLY
    learn: bool = False
    row: int | None = None


@dataclass(frozen=True, eq=False)
class Function:
    """Maps elements of `domains` to elements of `returns`, by default the first of `domains`."""

    name: str
    domains: Domains
    function: Any
    returns: str | None = None


@dataclass(frozen=True, eq=False)
class Slice:
    """As a predicate's function: one column of a network that returns independent probabilities."""

    function: Any
    column: int


@dataclass(frozen=True, eq=False)
class Predicate:
    """A truth value in [0, 1] for each tuple of elements.

    Args:
        name: What rules call it.
        domains: The domain of each argument.
        function: Takes one batch for each domain, all of one length, and returns a truth value for each
            row. It may also be a `Slice`, or an array of given truth values with one axis for each domain.
        fixed: The function never changes, so its values on unchanged data are computed once.
        known: Truth values, NaN or -1 where unknown, that stand in for the function's inside rules.
        shares: The expected share of elements that satisfy it, which `train` holds predictions to.
    """

    name: str
    domains: Domains
    function: Any
    _: KW_ONLY
    fixed: bool = False
    known: Any = None
    shares: float | None = None


@dataclass(frozen=True, eq=False)
class Labels:
    """One predicate for each of a network's logits, through independent sigmoids.

    Args:
        names: The predicates, in the order of the logits. With `index`, the one predicate's name.
        domain: The domain of the argument, or of each argument.
        function: Returns logits of shape `(batch, labels)`.
        index: A domain with one element for each logit. The predicate takes it as its last argument.
        fixed: The function never changes, so its values on unchanged data are computed once.
        known: Labels, NaN or -1 where unknown, that stand in for the network's outputs inside rules.
        shares: The expected share of each label, which `train` holds predictions to.
    """

    names: str | Sequence[str]
    domain: Domains
    function: Any
    _: KW_ONLY
    index: str | None = None
    fixed: bool = False
    known: Any = None
    shares: Sequence[float] | Mapping[str, float] | None = None


@dataclass(frozen=True, eq=False)
class Classes:
    """One predicate for each of a network's logits, through a softmax. The fields are those of `Labels`."""

    names: str | Sequence[str]
    domain: Domains
    function: Any
    _: KW_ONLY
    index: str | None = None
    fixed: bool = False
    known: Any = None
    shares: Sequence[float] | Mapping[str, float] | None = None


@dataclass(frozen=True, eq=False)
class Relation:
    """A known sparse relation: true for the listed tuples and false for all others.

    `tuples` has shape `(rows, arity)` and holds row numbers, or the names of elements. A tuple that is
    listed twice counts once.
    """

    name: str
    domains: Domains
    tuples: Any


@dataclass(frozen=True, eq=False)
class TruthTable:
    """A predicate with one learnable truth value for each tuple of elements.

    The `true` and `false` facts, written as a `Relation`'s tuples, are clamped. The others start at
    `initial` and are learned in an open world, and are false in a closed one.
    """

    name: str
    domains: Domains
    _: KW_ONLY
    true: Any = ()
    false: Any = ()
    world: Literal["open", "closed"] = "open"
    initial: float = 0.5


@dataclass(frozen=True, eq=False)
class PointwiseConstraint:
    """Supervision: `function(X)` should give `y`. A label of -1 or NaN is unlabelled.

    Args:
        function: The network, or a `Slice` of it.
        y: Class numbers or one row of probabilities for `Classes`; otherwise one target for each output.
        X: The inputs, or the name of a domain. For several arguments, a tuple of these.
        loss: `loss(outputs, targets)`, on the labelled rows. Predicates default to their cross-entropy.
            For real-valued targets only NaN is unlabelled.
        weight: Multiplies the loss.
        name: Lets a call choose its rows (`rows={name: indices}`) or replace its labels (`name=y`).
    """

    function: Any
    y: Any
    X: Any
    _: KW_ONLY
    loss: Callable[[Tensor, Tensor], Tensor] | None = None
    weight: float = 1.0
    name: str | None = None


@dataclass(frozen=True, eq=False)
class Constraint:
    """One rule. `name`, `weight` and `logic` override the options in its brackets."""

    text: str
    _: KW_ONLY
    name: str | None = None
    weight: float | None = None
    logic: str | Logic | None = None


@dataclass(frozen=True, eq=False)
class Constraints:
    """Many rules: a text with one a line, the `Path` of such a file, or a list of rules."""

    rules: str | os.PathLike[str] | Sequence[str | Rule]


Declaration = (
    Domain
    | Rows
    | Individual
    | Function
    | Predicate
    | Labels
    | Classes
    | Relation
    | TruthTable
    | PointwiseConstraint
    | Constraint
    | Constraints
)


def as_names(names: str | Sequence[str]) -> tuple[str, ...]:
    """One name or several, as a tuple."""
    return (names,) if isinstance(names, str) else tuple(names)
