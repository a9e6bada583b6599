"""`train`: the loop over stages, epochs and steps."""

import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from tollens.core.errors import InputError
from tollens.core.progress import progress as progress_bar
from tollens.theory.elements import is_amount
from tollens.theory.engine import Goal
from tollens.theory.logic.logics import as_logic
from tollens.theory.theory import Theory
from tollens.theory.training.batches import Batch, Feeds, Loaded, Sampled
from tollens.theory.training.history import Epoch, History
from tollens.theory.training.parameters import frozen, untrained
from tollens.theory.training.shares import anchored_bands
from tollens.theory.training.stages import MAX_EPOCHS, Adaptive, Stage
from tollens.theory.training.watch import Validation, Watch, scorer
from tollens.theory.vocabulary import module_of

LEARNING_RATE = 3e-3

Optimiser = Callable[..., torch.optim.Optimizer]


def train(
    theory: Theory,
    stages: Stage | Sequence[Stage] | None = None,
    *,
    batch_size: int | None = None,
    seed: int = 0,
    learning_rate: float = LEARNING_RATE,
    optimiser: Optimiser | None = None,
    validation: Validation = None,
    loader: Iterable[Any] | None = None,
    feeds: Feeds = None,
    progress: bool = True,
) -> History:
    """Train a theory's parameters, and leave it in evaluation mode.

    Args:
        stages: By default, the data alone until convergence, and then with the rules until convergence.
        batch_size: The most rows a step takes from each domain, relation and set of labels; by default all.
        seed: Fixes the batches and the dropout. Torch's global generator is left as it was.
        learning_rate: For the stages that give none.
        optimiser: Called as `optimiser(parameters, lr=...)` at the start of each stage; by default Adam.
        validation: `(X, y)` for the one `PointwiseConstraint`, `{name: (X, y)}` for named ones, or a
            function that returns a loss. Each stage then stops early, and ends at its best state.
        loader: Yields the batches, in place of `batch_size`: a `DataLoader`, say.
        feeds: The domain, `Rows` or `PointwiseConstraint` that each part of a batch replaces, or a function
            from a batch to the keywords of `theory(...)`. A loader of such dicts needs none.
        progress: Whether to show a progress bar on a terminal.
    """
    engine = theory.engine
    stages = _default_stages(theory) if stages is None else [stages] if isinstance(stages, Stage) else stages
    if not (isinstance(stages, Sequence) and stages and all(isinstance(stage, Stage) for stage in stages)):
        raise InputError("train needs a theory with constraints, and a list of Stage(...)")
    if not (is_amount(learning_rate) and is_amount(seed, whole=True)):
        raise InputError("train: learning_rate is a number from 0, and seed a whole number from 0")
    if not (optimiser is None or callable(optimiser)):
        raise InputError(
            "train: optimiser= makes an optimiser for each stage; pass a class, such as optim.SGD"
        )
    if loader is not None and batch_size is not None:
        raise InputError("give a loader or a batch_size, not both")
    device = engine.store.like.device
    goals = [_goal(theory, stage) for stage in stages]
    # The epochs of every stage are of one length, whether or not it computes the rules.
    every = [*goals, Goal(theory.logic)]
    batches = Sampled(engine, every, batch_size, seed) if loader is None else Loaded(loader, feeds, device)
    history, score, bands = History(), scorer(theory, validation), None
    devices = [] if device.type == "cpu" else [device]
    try:
        with torch.random.fork_rng(devices, device_type=device.type), torch.enable_grad():
            _seed(device, int(seed))
            for number, (stage, goal) in enumerate(zip(stages, goals, strict=True), start=1):
                if goal.balance and bands is None:
                    bands = anchored_bands(theory, batches)
                rate = learning_rate if stage.learning_rate is None else stage.learning_rate
                run = _Run(theory, stage, goal, bands, partial(optimiser or _adam, lr=rate))
                run.through(number, batches, score, history, show=progress)
    finally:
        theory.eval()
    return history


def _seed(device: torch.device, seed: int) -> None:
    """`torch.manual_seed` would also seed every other device, whose state is not put back."""
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        torch.get_device_module(device).set_rng_state(
            torch.Generator(device).manual_seed(seed).get_state(), device
        )


def _goal(theory: Theory, stage: Stage) -> Goal:
    if stage.constraints == 0 or not theory.engine.rules:
        return Goal(None)
    guarded = bool(stage.balance and theory.engine.watched)
    return Goal(
        as_logic(stage.logic or theory.logic), None, isinstance(stage.constraints, Adaptive), guarded, guarded
    )


def _default_stages(theory: Theory) -> list[Stage]:
    """The data first, unless every supervised network is frozen; and then the rules."""
    modules = [module_of(supervised.callee.function) for supervised in theory.engine.supervision]
    learns = any(module is None or any(p.requires_grad for p in module.parameters()) for module in modules)
    return [Stage(constraints=0)] * learns + [Stage()] * bool(theory.engine.rules)


