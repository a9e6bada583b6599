"""Validation, and the end of a stage on convergence."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import torch

from tollens.core.errors import InputError
from tollens.theory.engine import Goal
from tollens.theory.theory import Theory
from tollens.theory.training.stages import PATIENCE, Stage

Validation = tuple | Mapping[str, tuple] | Callable[[], Any] | None


def scorer(theory: Theory, validation: Validation) -> Callable[[], float] | None:
    """The validation loss, computed in evaluation mode."""
    if validation is None:
        return None
    engine, data = theory.engine, validation
    if not (isinstance(validation, tuple | list | Mapping) or callable(validation)):
        raise InputError("validation= takes (X, y), {name: (X, y)}, or a function that returns a loss")
    if isinstance(validation, tuple | list):
        if len(engine.supervision) != 1:
            raise InputError("validation=(X, y) needs one PointwiseConstraint; otherwise pass {name: (X, y)}")
        data = {engine.supervision[0].name: tuple(validation)}
    if isinstance(data, Mapping):
        if not all(name in engine.arguments.supervision for name in data):
            raise InputError(f"validation= names PointwiseConstraints: {list(engine.arguments.supervision)}")
        request, given = engine.arguments.read(None, data)
        goal = Goal(None, tuple(data))

    def score() -> float:
        with theory.evaluating():
            return float(data() if callable(data) else engine.objective(goal, request).run(given)[0][0])

    return score


class Watch:
    """Follows one stage's loss. With validation, it also keeps the best state, the starting one included."""

    def __init__(self, theory: Theory, stage: Stage, score: Callable[[], float] | None) -> None:
        self._theory, self._stage, self._validated = theory, stage, score is not None
        automatic = self._validated or stage.epochs is None
        self._patience = PATIENCE if stage.patience is None and automatic else stage.patience
        self._best = self._mark = math.inf
        self._state: dict[str, Any] | None = None
        self._stalled = self._epochs = 0
        self._scale = 0.0
        if score is not None:
            self._keep(score())

    def converged(self, loss: float) -> bool:
        """Take in an epoch's loss."""
        self._epochs += 1
        if self._validated:
            self._keep(loss)
        if self._epochs <= self._stage.ramp_epochs or loss < self._mark:
            self._scale = self._scale or abs(loss)
            self._mark, self._stalled = loss - self._stage.tolerance * self._scale, 0
        else:
            self._stalled += 1
        return self._patience is not None and self._stalled >= max(self._patience, 1)

    def restore(self) -> None:
        if self._state is not None:
            self._theory.load_state_dict(self._state)

    def _keep(self, loss: float) -> None:
        if loss <= self._best:
            state = self._theory.state_dict()
            self._best = loss
            self._state = {key: v.clone() if isinstance(v, torch.Tensor) else v for key, v in state.items()}
