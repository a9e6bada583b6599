"""Training one network, with early stopping, and choosing among networks on held-out rows."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import final

import numpy as np

from tollens.tables.model import Network, mean_logits
from tollens.tables.network import BARE, DEEP, HEAVY, LIGHT, WIDE, Learner, Shape, initial_weights, seeded
from tollens.tables.objective import Objective

_MAX_EPOCHS, _LEAST_BUDGET, _MAX_STEPS = 100, 1_500, 20_000
_FIRST_CHECK = 32  # a few held-out rows often favour a network that has learned nothing yet
_BLIND_STEPS = 200  # with too few rows to hold any out


@final
@dataclass(frozen=True)
class Run:
    """A trained network. The first `steps` saw labelled rows; `later_steps` saw unlabelled ones as well.

    `error` is the Brier score on the held-out rows, and `curve` holds it against the step.
    """

    shape: Shape
    weights: Network = field(repr=False)
    steps: int = 0
    later_steps: int = 0
    error: float = math.inf
    curve: tuple[tuple[int, float], ...] = ()


@final
class Trainer:
    """Trains on some labelled `rows`, and stops by the `held_out` ones."""

    def __init__(
        self,
        objective: Objective,
        rows: np.ndarray,
        held_out: np.ndarray,
        seed: int,
        tick: Callable[..., None],
    ) -> None:
        self._objective, self._rows, self._held_out, self._tick = objective, rows, held_out, tick
        self._rng, self._generator = np.random.default_rng(seed), seeded(seed)
        self._biases = objective.biases(rows)
        self._batches = math.ceil(len(rows) / (128 if len(rows) < 50_000 else 512))
        self._budget = min(max(_LEAST_BUDGET, _MAX_EPOCHS * self._batches), _MAX_STEPS)

    def choose(self) -> tuple[list[Run], list[Run]]:
        """Every network tried, and those whose mean does best, the best one first."""
        if not len(self._held_out):
            later = _BLIND_STEPS // 4 if len(self._objective.unlabelled) else 0
            run = self.repeat(Run(LIGHT, [], _BLIND_STEPS, later), 1.0)
            return [run], [run]
        runs = [self.first_stage(shape) for shape in (WIDE, DEEP, LIGHT)]
        wants_less = min(runs, key=lambda run: run.error).shape == LIGHT
        runs.append(self.first_stage(BARE if wants_less else HEAVY))
        runs.sort(key=lambda run: run.error)
        teams = [[runs[0], *others] for size in range(3) for others in combinations(runs[1:], size)]
        team = min(teams, key=lambda team: self.error([run.weights for run in team]))
        taught = {run.shape: self.second_stage(run) for run in team}
        return [taught.get(run.shape, run) for run in runs], list(taught.values())

    def error(self, networks: Sequence[Network]) -> float:
        """An ensemble's Brier score on the held-out rows."""
        return self._objective.brier(mean_logits(networks, self._objective.x[self._held_out]), self._held_out)

    def first_stage(self, shape: Shape) -> Run:
        """A new network, trained on the labelled rows until it stops improving."""
        weights, steps, error, curve = self._until_best(self._fresh(shape), shape, later=False)
        return Run(shape, weights, steps, 0, error, curve)

    def second_stage(self, run: Run) -> Run:
        """The run, continued with the unlabelled rows for as long as that helps."""
        if not len(self._objective.unlabelled):
            return run
        weights, steps, error, curve = self._until_best(run.weights, run.shape, later=True)
        both = tuple(point for point in run.curve if point[0] < run.steps)
        both += tuple((run.steps + step, value) for step, value in curve)
        return replace(run, weights=weights, later_steps=steps, error=error, curve=both)

    def repeat(self, run: Run, stretch: float) -> Run:
        """A new network like the run's, trained `stretch` times as long with no stopping."""
        weights = self._fresh(run.shape)
        for steps, later in ((run.steps, False), (run.later_steps, True)):
            descent = self._descend(weights, run.shape, later)
            for _ in range(round(steps * stretch)):
                weights = next(descent)
        return replace(run, weights=weights)

    @property
    def batches(self) -> int:
        """The steps in an epoch."""
        return self._batches

    def _fresh(self, shape: Shape) -> Network:
        return initial_weights(shape, self._objective.x.shape[1], self._biases, self._generator)

    def _until_best(
        self, weights: Network, shape: Shape, *, later: bool
    ) -> tuple[Network, int, float, tuple[tuple[int, float], ...]]:
        """Checks get rarer and patience grows with the step, so the same rule suits a table of any size."""
        curve, due = [(0, self.error([weights]))], _FIRST_CHECK
        best = weights, 0, curve[0][1] if later else math.inf
        for step, average in enumerate(self._descend(weights, shape, later), 1):
            if step < due:
                continue
            curve.append((step, error := self.error([average])))
            if error < best[2] * 0.9995 - 1e-6:
                best = [weight.copy() for weight in average], step, error
            if step >= min(self._budget, 1.4 * best[1] + max(100, min(8 * self._batches, 1000))):
                break
            due = min(step + max(8, step // 10), self._budget)
        return *best, tuple(curve)

    def _descend(self, start: Network, shape: Shape, later: bool) -> Iterator[Network]:
        """After each step, the running average of about the last tenth of the weights."""
        objective, learner = self._objective, Learner(start, shape, self._generator)
        for rows in self._minibatches():
            layers = learner.forward(objective.x[rows])
            slopes = objective.supervised(layers[-1], rows)
            if later:
                rows = self._rng.choice(objective.unlabelled, max(len(rows), 64))
                more = learner.forward(objective.x[rows])
                teacher = mean_logits([learner.average], objective.x[rows])
                layers = [np.concatenate(pair) for pair in zip(layers, more, strict=True)]
                slopes = np.concatenate((slopes, objective.self_taught(more[-1], teacher, rows)))
            learner.step(layers, slopes)
            self._tick(note=shape.name)
            yield learner.average

    def _minibatches(self) -> Iterator[np.ndarray]:
        while True:
            yield from np.array_split(self._rng.permutation(self._rows), self._batches)