def _adam(parameters: list[Tensor], lr: float) -> torch.optim.Optimizer:
    fused = all(
        p.device.type in ("cpu", "cuda") and p.is_floating_point() and p.is_contiguous() for p in parameters
    )
    return torch.optim.Adam(parameters, lr=lr, fused=fused)


class _Run:
    """One stage."""

    def __init__(
        self, theory: Theory, stage: Stage, goal: Goal, bands: dict | None, optimiser: Optimiser
    ) -> None:
        self.theory, self.stage, self.goal, self.bands = theory, stage, goal, bands
        self.make_optimiser = optimiser
        self.multipliers: Tensor | None = None
        if isinstance(stage.constraints, Adaptive) and goal.each:
            self.multipliers = torch.full_like(theory.weights(), stage.constraints.start)

    def through(
        self,
        number: int,
        batches: Sampled | Loaded,
        score: Callable[[], float] | None,
        history: History,
        *,
        show: bool,
    ) -> None:
        stage = self.stage
        epochs = MAX_EPOCHS if stage.epochs is None else stage.epochs
        total = None if stage.epochs is None else epochs * batches.steps
        with (
            frozen(self.theory, stage.freeze) as trained,
            progress_bar(f"Stage {number}", total, show=show) as advance,
        ):
            if not trained:
                raise InputError(
                    f"stage {number} has no parameter to train; is one hidden from Theory(modules=)?"
                )
            optimiser, watch, note = self.make_optimiser(trained), Watch(self.theory, stage, score), ""
            for epoch in range(epochs):
                records: list[list[float]] = []
                for step, batch in enumerate(batches):
                    done = epoch + min(1, (step + 1) / batches.steps)
                    unchecked = trained if epoch == step == 0 else None
                    records.append(self._step(optimiser, batch, done, number, unchecked))
                    advance(note=note)
                if not records:
                    raise InputError("the loader yielded no batch")
                means = [math.fsum(column) / len(records) for column in zip(*records, strict=True)]
                validation = math.nan if score is None else score()
                history.epochs.append(Epoch(len(history) + 1, number, *means, validation))  # type: ignore[call-arg]
                note = f"objective {means[0]:.4g}" + (
                    "" if score is None else f", validation {validation:.4g}"
                )
                if watch.converged(means[0] if score is None else validation):
                    break
            watch.restore()
            optimiser.zero_grad()
        if self.multipliers is not None:
            labels = [rule.label for rule in self.theory.rules]
            history.multipliers = dict(zip(labels, self.multipliers.tolist(), strict=True))

    def _step(
        self, optimiser: torch.optim.Optimizer, batch: Batch, done: float, number: int, trained: list | None
    ) -> list[float]:
        """Take one step. If given the `trained` parameters, warn of others that get gradients."""
        records = []

        def evaluate() -> Any:
            objective, record = self._objective(batch, done, number)
            records.append(record)
            optimiser.zero_grad()
            if trained is not None:
                hidden.update(untrained(objective, trained))
            objective.backward()
            return objective.detach()

        hidden: set[Tensor] = set()
        optimiser.step(evaluate)  # L-BFGS evaluates several times
        if hidden:
            warnings.warn(
                f"{len(hidden)} tensors get gradients and are not trained. "
                "Hand their modules to Theory(modules=[...]), or freeze them.",
                stacklevel=4,
            )
        return records[0]

    def _objective(self, batch: Batch, epochs_done: float, number: int) -> tuple[Tensor, list[float]]:
        """One step's objective, and the fields of an `Epoch` from `objective` to `weight`."""
        theory, stage = self.theory, self.stage
        terms = theory.engine.terms(self.goal, batch.rows, batch.data, self.bands)
        supervised, cost, imbalance = terms
        weights: Tensor | float
        if self.multipliers is None:
            weights = weight = stage.weight(epochs_done) if cost is not None else 0.0
        else:
            assert cost is not None and isinstance(stage.constraints, Adaptive)
            weights, weight = self.multipliers, float(self.multipliers.mean())
            change = stage.constraints.rate * (cost.detach() - stage.constraints.tolerance)
            self.multipliers = (weights + change).clamp(0, stage.constraints.limit).to(weights.dtype)
            cost = (cost.detach() * theory.weights()).sum()
        objective = theory.combine(terms, weights, stage.regularisation, stage.balance * weight)
        record = [
            math.nan if term is None else term.item() for term in (objective, supervised, cost, imbalance)
        ]
        if not objective.requires_grad:
            cause = (
                "it has no PointwiseConstraint and no rules"
                if supervised is cost is None
                else "all it uses is fixed"
            )
            raise InputError(f"stage {number} has nothing to learn from: {cause}")
        if not math.isfinite(record[0]):
            raise InputError(
                f"stage {number}: the objective is {record[0]}; check the data, or lower learning_rate"
            )
        return objective, [*record, weight]
