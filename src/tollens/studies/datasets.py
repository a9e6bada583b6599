"""The paper's dataset for a formula: uniform models and uniform non-models, shuffled."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from tollens import boolean
from tollens.boolean import Cnf, Samples
from tollens.boolean.limits import DEFAULT_TIMEOUT, Limits
from tollens.core.errors import InputError, LimitError, UnsatisfiableError, suggest
from tollens.studies.results import Status, Unscored
from tollens.studies.seeds import derive

T = TypeVar("T")

SAMPLERS = ("auto", "list", "compile", "reject", "unigen", "heuristic")


@dataclass(frozen=True, eq=False)
class Dataset:
    """Boolean `rows` and their Boolean `labels`, with what is known of where the models came from."""

    rows: np.ndarray
    labels: np.ndarray
    sampler: str = "saved"
    guarantee: str | None = None
    models: int | None = None

    @property
    def positives(self) -> int:
        return int(np.count_nonzero(self.labels))

    @property
    def negatives(self) -> int:
        return len(self.labels) - self.positives


@dataclass(frozen=True)
class Sampling:
    """How a formula becomes a dataset.

    Attributes:
        positives, negatives: how many distinct models and non-models; a formula with fewer gives all.
        sampler, timeout: as for `sample`.
        heuristic_fallback: where no sampler with a guarantee finishes in time, use the heuristic one, which
            has the default time limit. The formula's `sampler` column then says so.
    """

    positives: int = 500
    negatives: int = 500
    sampler: str = "auto"
    timeout: float = DEFAULT_TIMEOUT
    heuristic_fallback: bool = False

    def __post_init__(self) -> None:
        if min(self.positives, self.negatives) < 1:
            raise InputError("a dataset needs at least one positive and one negative example")
        if self.sampler not in SAMPLERS:
            raise InputError(f"there is no sampler {self.sampler!r}{suggest(self.sampler, SAMPLERS)}")
        Limits(self.timeout)

    def dataset(self, formula: Cnf, seed: int = 0) -> Dataset:
        """Distinct rows, in random order. The order is our own, whichever sampler found them."""
        models = self._models(formula, self.positives, derive(seed, "models"), replace=False)
        others = self._non_models(formula, self.negatives, derive(seed, "non-models"))
        order = np.random.default_rng(derive(seed, "order")).permutation(len(models) + len(others))
        rows = np.concatenate([_sorted(models.rows), _sorted(others)])[order]
        return Dataset(rows, order < len(models), models.sampler, models.guarantee, models.models)

    def draws(self, formula: Cnf, size: int, seed: int = 0) -> Dataset:
        """Independent rows, each a uniform model or a uniform non-model with equal chance."""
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
    """`work(timeout=timeout)`, with its failure as the status of a formula."""
    start = time.monotonic()
    try:
        return work(timeout=timeout)
    except UnsatisfiableError:
        raise Unscored(Status.UNSATISFIABLE, "the formula has no model") from None
    except LimitError as error:
        late = time.monotonic() - start >= timeout
        raise Unscored(Status.TIMED_OUT if late else Status.TOO_LARGE, str(error)) from None


def _sorted(rows: np.ndarray) -> np.ndarray:
    keys = row_keys(rows)
    return rows[sorted(range(len(rows)), key=keys.__getitem__)]


def row_keys(rows: np.ndarray) -> list[bytes]:
    """A hashable value for each Boolean row."""
    packed = (
        np.ascontiguousarray(np.packbits(rows, axis=1)) if rows.shape[1] else np.zeros((len(rows), 1), "u1")
    )
    return packed.view(f"V{packed.shape[1]}").ravel().tolist()
