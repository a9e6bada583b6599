"""`refine`: train a learner, find where it is wrong, and train it on that."""

import warnings
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, final

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from tollens.boolean import Cnf, non_models, sample
from tollens.boolean.cnf import Rows
from tollens.boolean.limits import DEFAULT_TIMEOUT, Limits
from tollens.boolean.rows import Seed, generator
from tollens.core.errors import InputError
from tollens.core.estimates import Estimate, proportion
from tollens.core.progress import progress
from tollens.discovery.inputs import as_formula
from tollens.discovery.judges import Judge
from tollens.discovery.models import keeping_random_state
from tollens.discovery.proofs import difference, lone_breakers, rules_of
from tollens.discovery.search import distinct, drawn, false_accepts, flipped
from tollens.discovery.wording import check_counts, counted, with_interval
from tollens.learners import MLP, Valiant
from tollens.learners.examples import as_input, near_misses, row_keys
from tollens.report import Table

_ROWS, _CELLS = 10_000, 20_000_000  # of each class, in one round
_TESTS = 2_000
_EPOCHS = 12
_BREAKERS = 2_400  # in one round
_VALIANT_START = 100


class Round(NamedTuple):
    """The distinct rows of one fit, and the counterexamples that were then found on each side."""

    rows: int
    false_accepts: int
    false_rejects: int


@final
@dataclass(frozen=True, eq=False, repr=False)
class Refinement:
    """A fitted model, and its scores on rows that it was never trained on.

    Attributes:
        model: the fitted copy of the learner.
        rows: every distinct row that it was trained on, for `audit(..., trained_on=)`.
        rounds: for each fit, its rows, and the false accepts and false rejects that were then found.
        held_out: the models that it was never trained on.
        recall: the share of those that it accepts.
        near_miss_rejected: the share that it rejects of the non-models one flip from them.
        equivalent: whether a SAT solver proved it equal to the formula; None if that could not be asked.
    """

    model: Any
    rows: Rows
    rounds: tuple[Round, ...]
    held_out: Rows
    recall: Estimate
    near_miss_rejected: Estimate
    equivalent: bool | None = None

    def __repr__(self) -> str:
        rows = [[number, *counts] for number, counts in enumerate(self.rounds, 1)]
        lines = [Table(["Round", "Rows", "False accepts found", "False rejects found"], rows).compact()]
        if len(self.held_out):
            lines += [
                f"Recall on {counted(len(self.held_out), 'held-out model')}: {with_interval(self.recall)}",
                f"Their near misses rejected: {with_interval(self.near_miss_rejected)}",
            ]
        if self.equivalent is not None:
            lines.append("Proved equivalent." if self.equivalent else "Not equivalent.")
        return "\n".join(lines)


