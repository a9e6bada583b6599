"""What `sample` returns."""

from dataclasses import dataclass, field
from os import PathLike
from typing import BinaryIO, Literal, final

from tollens.boolean.cnf import Cnf, Rows
from tollens.core.files import StrPath, atomic_path

Guarantee = Literal["exact", "almost-uniform", "none"]

_MEANINGS = {
    "exact": "exactly uniform",
    "almost-uniform": "almost uniform, by UniGen's guarantee",
    "none": "NO GUARANTEE of uniformity",
}


@final
@dataclass(frozen=True, eq=False, repr=False)
class Samples:
    """Models of a formula, in random order.

    Attributes:
        rows: a Boolean array with a row for each model and a column for each variable.
        sampler: the route that drew them: list, compile, reject, unigen or heuristic.
        guarantee: `exact` (uniform, or in proportion to the weights), `almost-uniform` or `none`.
        models: the formula's exact number of models, if the route found it out.
    """

    rows: Rows
    sampler: str
    guarantee: Guarantee
    models: int | None
    formula: Cnf = field(repr=False)

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each column."""
        return self.formula.names

    def to_csv(self, target: StrPath | BinaryIO) -> None:
        """Write a header of names and rows of 0 and 1, to a binary file or atomically to a path."""
        from tollens.boolean.output import write_rows

        if not isinstance(target, str | PathLike):
            write_rows(target, self.names, self.rows)
            return
        with atomic_path(target) as scratch, scratch.open("wb") as file:
            write_rows(file, self.names, self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __str__(self) -> str:
        meaning = "in exact proportion to the weights" if self.formula.weights else _MEANINGS[self.guarantee]
        whole = " (every model)" if self.models == len({row.tobytes() for row in self.rows}) else ""
        return f"{len(self):,} row{'s' * (len(self) != 1)}{whole} by the {self.sampler} route: {meaning}"

    def __repr__(self) -> str:
        return f"<Samples: {self}>"
