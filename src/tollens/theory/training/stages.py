"""Stages of training, and the ways to weigh the rules in one."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from tollens.core.errors import InputError
from tollens.theory.elements import is_amount
from tollens.theory.logic.logics import Logic, as_logic

MAX_EPOCHS = 1000
"""Where a stage that runs until convergence stops at the latest."""

PATIENCE = 20


def _check(owner: object, *names: str) -> None:
    for name in names:
        value = getattr(owner, name)
        if not is_amount(value):
            raise InputError(f"{type(owner).__name__}: {name} must be a number from 0, not {value!r}")


@dataclass(frozen=True)
class Ramp:
    """A constraint weight that rises evenly from `start` to `end`, over `epochs` or else the stage."""

    start: float = 0.0
    end: float = 1.0
    epochs: int | None = None

    def __post_init__(self) -> None:
        _check(self, "start", "end")


@dataclass(frozen=True)
class Adaptive:
    """A Lagrange multiplier for each rule, which grows for as long as the rule is broken.

    A multiplier begins at `start`. After each step it changes by `rate * (cost - tolerance)`, within 0 and
    `limit`.
    """

    start: float = 0.0
    rate: float = 0.1
    tolerance: float = 0.01
    limit: float = 100.0

    def __post_init__(self) -> None:
        _check(self, "start", "rate", "tolerance", "limit")


@dataclass(frozen=True)
class Stage:
    """A run of epochs with one objective: `supervised + regularisation * Σw² + constraints * penalty`.

    Args:
        epochs: The most passes over the data. Without it, the stage runs until convergence.
        constraints: The weight of the rules: a number, a `Ramp` or `Adaptive`. At 0 only the data count.
        regularisation: The weight of the sum of squares of the trained parameters.
        balance: The weight of the guard against collapse, relative to `constraints`; 0 turns it off.
        logic: Replaces the theory's logic.
        freeze: Modules or parameters to leave as they are. A frozen module runs in evaluation mode.
        learning_rate: Replaces that of `train`.
        patience: End after this many epochs in which the validation loss, or else the objective, has not
            fallen by `tolerance` times its first value. It is 20 when there is validation or no `epochs`.
    """

    epochs: int | None = None
    _: KW_ONLY
    constraints: float | Ramp | Adaptive = 1.0
    regularisation: float = 0.0
    balance: float = 3.0
    logic: str | Logic | None = None
    freeze: Sequence[Any] = ()
    learning_rate: float | None = None
    patience: int | None = None
    tolerance: float = 1e-3

    def __post_init__(self) -> None:
        _check(self, "regularisation", "balance", "tolerance")
        if not isinstance(self.constraints, Ramp | Adaptive):
            _check(self, "constraints")
        for name in ("epochs", "patience"):
            if not ((count := getattr(self, name)) is None or is_amount(count, whole=True)):
                raise InputError(f"Stage: {name} must be a whole number, not {count!r}")
        if isinstance(self.constraints, Ramp) and self.epochs is None and self.constraints.epochs is None:
            raise InputError("a Ramp needs to know its length: give epochs to it or to its Stage")
        if self.learning_rate is not None:
            _check(self, "learning_rate")
        if self.logic is not None:
            as_logic(self.logic)

    @property
    def ramp_epochs(self) -> int:
        """The epochs before the constraint weight stops rising."""
        return (self.constraints.epochs or self.epochs or 0) if isinstance(self.constraints, Ramp) else 0

    def weight(self, epochs_done: float) -> float:
        """The constraint weight, unless it is `Adaptive`."""
        weight = self.constraints
        assert not isinstance(weight, Adaptive)
        if not isinstance(weight, Ramp):
            return weight
        return weight.start + (weight.end - weight.start) * min(1, epochs_done / (self.ramp_epochs or 1))