@keeping_random_state()
def refine(
    learner: Any,
    formula: Any,
    *,
    counterexamples: Literal["all", "near"] = "all",
    rounds: int = 8,
    models: int = 20_000,
    held_out: float = 0.2,
    sampler: str = "auto",
    seed: Seed = 0,
    timeout: float | None = DEFAULT_TIMEOUT,
    show_progress: bool = True,
) -> Refinement:
    """Train a copy of a scikit-learn classifier on a formula's near misses and on its own counterexamples.

    An MLP goes on from its weights, for a few epochs a round; other learners start again. `Valiant` gets
    its counterexamples from a SAT solver until there are none, and needs no held-out rows.

    Args:
        learner: an object with `fit` and `predict`. It is not changed.
        formula: a `Cnf`, the `Path` of one, or rule text.
        counterexamples: "all" that the audit can find, or only those one flip from a model. The second
            keeps recall higher where models are few, but misses clauses that no one flip breaks alone.
        rounds: the most fits. It stops sooner once the search finds no counterexample.
        models: how many uniform models to draw.
        held_out: the share of them, up to 2,000, that with their near misses is only ever tested on.
            Where models are few, 0 gives the better model, and no figures.
        sampler: as for `sample`.
        seed: the same seed gives the same model.
        timeout: seconds, or None for no limit.
        show_progress: whether to draw a bar on a terminal.

    Returns:
        The fitted model, its training rows and its scores.
    """
    if isinstance(learner, type) or not (hasattr(learner, "fit") and hasattr(learner, "predict")):
        raise InputError(f"the learner must be an object with fit and predict, not {learner!r}")
    check_counts(rounds=rounds, models=models)
    if not 0 <= held_out < 1:
        raise InputError(f"held_out is a share of the models, from 0 to below 1, not {held_out!r}")
    if counterexamples not in ("all", "near"):
        raise InputError(f"counterexamples= is 'all' or 'near', not {counterexamples!r}")
    formula, rng, limits = as_formula(formula), generator(seed), Limits(timeout)
    model = _fresh(learner, rng)
    wanted = _VALIANT_START if isinstance(model, Valiant) else 2 * _CELLS // formula.variables
    pool = sample(formula, min(models, wanted), seed=rng, sampler=sampler, timeout=timeout).rows
    if isinstance(model, Valiant):
        return _until_proved(model, formula, pool, limits)
    tested = min(int(held_out * len(pool)), _TESTS)
    loop = _Loop(model, formula, pool[tested:], pool[:tested], counterexamples == "all", rng, limits)
    history: list[Round] = []
    with progress("Training", rounds, show=show_progress) as advance:
        while len(history) < rounds and (not history or any(history[-1][1:])):
            history.append(loop.round())
            advance()
    if _is_network(model):  # a later fit, or a clone, trains as the user had set it up
        model.set_params(warm_start=learner.warm_start, max_iter=learner.max_iter)
    return loop.result(history)


def _fresh(learner: Any, rng: np.random.Generator) -> Any:
    """An unfitted copy. A `random_state` that the user has set is kept."""
    model = clone(learner, safe=False)
    settings = model.get_params() if hasattr(model, "get_params") else {}
    unset = [name for name, value in settings.items() if name.endswith("random_state") and value is None]
    changes: dict[str, Any] = dict.fromkeys(unset, int(rng.integers(1 << 31)))
    if _is_network(model):
        changes |= {"warm_start": True, "max_iter": _EPOCHS}
    return model.set_params(**changes) if changes else model


def _is_network(model: Any) -> bool:
    return isinstance(model, MLP) or type(model).__name__ == "MLPClassifier"


def _until_proved(model: Valiant, formula: Cnf, rows: Rows, limits: Limits) -> Refinement:
    """Each model that the hypothesis rejects removes a clause for good, so this ends."""
    history = []
    while True:
        model.fit(rows, np.ones(len(rows), int))
        missed = difference(formula, model.formula_, _TESTS, limits)
        if not len(missed):
            break
        history.append(Round(len(rows), 0, len(missed)))
        rows = np.concatenate((rows, missed))
    extra = len(difference(model.formula_, formula, 1, limits))
    history.append(Round(len(rows), extra, 0))
    return Refinement(model, rows, tuple(history), rows[:0], Estimate(), Estimate(), not extra)


