"""Protocols: how a dataset is split, what is trained on it, and which rows of results come out."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, final

import numpy as np

from tollens.boolean import Cnf
from tollens.core.errors import InputError
from tollens.learners.clauses import candidate_clauses
from tollens.studies.datasets import Dataset, Sampling
from tollens.studies.estimators import fresh
from tollens.studies.results import Row, Status, Unscored
from tollens.studies.scoring import FLIPS, Split, Trial, scores
from tollens.studies.seeds import derive

PAC_CONFIDENCE = 0.95


@dataclass(frozen=True, eq=False)
class Case:
    """One formula's dataset, as every learner sees it. A saved dataset has no formula."""

    dataset: Dataset
    formula: Cnf | None
    sampling: Sampling
    seed: int
    failed_folds: list[int] = field(default_factory=list)  # the neuron search's notes, the latest last

    def stratified_order(self, *purpose: str | int) -> list[np.ndarray]:
        """The places of the positives and of the negatives, each in random order, less the near misses."""
        labels = self.dataset.labels
        order = np.random.default_rng(derive(self.seed, *purpose)).permutation(len(labels))
        order = order[self.dataset.anchors[order] == order]
        return [order[labels[order]], order[~labels[order]]]

    def split(self, train: np.ndarray, test: np.ndarray, *purpose: str | int, flips: int = FLIPS) -> Split:
        return Split(
            self.dataset, self.formula, np.sort(train), np.sort(test), derive(self.seed, *purpose), flips
        )

    def folds(self, count: int) -> list[Split]:
        """Stratified folds: the positives and then the negatives are dealt out like cards."""
        deck = np.concatenate(self.stratified_order("folds"))
        hand = np.empty(len(self.dataset.labels), int)
        hand[deck] = np.arange(len(deck)) % count
        held_out = (hand[self.dataset.anchors] == fold for fold in range(count))
        return [
            self.split(np.flatnonzero(~held), np.flatnonzero(held), "fold", fold, flips=FLIPS // count)
            for fold, held in enumerate(held_out)
        ]

    def hold_out(self, share: float, repeat: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """The training rows and the test rows. Each has at least one of every class that is split."""
        classes = self.stratified_order("hold-out", repeat)
        parts = [rows[: min(max(round(share * len(rows)), 1), len(rows) - 1)] for rows in classes]
        held = np.isin(self.dataset.anchors, np.concatenate(parts))
        return np.flatnonzero(~held), np.flatnonzero(held)


class Protocol(ABC):
    """A way to score a learner on a formula."""

    @property
    def least(self) -> int:
        """How many models, and how many non-models, it needs."""
        return 2

    def check(self, name: str, estimator: Any) -> None:  # noqa: B027
        """Raise an `InputError` if it cannot use this learner."""

    @abstractmethod
    def rows(self, estimator: Any, case: Case) -> Iterator[Row]:
        """The rows of results for one learner on one formula."""


def _fit_each(estimator: Any, splits: Sequence[Split]) -> Iterator[Trial]:
    return (split.fit(fresh(estimator, split.seed)) for split in splits)


def _require_folds(folds: int) -> None:
    if not (isinstance(folds, int) and folds >= 2):
        raise InputError(f"cross-validation needs 2 folds or more, not {folds!r}")


def _require_share(share: float) -> None:
    if not 0 < share < 1:
        raise InputError(f"the share of rows to hold out lies between 0 and 1, not {share}")


def _require_sizes(sizes: Sequence[int], least: int, what: str) -> tuple[int, ...]:
    if not len(sizes) or not all(isinstance(size, int | np.integer) and size >= least for size in sizes):
        raise InputError(f"{what} are whole numbers from {least}, not {sizes!r}")
    return tuple(sorted(set(map(int, sizes))))


@final
@dataclass
class KFold(Protocol):
    """Stratified cross-validation, the paper's protocol, in this many `folds`."""

    folds: int = 5

    def __post_init__(self) -> None:
        _require_folds(self.folds)

    def __str__(self) -> str:
        return f"stratified {self.folds}-fold cross-validation"

    @property
    def least(self) -> int:
        return self.folds

    def rows(self, estimator: Any, case: Case) -> Iterator[Row]:
        yield scores(_fit_each(estimator, case.folds(self.folds)))


@final
@dataclass
class HoldOut(Protocol):
    """One stratified split, with the share `test` of the rows held out."""

    test: float = 0.25

    def __post_init__(self) -> None:
        _require_share(self.test)

    def __str__(self) -> str:
        return f"a stratified split with {100 * self.test:g}% of the rows held out"

    def rows(self, estimator: Any, case: Case) -> Iterator[Row]:
        train, test = case.hold_out(self.test)
        yield scores(_fit_each(estimator, [case.split(train, test, "hold-out")]))


@final
@dataclass
class NeuronSearch(Protocol):
    """The first of `widths` at which one hidden layer makes no error in any of the `folds`.

    A width is dropped at its first imperfect fold, so a formula that no width learns has no accuracy.
    Folds that failed lately are tried first; each has its own seed, so their order changes no result.
    """

    widths: Sequence[int] = (1, 2, 4, 8, 16, 32, 64, 128, 256)
    folds: int = 5

    def __post_init__(self) -> None:
        _require_folds(self.folds)
        self.widths = _require_sizes(self.widths, 1, "widths")

    def __str__(self) -> str:
        widths = ", ".join(map(str, self.widths))
        return f"the fewest neurons ({widths}) that score 100% in {KFold(self.folds)}"

    @property
    def least(self) -> int:
        return self.folds

    def check(self, name: str, estimator: Any) -> None:
        if not hasattr(estimator, "hidden_layer_sizes"):
            raise InputError(f"the neuron search needs learners with hidden layers, and {name!r} has none")

    def rows(self, estimator: Any, case: Case) -> Iterator[Row]:
        splits, network = case.folds(self.folds), fresh(estimator)
        for width in self.widths:
            network.hidden_layer_sizes = (width,)
            if trials := self._perfect_trials(network, splits, case.failed_folds):
                yield scores(trials) | {"neurons": width}
                return
        yield {"perfect": 0}

    def _perfect_trials(self, estimator: Any, splits: list[Split], failed: list[int]) -> list[Trial] | None:
        order = list(dict.fromkeys([*reversed(failed), *range(self.folds)]))
        trials = []
        for fold, trial in zip(order, _fit_each(estimator, [splits[fold] for fold in order]), strict=True):
            if trial.errors:
                failed.append(fold)
                return None
            trials.append(trial)
        return trials


@final
@dataclass
class LearningCurve(Protocol):
    """Scores against the number of training rows: a result for each of the `sizes` and `repeats`.

    Each repeat holds out the share `test` of the dataset, and trains on growing stratified parts of the rest.
    With `iid`, it draws training rows and 1,000 test rows independently from one distribution, half models
    and half non-models, as the PAC model assumes. A row can then be drawn for both.
    """

    sizes: Sequence[int] = (10, 20, 50, 100, 200, 400, 750)
    repeats: int = 5
    iid: bool = False
    test: float = 0.25

    def __post_init__(self) -> None:
        _require_share(self.test)
        self.sizes = _require_sizes(self.sizes, 2, "training sizes")
        if self.repeats < 1:
            raise InputError(f"a learning curve needs 1 repeat or more, not {self.repeats}")

    def __str__(self) -> str:
        source = "independent draws in place of the dataset" if self.iid else str(HoldOut(self.test))
        return f"learning curves, repeated {self.repeats} times on {source}"

    @property
    def least(self) -> int:
        return 1 if self.iid else 2

    def rows(self, estimator: Any, case: Case) -> Iterator[Row]:
        for repeat in range(self.repeats):
            drawn, pool, test = (self._drawn if self.iid else self._held_out)(case, repeat)
            for size in self.sizes:
                place = {"train_size": size, "repeat": repeat + 1}
                if size > len(pool):
                    yield place | Unscored(Status.TOO_FEW_ROWS, f"only {len(pool)} rows can train").columns
                    continue
                split = drawn.split(pool[:size], test, "curve", repeat)
                bound = pac_accuracy(case.formula, size) if self.iid and case.formula is not None else None
                yield place | scores(_fit_each(estimator, [split])) | {"pac_accuracy": bound}

    def _held_out(self, case: Case, repeat: int) -> tuple[Case, np.ndarray, np.ndarray]:
        """The classes are merged evenly, so that every start of the pool is stratified."""
        train, test = case.hold_out(self.test, repeat)
        train = np.random.default_rng(derive(case.seed, "pool", repeat)).permutation(train)
        classes = [train[case.dataset.labels[train] == label] for label in (True, False)]
        progress = np.concatenate([np.arange(len(rows)) / len(rows) for rows in classes])
        return case, np.concatenate(classes)[np.argsort(progress, kind="stable")], test

    def _drawn(self, case: Case, repeat: int) -> tuple[Case, np.ndarray, np.ndarray]:
        if case.formula is None:
            raise Unscored(Status.TOO_FEW_ROWS, "independent draws need the formula, not a saved dataset")
        test, pool = np.split(np.arange(1000 + self.sizes[-1]), [1000])
        draws = case.sampling.draws(case.formula, len(test) + len(pool), derive(case.seed, "draws", repeat))
        return Case(draws, case.formula, case.sampling, case.seed), pool, test


def pac_accuracy(formula: Cnf, size: int) -> float | None:
    """The accuracy that any consistent learner of k-CNF reaches with probability `PAC_CONFIDENCE`.

    k is the longest clause. There are at most 2^C hypotheses for C candidate clauses, so `size` draws give
    an error of at most (C ln 2 + ln(1 / δ)) / size.
    """
    if formula.auxiliaries:
        return None
    longest = int(np.diff(formula.starts).max(initial=1))
    bits = min(candidate_clauses(formula.variables, longest), 2 * size)
    return max(0.0, 1 - (bits * math.log(2) - math.log(1 - PAC_CONFIDENCE)) / size)
