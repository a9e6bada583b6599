"""A formula's dataset. The paper's has uniform models and uniform non-models, shuffled."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numba.core import event

from tollens import boolean
from tollens.boolean import Cnf, Samples
from tollens.boolean.limits import DEFAULT_TIMEOUT, Limits
from tollens.core.errors import InputError, LimitError, UnsatisfiableError, suggest
from tollens.learners.examples import first_occurrences, near_misses, row_keys
from tollens.studies.results import Status, Unscored
from tollens.studies.seeds import derive

T = TypeVar("T")

SAMPLERS = ("auto", "list", "compile", "reject", "unigen", "heuristic")
_MOST_FLIPPED_CELLS = 500_000_000
NEGATIVES = ("uniform", "near", "mixed")


@dataclass(frozen=True, eq=False)
class Dataset:
    """Examples of a Boolean function, with what is known of where the models came from.

    Attributes:
        rows: a table of 0 and 1, with a column for each variable.
        labels: for each row, whether it is a model.
        sampler: the route that drew the models.
        guarantee: what that route promises.
        models: how many models the formula has, if that is known.
        parents: for each near miss, the place of the model that it was made from, and for every other row
            its own place. A row always shares the fold of its parent.
    """

    rows: np.ndarray
    labels: np.ndarray
    sampler: str = "saved"
    guarantee: str | None = None
    models: int | None = None
    parents: np.ndarray | None = None

    @property
    def anchors(self) -> np.ndarray:
        """For each row, the row whose fold it shares."""
        return np.arange(len(self.labels)) if self.parents is None else self.parents

    @property
    def positives(self) -> int:
        """The number of rows that are models."""
        return int(np.count_nonzero(self.labels))

    @property
    def negatives(self) -> int:
        """The number of rows that are not."""
        return len(self.labels) - self.positives

    def for_training(self, places: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The rows at these `places`, or all, and their labels.

        Near misses outnumber their models, and would teach a learner to reject everything. Where there are
        any, the models are repeated to weigh about as much as the non-models.
        """
        places = np.arange(len(self.labels)) if places is None else places
        models = places[self.labels[places]]
        if len(models) and (self.anchors[places] != places).any():
            places = np.concatenate([places, np.tile(models, max(round(len(places) / len(models)) - 2, 0))])
        return self.rows[places], self.labels[places]


