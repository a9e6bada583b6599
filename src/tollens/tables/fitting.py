"""The whole of `fit`: choose networks on held-out rows, compare with no rules, then use every row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import final

import numpy as np

from tollens.core.progress import progress
from tollens.exact.arrays import Rules
from tollens.syntax import Rule, show_rule
from tollens.tables.decoder import Decoder
from tollens.tables.features import encode
from tollens.tables.layers import expects_a_label, layer_of, nonempty_layer, relaxation
from tollens.tables.model import Model
from tollens.tables.objective import Objective
from tollens.tables.preparation import Problem
from tollens.tables.scoring import Scores, score
from tollens.tables.training import Run, Trainer

_HELD_OUT_SHARE, _MOST_HELD_OUT, _FEWEST_TO_SPLIT = 0.2, 5_000, 20


@final
@dataclass(frozen=True)
class Arm:
    """One way to train, with rules or without. `scores` are of the `team`, which never saw held-out rows."""

    model: Model
    tried: list[Run]
    team: list[Run]
    scores: Scores | None


@final
@dataclass(frozen=True)
class Outcome:
    """A fit and its findings. `plain` is the same networks with no rules, if they were trained."""

    problem: Problem
    ruled: Arm
    plain: Arm | None
    labelled: int
    held_out: int
    notes: list[str]


def fit(
    problem: Problem, *, seed: int, compare: bool, ids: Sequence[str] = (), show_progress: bool = False
) -> Outcome:
    """Train with the rules and, to `compare`, without."""
    labelled = np.flatnonzero(~np.isnan(problem.y).all(axis=1))
    rows, held_out = _split(labelled, len(problem.y), seed)
    with progress("Training", None, show=show_progress) as tick:
        study = _Study(problem, rows, held_out, seed, tick)
        ruled = study.arm(problem.rules)
        plain = study.arm([], like=ruled) if compare else None
    ruled = replace(ruled, model=replace(ruled.model, ids=tuple(ids)))
    notes = list(problem.notes)
    if problem.layer.wiring is None:
        notes.append(
            "The rules are too tangled to compile. Training used the fuzzy penalty, and exact probabilities "
            "for a part of the rules; predictions come from MaxSAT and obey all of them."
        )
    if not len(held_out):
        notes.append(
            f"With under {_FEWEST_TO_SPLIT} labelled rows none were held out, so there are no scores."
        )
    return Outcome(problem, ruled, plain, len(labelled), len(held_out), notes)


def _split(labelled: np.ndarray, total: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    if len(labelled) < _FEWEST_TO_SPLIT:
        return (labelled if len(labelled) else np.arange(total)), labelled[:0]
    shuffled = np.random.default_rng(seed).permutation(labelled)
    count = min(round(_HELD_OUT_SHARE * len(labelled)), _MOST_HELD_OUT)
    return shuffled[count:], shuffled[:count]


@final
class _Study:
    """What both arms share."""

    def __init__(
        self, problem: Problem, rows: np.ndarray, held_out: np.ndarray, seed: int, tick: Callable[..., None]
    ) -> None:
        self._problem, self._rows, self._held_out = problem, rows, held_out
        self._seed, self._tick = seed, tick
        self._x = np.ascontiguousarray(encode(problem.features, problem.columns))

    def arm(self, rules: Sequence[Rule], like: Arm | None = None) -> Arm:
        """Train under these rules: the networks that another arm chose, or else the best."""
        problem, hard = self._problem, [rule for rule in rules if not rule.soft]
        layer = problem.layer if rules else layer_of([], problem.targets)
        relaxed, tangled = (None, []) if layer.wiring else relaxation(hard, problem.targets)
        # This logic costs nothing at probabilities that some distribution over valid outputs has.
        fuzzy = [rule for rule in rules if rule.soft]
        fuzzy += [replace(rule, logic=rule.logic or "lukasiewicz") for rule in tangled]
        objective = Objective(self._x, problem.y, problem.columns, problem.targets, relaxed or layer, fuzzy)
        trainer = Trainer(objective, self._rows, self._held_out, self._seed, self._tick)
        if like is None or not len(self._held_out):
            tried, team = trainer.choose()
        else:
            tried = team = [trainer.second_stage(trainer.first_stage(run.shape)) for run in like.team]
        model = self._model(team, rules, layer, relaxed, problem.y[self._rows])
        if not len(self._held_out):
            return Arm(model, tried, team, None)
        scores = score(model, problem, self._held_out)
        if like is None:  # the other arm is only scored
            everything = np.concatenate((self._rows, self._held_out))
            final_trainer = Trainer(objective, everything, everything[:0], self._seed + 1, self._tick)
            last = final_trainer.repeat(team[0], final_trainer.batches / trainer.batches)
            model = self._model([*team, last], rules, layer, relaxed, problem.y)
        return Arm(model, tried, team, scores)

    def _model(
        self, team: list[Run], rules: Sequence[Rule], layer: Rules, relaxed: Rules | None, y: np.ndarray
    ) -> Model:
        """`y` holds the labels that the model may know of."""
        problem, hard = self._problem, [rule for rule in rules if not rule.soft]
        nonempty = nonempty_layer(hard, problem.targets) if expects_a_label(problem.targets, y) else None
        decoder, networks = Decoder(layer, relaxed, nonempty), tuple(run.weights for run in team)
        return Model(problem.features, problem.targets, networks, decoder, "\n".join(map(show_rule, rules)))