class _Loop:
    """The state between rounds. `banned` holds the test rows, which no search may hand to training."""

    def __init__(
        self,
        model: Any,
        formula: Cnf,
        models: Rows,
        held_out: Rows,
        far: bool,
        rng: np.random.Generator,
        limits: Limits,
    ) -> None:
        self.model, self.formula, self.rng, self.limits = model, formula, rng, limits
        self.models, self.held_out, self.far = models, held_out, far
        self.size = max(100, min(_ROWS, _CELLS // formula.variables))
        self.tests = distinct(self._near_misses(held_out, _TESTS))
        self.banned = set(row_keys(self.tests))
        self.uniform = non_models(formula, self.size // 10, seed=rng)
        if not len(self.uniform):
            raise InputError(
                "every assignment is a model, so there is nothing to learn", source=formula.source
            )
        self.accepted, self.rejected, self.trained_on = models[:0], models[:0], models[:0]
        self.breakers = self._breakers() if far else models[:0]

    def round(self) -> Round:
        """Fit on fresh near misses and all counterexamples so far, and look for more."""
        self.limits.check()
        size, rng = self.size, self.rng
        parts = (self._near_misses(self.models, size // 2), self.uniform, self.breakers, self.accepted)
        others = distinct(np.concatenate(parts), self.banned)
        if not len(others):
            raise InputError("the formula has too few non-models to hold some out; pass held_out=0")
        others = drawn(others, max(size, len(others)), rng)
        models = np.concatenate((drawn(self.models, len(others), rng), self.rejected))
        rows = np.concatenate((models, others))
        self._fit(rows, (np.arange(len(rows)) < len(models)).astype(int))
        rows = distinct(rows)
        self.trained_on = distinct(np.concatenate((self.trained_on, rows)))
        accepted, rejected = self._counterexamples()
        self.accepted = np.concatenate((self.accepted, rng.permutation(accepted)[: size // 5]))
        self.rejected = np.concatenate((self.rejected, rejected[: size // 5]))
        return Round(len(rows), len(accepted), len(rejected))

    def result(self, history: list[Round]) -> Refinement:
        judge = Judge(self.model, self.formula.names)
        recall = proportion(int(judge.accepts(self.held_out).sum()), len(self.held_out))
        rejected = proportion(int((~judge.accepts(self.tests)).sum()), len(self.tests))
        return Refinement(self.model, self.trained_on, tuple(history), self.held_out, recall, rejected)

    def _fit(self, rows: Rows, labels: np.ndarray) -> None:
        """A network sees each bit as its difference from the usual value in a model.

        Bits that are nearly always 1 would all act as one large bias, and drown the single flip that
        decides a near miss. The first layer is rewritten afterwards, so the network takes plain rows.
        """
        usual = (self.models.mean(axis=0) > 0.5) & _is_network(self.model)
        _negate_inputs(self.model, usual)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            self.model.fit(as_input(self.model, rows ^ usual), labels)
        _negate_inputs(self.model, usual)

    def _counterexamples(self) -> tuple[Rows, Rows]:
        formula, rng = self.formula, self.rng
        judge, found = Judge(self.model, formula.names), []
        tried = [self._near_misses(self.models, 2 * self.size)]
        if self.far:
            tried += [
                self._breakers(),
                flipped(drawn(self.models, self.size // 2, rng), min(2, formula.variables), rng),
            ]
            self.breakers = distinct(np.concatenate((tried[1], self.breakers)))[: self.size // 2]
            found.append(false_accepts(judge, formula, self.models, rng, self.limits))
            if judge.formula is not None:
                found.append(difference(judge.formula, formula, self.size // 5, self.limits))
        found += [rows[judge.accepts(rows) & ~formula.satisfied_by(rows)] for rows in tried]
        return distinct(np.concatenate(found), self.banned), self.models[~judge.accepts(self.models)]

    def _near_misses(self, models: Rows, flips: int) -> Rows:
        return near_misses(self.formula, models, flips, int(self.rng.integers(1 << 62)))[0]

    def _breakers(self) -> Rows:
        """Rows that break one clause alone. No single flip does that to a colouring's edge."""
        rules = self.rng.permutation(len(rules_of(self.formula)))[:_BREAKERS].tolist()
        each = min(_BREAKERS // max(len(rules), 1), 32)
        found = lone_breakers(self.formula, rules, each, self.models, self.rng, self.limits)
        return np.concatenate([self.models[:0], *found])


def _negate_inputs(network: Any, columns: Rows) -> None:
    """Make a fitted network read these columns as 1 - x. Doing it twice undoes it."""
    if columns.any() and hasattr(network, "coefs_"):
        network.intercepts_[0] += network.coefs_[0][columns].sum(axis=0)
        network.coefs_[0][columns] *= -1