@dataclass(frozen=True)
class Sampling:
    """How a formula becomes a dataset.

    Attributes:
        models: how many distinct uniform models; a formula with fewer gives all.
        non_models: how many distinct uniform non-models, likewise.
        negatives: "uniform" non-models, as in the paper; "near" misses, each one flip from a model of the
            dataset; or "mixed", which is both.
        near_per_model: how many near misses, as a multiple of the models.
        sampler: as for `sample`.
        timeout: seconds to sample each formula.
        heuristic_fallback: where no sampler with a guarantee finishes in time, use the heuristic one, which
            has the default time limit. The formula's `sampler` column then says so.
    """

    models: int = 500
    non_models: int = 500
    negatives: str = "uniform"
    near_per_model: int = 8
    sampler: str = "auto"
    timeout: float = DEFAULT_TIMEOUT
    heuristic_fallback: bool = False

    def __post_init__(self) -> None:
        if min(self.models, self.non_models, self.near_per_model) < 1:
            raise InputError("a dataset needs at least one model and one non-model")
        if self.negatives not in NEGATIVES:
            raise InputError(f"negatives are uniform, near or mixed, not {self.negatives!r}")
        if self.sampler not in SAMPLERS:
            raise InputError(f"there is no sampler {self.sampler!r}{suggest(self.sampler, SAMPLERS)}")
        Limits(self.timeout)

    def dataset(self, formula: Cnf, seed: int = 0) -> Dataset:
        """The dataset of `formula` for this `seed`: distinct rows, in an order that no sampler affects."""
        samples = self._models(formula, self.models, derive(seed, "models"), replace=False)
        models = _sorted(samples.rows)
        wanted = 0 if self.negatives == "uniform" else self.near_per_model * len(models)
        near, parents = _distinct_near_misses(formula, models, wanted, derive(seed, "near misses"))
        others = models[:0]
        if self.negatives != "near":
            others = self._non_models(formula, self.non_models, derive(seed, "non-models"))
            taken = set(row_keys(near))
            others = others[[key not in taken for key in row_keys(others)]]
        rows = np.concatenate([models, _sorted(others), near])
        anchors = np.concatenate([np.arange(len(models) + len(others)), parents])
        order = np.random.default_rng(derive(seed, "order")).permutation(len(rows))
        origin = samples.sampler, samples.guarantee, samples.models
        return Dataset(rows[order], order < len(models), *origin, np.argsort(order)[anchors[order]])

    def draws(self, formula: Cnf, size: int, seed: int = 0) -> Dataset:
        """`size` independent rows, each a uniform model of `formula` or, as likely, a uniform non-model."""
        random = np.random.default_rng(derive(seed, "draws"))
        labels = random.random(size) < 0.5
        models = self._models(formula, int(labels.sum()), derive(seed, "models"), replace=True)
        wanted = size - len(models)
        others = self._non_models(formula, wanted, derive(seed, "non-models"))
        # Draw places in the list of all non-models, and give each distinct place one of the distinct rows.
        population = len(others) if len(others) < wanted else self._count_non_models(formula)
        _, choice = np.unique(random.integers(population, size=wanted), return_inverse=True)
        rows = np.empty((size, formula.variables), bool)
        rows[labels], rows[~labels] = models.rows, random.permutation(others)[choice]
        return Dataset(rows, labels, models.sampler, models.guarantee, models.models)

    def _models(self, formula: Cnf, size: int, seed: int, *, replace: bool) -> Samples:
        def draw(sampler: str, timeout: float) -> Samples:
            options: dict[str, Any] = {
                "seed": seed,
                "replace": replace,
                "sampler": sampler,
                "weighted": False,
            }
            return within(timeout, partial(boolean.sample, formula, size, **options))

        try:
            return draw(self.sampler, self.timeout)
        except Unscored as failure:
            if not self.heuristic_fallback or failure.columns["status"] == Status.UNSATISFIABLE:
                raise
        return draw("heuristic", DEFAULT_TIMEOUT)

    def _non_models(self, formula: Cnf, size: int, seed: int) -> np.ndarray:
        return within(self.timeout, partial(boolean.non_models, formula, size, seed=seed))

    def _count_non_models(self, formula: Cnf) -> int:
        """Exact wherever a repeated draw is conceivable."""
        if formula.variables > 62:
            return 2**62
        models = within(self.timeout, partial(boolean.count, formula.project(None), weighted=False))
        return 2**formula.variables - models


def within(timeout: float, work: Callable[..., T]) -> T:
    """`work(timeout=timeout)`, with its failure as the status of a formula.

    A time-out is stored for good, so one that a first run's compilation may have caused gets another try.
    """
    start, compiling = time.monotonic(), event.TimingListener()
    try:
        with event.install_listener("numba:compile", compiling):
            return work(timeout=timeout)
    except UnsatisfiableError:
        raise Unscored(Status.UNSATISFIABLE, "the formula has no model") from None
    except LimitError as error:
        late = time.monotonic() - start >= timeout
        if late and compiling.done and compiling.duration > timeout / 10:
            return within(timeout, work)
        raise Unscored(Status.TIMED_OUT if late else Status.TOO_LARGE, str(error)) from None


def _distinct_near_misses(
    formula: Cnf, models: np.ndarray, wanted: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """That many and their parents, or all that there are. Where most flips are models, it tries more."""
    flips = 2 * wanted
    while True:
        rows, parents = near_misses(formula, models, flips, seed)
        kept = np.unique(first_occurrences(rows))[:wanted]
        if len(kept) == wanted or flips >= min(models.size, _MOST_FLIPPED_CELLS // max(formula.variables, 1)):
            return rows[kept], parents[kept]
        flips *= 2


def _sorted(rows: np.ndarray) -> np.ndarray:
    keys = row_keys(rows)
    return rows[sorted(range(len(rows)), key=keys.__getitem__)]
