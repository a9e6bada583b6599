"""A formula in conjunctive normal form, held as flat arrays."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from fractions import Fraction
from itertools import chain, pairwise
from operator import index
from typing import Any, final

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tollens.core.errors import InputError
from tollens.core.files import StrPath

MAX_VARIABLES = 10_000_000
MAX_CLAUSES = 100_000_000
MAX_LITERALS = 200_000_000

Rows = NDArray[np.bool_]
Ints = NDArray[Any]
Clauses = Iterable[Iterable[int]] | Ints

# Kernels widen what they load, since Numba joins a signed and an unsigned integer as a float.
int64: Any = np.int64


@final
class Cnf:
    """Clauses over the variables 1 to `variables`; `-3` is "variable 3 is false". Treat it as immutable.

    Rules and XOR lines need `auxiliaries`, numbered after the variables. Each is a function of earlier
    variables, so models correspond one to one, and no count or row shows them.

    Args:
        clauses: lists of literals, without DIMACS' closing 0, or an array with a row for each clause.
        variables: how many there are; by default, the number of names or the largest variable in a clause.
        projection: the variables that counts and samples range over; by default, all.
        weights: the weights of literals. The opposite of a literal with the weight `w` gets `1 - w` unless it
            has its own, or 1 if `w` is not a probability.
        names: a name for each variable, in place of x1, x2 and so on.

    Attributes:
        literals: the literals of all clauses, in one array.
        starts: clause `i` is `literals[starts[i]:starts[i + 1]]`.
        auxiliaries: their number.
        definitions: so many clauses come first and define the auxiliaries in order, each clause starting
            with the auxiliary that it defines.
        origins: for a formula made from rules, the rule behind each clause after the definitions.
        rule_texts: how each of those rules was written, where that is known.
        source: the file that it came from, for messages.
    """

    def __init__(
        self,
        clauses: Clauses = (),
        variables: int | None = None,
        *,
        projection: Iterable[int] | None = None,
        weights: Mapping[int, Fraction | float | str] | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        literals, self.starts = flatten(clauses)
        largest = max(int(literals.max(initial=0)), -int(literals.min(initial=0)))
        if variables is None:
            variables = largest if names is None else len(names)
        check_variables(variables)
        if largest > variables:
            raise InputError(f"a clause names variable {largest} of {variables}")
        if not literals.all():
            raise InputError("0 is not a literal; leave out the 0 that ends a clause in DIMACS")
        if names is not None and len(names) != variables:
            raise InputError(f"there are {len(names)} names for {variables} variables")
        self.literals: Ints = literals.astype(np.int32)
        self.variables = int(variables)
        self.auxiliaries = 0
        self.definitions = 0
        self.origins: Ints | None = None
        self.rule_texts: Sequence[str] = ()
        self.source: str | None = None
        self.projection = None if projection is None else _checked_projection(projection, variables)
        self.weights = _completed_weights(weights or {}, variables)
        self._names = None if names is None else tuple(names)

    @staticmethod
    def read(path: StrPath, *, all_variables: bool = False) -> "Cnf":
        """Read DIMACS (plain, gz, xz or bz2; `-` is standard input), or rule text from a `.rules` file.

        `all_variables` ignores the file's `c ind` and `c p show` lines.
        """
        from tollens.boolean.dimacs import read

        return read(path, all_variables)

    @staticmethod
    def from_rules(rules: Any, names: Sequence[str] | None = None) -> "Cnf":
        """The conjunction of propositional rules: text, a `Path`, or a list of rules as text or trees.

        Variables are numbered as in `names`, or else in order of appearance. `soft` rules are left out.
        """
        from tollens.boolean.rules import from_rules

        return from_rules(rules, names)

    def write(self, path: StrPath, comments: Iterable[str] = ()) -> None:
        """Write DIMACS, atomically, compressed if the name ends in `.gz`, `.xz` or `.bz2`.

        `comments` go at the top. Names are not written, and auxiliaries become variables outside the
        projection, which keeps the count.
        """
        from tollens.boolean.output import dimacs_blocks
        from tollens.boolean.streams import write_blocks

        write_blocks(path, dimacs_blocks(self, [comments] if isinstance(comments, str) else comments))

    @property
    def width(self) -> int:
        """The number of variables, auxiliaries included."""
        return self.variables + self.auxiliaries

    @property
    def shown(self) -> Ints:
        """The variables whose assignments are counted: the projection, or all, auxiliaries included."""
        return np.arange(1, self.width + 1) if self.projection is None else self.projection

    @property
    def used(self) -> Ints:
        """The variables that some clause names."""
        return np.flatnonzero(np.bincount(np.abs(self.literals)))

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each column of a sample."""
        return self._names or tuple(f"x{variable}" for variable in range(1, self.variables + 1))

    @property
    def clauses(self) -> list[list[int]]:
        """The clauses as new lists."""
        return list(self)

    def project(self, variables: Iterable[int] | None) -> "Cnf":
        """The same formula, counted and sampled over these variables, or over all for None."""
        projection = None if variables is None else _checked_projection(variables, self.variables)
        return self.replace(projection=projection)

    def with_clauses(self, clauses: Clauses) -> "Cnf":
        """This formula and more clauses over its variables."""
        more = Cnf(clauses, self.width)
        return self.replace(
            literals=np.concatenate((self.literals, more.literals)),
            starts=np.concatenate((self.starts, more.starts[1:] + len(self.literals))),
            origins=None,
        )

    def select(self, chosen: Rows) -> "Cnf":
        """The clauses marked in `chosen`, with any auxiliaries as ordinary variables."""
        lengths = np.diff(self.starts)
        literals = self.literals[np.repeat(chosen, lengths)]
        return Cnf((), self.width).replace(literals=literals, starts=starts_of(lengths[chosen]))

    def replace(self, **attributes: Any) -> "Cnf":
        """A copy with these attributes set, unchecked."""
        changed = copy(self)
        vars(changed).update(attributes)
        return changed

    def satisfied_by(self, rows: ArrayLike) -> Rows:
        """Which rows of a Boolean array, with a column for each variable, are models."""
        from tollens.boolean.evaluate import satisfies

        return satisfies(self, rows)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __iter__(self) -> Iterator[list[int]]:
        for first in range(0, len(self), 1 << 16):  # in blocks, since lists take ten times the memory
            starts = self.starts[first : first + (1 << 16) + 1]
            literals = self.literals[starts[0] : starts[-1]].tolist()
            yield from [literals[start:end] for start, end in pairwise((starts - starts[0]).tolist())]

    def __repr__(self) -> str:
        projected = "" if self.projection is None else f", projected on {len(self.projection)}"
        return f"<Cnf: {self.variables} variables, {len(self)} clauses{projected}>"


