"""Any model as one thing: a score for each Boolean row, above 0 where the model accepts it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, Literal, final

import numpy as np

from tollens.boolean.cnf import Cnf, Rows
from tollens.boolean.rows import random_rows
from tollens.core.errors import InputError, TollensError
from tollens.discovery import models
from tollens.discovery.inputs import Variables, default_names, names_of, places_by_name
from tollens.discovery.models import Scores, loaded_class
from tollens.discovery.proofs import renumbered

Output = Literal["auto", "logit", "probability"]
_Scorer = Callable[[Rows], Scores]

_CELLS_AT_ONCE = 4_000_000
_TABLES_AT_ONCE = 64
_LARGEST = 1e300
_SURE = 1e-15  # a probability nearer than this to 0 or 1 counts as this near
_ROUNDING = 1e-6  # by which a probability may leave 0..1
_THRESHOLDS = {"logits": 0, "probabilities": 0.5}
_NAMES_SHOWN = 12


def _first(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMES_SHOWN]) + ", ..." * (len(names) > _NAMES_SHOWN)


@final
class Judge:
    """A scikit-learn estimator, torch module, function or clause set, on rows with these column names.

    Attributes:
        reading: how the model's output is read, in words.
    """

    def __init__(
        self, model: Any, names: Sequence[str], output: Output = "auto", positive: Any = None
    ) -> None:
        if output not in ("auto", "logit", "probability"):
            raise InputError(f"output= is 'auto', 'logit' or 'probability', not {output!r}")
        self.model, self.names, self._output, self._positive = model, tuple(names), output, positive
        self._columns = places_by_name(model, self.names)
        self._moved = self._columns is not None and not np.array_equal(self._columns, range(len(names)))
        self._decide: _Scorer | None = None  # quicker than the score, where only its sign is wanted
        self._score, self.reading = self._scorer()

    def scores(self, rows: Rows) -> Scores:
        """Log odds where the model gives them, so that a search has a slope to climb."""
        return self._ask(self._score, rows)

    def scores_of_each(self, tables: Iterable[Rows]) -> Iterator[tuple[Rows, Scores]]:
        """Many small tables with their scores, in few calls: a forest takes milliseconds for any call."""
        remaining = iter(tables)
        while group := list(islice(remaining, _TABLES_AT_ONCE)):
            ends = np.cumsum([len(table) for table in group[:-1]], dtype=int)
            yield from zip(group, np.split(self.scores(np.concatenate(group)), ends), strict=True)

    def accepts(self, rows: Rows) -> Rows:
        """Which rows the model calls positive."""
        return self._ask(self._decide or self._score, rows) > 0

    @cached_property
    def formula(self) -> Cnf | None:
        """The same function as clauses, for a tree or a clause set."""
        own = models.as_clauses(self.model, self._positive)
        if own is None:
            return None
        places = np.arange(own.variables) if self._columns is None else self._columns
        return renumbered(own, places + 1, len(self.names), len(self.names))

    def assumptions(self, variables: Variables) -> tuple[str, ...]:
        """What neither the model nor the user's `variables=` says, and a reader should check."""
        lines = []
        if self._columns is None and not np.iterable(variables):
            numbered = default_names(len(self.names))
            if self.names != numbered:
                lines.append(f"The model's inputs are taken to be, in order: {_first(self.names)}.")
            elif (own := names_of(self.model) or numbered) != numbered:
                lines.append(f"The formula's variables are taken to be, in order: {_first(own)}.")
        if self.reading in _THRESHOLDS:
            lines.append(f"The model accepts where its output is above {_THRESHOLDS[self.reading]}.")
        return tuple(lines)

    def _ask(self, scorer: _Scorer, rows: Rows) -> Scores:
        step = 1 + _CELLS_AT_ONCE // len(self.names)
        parts = (rows[at : at + step] for at in range(0, len(rows), step))
        try:
            answers = [scorer(part[:, self._columns] if self._moved else part) for part in parts]
        except (TollensError, MemoryError):
            raise
        except loaded_class("sklearn.exceptions", "NotFittedError"):
            raise InputError("the model is not fitted; fit it first, or see refine") from None
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise InputError(f"the model failed on rows of {len(self.names)} bits: {cause}") from error
        scores = np.concatenate([np.zeros(0), *answers])
        if np.isnan(scores).any():
            raise InputError("the model's output holds NaN")
        return scores

    def _scorer(self) -> tuple[_Scorer, str]:
        model = self.model
        if hasattr(model, "classes_") and hasattr(model, "predict"):
            self._decide, score = _classifying(model, models.accepting_classes(model, self._positive))
            return score, "its predictions"
        if self._positive is not None:
            raise InputError("positive= (--positive) names a class, and the model is no fitted classifier")
        if isinstance(model, Cnf):
            return lambda rows: model.satisfied_by(rows) - 0.5, "clauses"
        if isinstance(model, loaded_class("torch.nn", "Module")):
            return self._read(lambda rows: models.forward(model, rows))
        if hasattr(model, "predict"):
            return self._read(lambda rows: model.predict(models.table_for(model, rows)))
        if callable(model) and not isinstance(model, type):
            return self._read(models.in_batches(model, len(self.names)))
        raise InputError(f"a model is an estimator, a torch module, a function or a Cnf, not {model!r}")

    def _read(self, call: Callable[[Rows], Any]) -> tuple[_Scorer, str]:
        """Outputs that stay within 0 and 1 on random rows are probabilities, and others are logits."""
        columns = set()

        def raw(rows: Rows) -> Scores:
            values = np.asarray(call(rows), float)
            if values.shape not in ((len(rows),), (len(rows), 1), (len(rows), 2)):
                raise InputError(f"the model must give one or two values a row, not the shape {values.shape}")
            values = values.reshape(len(rows), -1).clip(-_LARGEST, _LARGEST)
            columns.add(values.shape[1])
            return values[:, 0] if values.shape[1] == 1 else values[:, 1] - values[:, 0]

        def as_guessed(rows: Rows) -> Scores:
            if not _could_be_probabilities(values := raw(rows)):
                raise InputError(
                    "the model's output looked like a probability, but left 0..1; say with output= "
                    "(--model-output) whether it is a 'logit' or a 'probability'"
                )
            return _log_odds(values)

        probe = self._ask(raw, random_rows(256, len(self.names), np.random.default_rng(0)))
        if 2 in columns:
            return raw, "two classes"
        if self._output == "probability":
            return lambda rows: _log_odds(raw(rows)), "probabilities"
        # A regressor fitted on 0 and 1 overshoots them, which does not make its outputs logits.
        if self._output == "auto" and (_is_regressor(self.model) or _could_be_probabilities(probe)):
            return as_guessed, "probabilities"
        return raw, "logits"


