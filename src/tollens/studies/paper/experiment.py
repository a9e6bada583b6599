"""What the paper's experiments share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

from tollens.boolean import Cnf
from tollens.core.errors import InputError
from tollens.report import Block
from tollens.studies.datasets import Sampling
from tollens.studies.store import Store
from tollens.studies.subjects import Generated, Subject, Subjects
from tollens.studies.work import Design


@dataclass(frozen=True)
class Request:
    """How much of an experiment the user wants."""

    data: Path | None
    full: bool
    formulas: int | None
    seed: int
    timeout: float | None

    def __post_init__(self) -> None:
        if self.formulas is not None and self.full:
            raise InputError("ask for the full experiment or for a number of formulas, not both")
        if self.formulas is not None and self.formulas < 1:
            raise InputError(f"an experiment needs at least one formula, not {self.formulas}")

    def size(self, quick: int, full: int) -> int:
        return self.formulas or (full if self.full else quick)

    def sampling(self, timeout: float = Sampling.timeout, *, heuristic_fallback: bool = False) -> Sampling:
        seconds = float(timeout if self.timeout is None else self.timeout)
        return Sampling(timeout=seconds, heuristic_fallback=heuristic_fallback)

    def find(self, pattern: str) -> Path:
        """The third-party file or folder that matches `pattern`, under `cnf` in the data folder."""
        if self.data is None:
            raise InputError("this experiment needs third-party files: name their folder with --data")
        for root in (self.data / "cnf", self.data):
            if found := sorted(root.glob(pattern)):
                return found[0]
        raise InputError(f"this data folder has no cnf/{pattern}", source=self.data)


@dataclass(frozen=True)
class Plan:
    """A study, and the function that sets its results beside the paper's."""

    label: str
    title: str
    subjects: Subjects
    design: Design
    compare: Callable[[Store], list[Block]]


def generated(family: str, number: int, generator: Callable[..., Cnf], *arguments: Any) -> Subject:
    """The family's formula with this number, which the seed and its name decide."""
    return Subject(f"{family}-{number + 1}", family, Generated(generator, arguments))


def interleaved(families: list[list[Subject]]) -> Subjects:
    """One of each family in turn, so that the time left is estimated well and an unfinished run is even."""

    def make() -> Iterator[Subject]:
        for turn in zip_longest(*families):
            yield from filter(None, turn)

    return Subjects(make, sum(map(len, families)))