def check_variables(variables: int) -> None:
    """Refuse a number of variables that is no whole number, or is past the limit."""
    if not isinstance(variables, int | np.integer) or not 0 <= variables <= MAX_VARIABLES:
        raise InputError(f"a formula has 0 to {MAX_VARIABLES:,} variables, not {variables!r}")


def check_formula(formula: object) -> None:
    """Refuse what newcomers pass in a formula's place: a path, rule text or a list of clauses."""
    if not isinstance(formula, Cnf):
        raise InputError(
            f"expected a Cnf, not {type(formula).__name__}; see Cnf, Cnf.read and Cnf.from_rules"
        )


def flatten(clauses: Clauses) -> tuple[Ints, Ints]:
    """All literals in one array, and where each clause starts."""
    try:
        if isinstance(clauses, np.ndarray) and clauses.ndim == 2:
            literals, lengths = clauses.ravel(), np.full(len(clauses), clauses.shape[1])
        else:
            lists = [clause if isinstance(clause, list) else list(clause) for clause in clauses]
            literals, lengths = np.array(list(chain.from_iterable(lists))), np.fromiter(map(len, lists), int)
        if literals.ndim != 1 or (literals.size and literals.dtype.kind not in "iu"):
            raise TypeError
    except (TypeError, ValueError):
        raise InputError(
            "clauses are lists of integers, such as [[1, -2], [2, 3]]; "
            "for a file use Cnf.read, and for rule text Cnf.from_rules"
        ) from None
    return literals.astype(np.int64, copy=False), starts_of(lengths)


def starts_of(lengths: Ints) -> Ints:
    """Where each of some consecutive runs starts, and where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def _checked_projection(projection: Iterable[int], variables: int) -> Ints:
    try:
        chosen = sorted(set(map(index, projection)))
    except TypeError:
        raise InputError("a projection lists variables by number, such as [1, 2, 5]") from None
    for variable in chosen[:1] + chosen[-1:]:
        if not 1 <= variable <= variables:
            raise InputError(f"the projection names variable {variable} of {variables}")
    return np.array(chosen, np.int64)


def _completed_weights(weights: Mapping[int, Fraction | float | str], variables: int) -> dict[int, Fraction]:
    """A literal with no weight gets 1 minus its opposite's if that is a probability, and otherwise 1."""
    try:
        given = {index(literal): Fraction(str(weight)) for literal, weight in weights.items()}
    except (TypeError, ValueError, ZeroDivisionError):
        raise InputError("weights are finite numbers, keyed by literal") from None
    for literal in given:
        if not 1 <= abs(literal) <= variables:
            raise InputError(f"a weight names variable {abs(literal)} of {variables}")
    implied = {-literal: 1 - w if 0 <= w <= 1 else Fraction(1) for literal, w in given.items()}
    return implied | given