def _is_regressor(model: Any) -> bool:
    return hasattr(model, "__sklearn_tags__") and model.__sklearn_tags__().estimator_type == "regressor"


def _could_be_probabilities(values: Scores) -> bool:
    return not (np.abs(values - 0.5) > 0.5 + _ROUNDING).any()


def _log_odds(probabilities: Scores) -> Scores:
    clipped = probabilities.clip(_SURE, 1 - _SURE)
    return np.log(clipped / (1 - clipped))


def _classifying(classifier: Any, accepting: Rows) -> tuple[_Scorer, _Scorer]:
    """A classifier's decision and its score. `predict` decides, since its threshold may have been tuned."""
    positives, binary = np.asarray(classifier.classes_)[accepting], len(accepting) == 2
    direction = 1 if accepting[-1] else -1

    def decide(rows: Rows) -> Scores:
        labels = np.asarray(classifier.predict(models.table_for(classifier, rows))).reshape(len(rows))
        return np.where(np.isin(labels, positives), 1.0, -1.0)

    def slope(rows: Rows) -> Scores:
        table = models.table_for(classifier, rows)
        if hasattr(classifier, "decision_function"):
            return direction * np.asarray(classifier.decision_function(table), float).reshape(len(rows))
        return direction * _log_odds(np.asarray(classifier.predict_proba(table), float)[:, 1])

    def score(rows: Rows) -> Scores:
        sign, values = decide(rows), slope(rows)
        return np.where(values * sign > 0, values.clip(-_LARGEST, _LARGEST), sign * _SURE)

    if binary and direction > 0 and type(classifier) is loaded_class("tollens.learners.mlp", "MLP"):
        return slope, slope
    graded = binary and (hasattr(classifier, "decision_function") or hasattr(classifier, "predict_proba"))
    return decide, score if graded else decide
