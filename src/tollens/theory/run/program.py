"""A straight line of operations over numbered registers."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Step(NamedTuple):
    """`registers[out] = op(*read(registers))`, after which the `dead` registers are let go."""

    op: Callable[..., Any]
    read: Callable[[list[Any]], Any]
    out: int
    dead: tuple[int, ...]


class Program(NamedTuple):
    """The inputs are the first registers, and `preset` fills the others with constants or blanks."""

    preset: tuple[Any, ...]
    steps: tuple[Step, ...]
    results: Callable[[list[Any]], Any]

    def run(self, *inputs: Any) -> Any:
        registers = [*inputs, *self.preset]
        for op, read, out, dead in self.steps:
            registers[out] = op(*read(registers))
            for register in dead:
                registers[register] = None
        return self.results(registers)
