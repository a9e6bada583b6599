"""Any model as one thing: a score for each Boolean row, above 0 where the model accepts it."""

import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from os import PathLike
from typing import Any, Literal, final

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError

from tollens.boolean.cnf import Cnf, Rows
from tollens.boolean.rows import random_rows
from tollens.core.errors import InputError, TollensError, suggest
from tollens.core.files import StrPath
from tollens.core.table_cells import Cells
from tollens.discovery.proofs import renumbered
from tollens.learners import MLP, Valiant
from tollens.learners.examples import as_input

Scores = NDArray[np.floating[Any]]
Output = Literal["auto", "logit", "probability"]

_CELLS_AT_ONCE = 4_000_000
_LARGEST = 1e300
_SURE = 1e-15  # a probability nearer than this to 0 or 1 counts as this near


def default_names(variables: int) -> tuple[str, ...]:
    """x1, x2 and so on."""
    return Cnf((), variables).names


def as_formula(formula: Any) -> Cnf:
    """A `Cnf`, the path of one, or rule text, without weights: an audit counts every assignment once."""
    if isinstance(formula, PathLike):
        formula = Cnf.read(formula)
    elif isinstance(formula, str):
        formula = Cnf.from_rules(formula)
    if not isinstance(formula, Cnf):
        raise InputError(f"a formula is a Cnf, a Path or rule text, not {type(formula).__name__}")
    if not formula.variables:
        raise InputError("the formula has no variables", source=formula.source)
    return formula.replace(weights={})


def as_bits(rows: Any, names: Sequence[str], what: str) -> Rows:
    """A user's array, data frame or file of 0 and 1, with its columns in the order of `names`."""
    if isinstance(rows, str | PathLike):
        rows = _read_truths(rows)
    if hasattr(rows, "columns") and set(names) <= set(rows.columns):
        rows = rows[list(names)]
    table = np.asarray(getattr(rows, "rows", rows))
    if table.ndim != 2 or table.shape[1] != len(names) or not ((table == 0) | (table == 1)).all():
        raise InputError(f"{what} must be rows of {len(names)} values, each 0 or 1")
    return table.astype(bool)


def _read_truths(path: StrPath) -> Any:
    from tollens.core.table import read_table

    return read_table(path).apply(lambda column: Cells(str(column.name), column).truths())


def names_of(model: Any) -> tuple[str, ...] | None:
    """The names of a model's inputs, if it shows them or their number."""
    if isinstance(model, Cnf):
        return model.names
    if hasattr(model, "feature_names_in_"):
        return tuple(model.feature_names_in_)
    sizes = [getattr(model, "n_features_in_", None)]
    if _is_module(model):
        sizes += [getattr(layer, "in_features", None) for layer in model.modules()]
    return next((default_names(size) for size in sizes if size), None)


def _is_module(model: Any) -> bool:
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


@final
class Judge:
    """A scikit-learn estimator, torch module, function or clause set, on rows with these column names.

    Attributes:
        reading: how the model's output is read, in words.
    """

    def __init__(self, model: Any, names: Sequence[str], output: Output = "auto") -> None:
        if output not in ("auto", "logit", "probability"):
            raise InputError(f"output= is 'auto', 'logit' or 'probability', not {output!r}")
        self.model = as_formula(model) if isinstance(model, str | PathLike) else model
        self.names, self._output = tuple(names), output
        self._columns = self._matched_columns()
        self._score, self.reading = self._scorer()

    def scores(self, rows: Rows) -> Scores:
        """Log odds where the model gives them, so that a search has a slope to climb."""
        step = 1 + _CELLS_AT_ONCE // len(self.names)
        try:
            parts = [self._score(self._own(rows[at : at + step])) for at in range(0, len(rows), step)]
        except (TollensError, MemoryError):
            raise
        except NotFittedError:
            raise InputError("the model is not fitted; fit it first, or see refine") from None
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise InputError(f"the model failed on rows of {len(self.names)} bits: {cause}") from error
        scores = np.concatenate([np.zeros(0), *parts])
        if np.isnan(scores).any():
            raise InputError("the model's output holds NaN")
        return scores

    def accepts(self, rows: Rows) -> Rows:
        """Which rows the model calls positive."""
        return self.scores(rows) > 0

    @cached_property
    def formula(self) -> Cnf | None:
        """The same function as clauses, for a tree or a clause set."""
        own = _as_cnf(self.model)
        if own is None:
            return None
        places = np.arange(own.variables) if self._columns is None else self._columns
        return renumbered(own, places + 1, len(self.names), len(self.names))

    def _own(self, rows: Rows) -> Rows:
        return rows if self._columns is None else rows[:, self._columns]

    def _matched_columns(self) -> NDArray[np.intp] | None:
        """Where the model's inputs are among ours: by name if both have names, and otherwise in order."""
        own = None if _is_module(self.model) else names_of(self.model)
        if own is None or own == self.names:
            return None
        places, default = {name: place for place, name in enumerate(self.names)}, default_names(len(own))
        if places.keys() >= set(own) and (own != default or isinstance(self.model, Cnf)):
            return np.array([places[name] for name in own], np.intp)
        if default in (own, self.names) and len(own) == len(self.names):
            return None
        if own == default:
            raise InputError(f"the model takes {len(own)} inputs, and there are {len(self.names)} variables")
        unknown = next(name for name in own if name not in places)
        raise InputError(f"the model's input {unknown!r} is no variable{suggest(unknown, self.names)}")

    def _scorer(self) -> tuple[Callable[[Rows], Scores], str]:
        model = self.model
        if isinstance(model, Cnf):
            return lambda rows: model.satisfied_by(rows) - 0.5, "clauses"
        if hasattr(model, "classes_") and hasattr(model, "predict"):
            _positive_class(model)
            return lambda rows: _classified(model, rows), "its predictions"
        if _is_module(model):
            return self._read(lambda rows: _forward(model, rows))
        if hasattr(model, "predict"):
            return self._read(lambda rows: model.predict(_table_for(model, rows)))
        if callable(model) and not isinstance(model, type):
            return self._read(_in_batches(model, len(self.names)))
        raise InputError(f"a model is an estimator, a torch module, a function or a Cnf, not {model!r}")

    def _read(self, call: Callable[[Rows], Any]) -> tuple[Callable[[Rows], Scores], str]:
        """Outputs that stay within 0 and 1 on random rows are probabilities, and others are logits."""

        columns = set()

        def raw(rows: Rows) -> Scores:
            values = np.asarray(call(rows), float)
            if values.shape not in ((len(rows),), (len(rows), 1), (len(rows), 2)):
                raise InputError(f"the model must give one or two values a row, not the shape {values.shape}")
            values = values.reshape(len(rows), -1).clip(-_LARGEST, _LARGEST)
            columns.add(values.shape[1])
            return values[:, 0] if values.shape[1] == 1 else values[:, 1] - values[:, 0]

        self._score = raw
        probe = self.scores(random_rows(256, len(self.names), np.random.default_rng(0)))
        if 2 in columns:
            return raw, "two classes"
        if self._output == "logit" or (self._output == "auto" and ((probe < 0) | (probe > 1)).any()):
            return raw, "logits"
        return lambda rows: _log_odds(raw(rows)), "probabilities"


def _log_odds(probabilities: Scores) -> Scores:
    if ((probabilities < 0) | (probabilities > 1)).any():
        raise InputError("the model's output was read as a probability, but left 0..1; pass output='logit'")
    clipped = probabilities.clip(_SURE, 1 - _SURE)
    return np.log(clipped / (1 - clipped))


def _in_batches(function: Callable[[Rows], Any], variables: int) -> Callable[[Rows], Any]:
    """A function of a table as it is; a function of one row, applied to each."""

    def whole(rows: Rows) -> Any:
        result = function(rows.copy())
        return result.detach().cpu() if hasattr(result, "detach") else result

    probe = np.zeros((4 if variables == 3 else 3, variables), bool)
    try:
        takes_tables = np.shape(whole(probe))[:1] == (len(probe),)
    except Exception:
        takes_tables = False
    return whole if takes_tables else lambda rows: [function(row) for row in rows.copy()]


def _forward(module: Any, rows: Rows) -> Any:
    """In evaluation mode, on the module's own device; its modes are put back."""
    torch = sys.modules["torch"]
    like = next((p for p in module.parameters() if p.is_floating_point()), torch.empty(0))
    modes = {layer: layer.training for layer in module.modules()}
    module.eval()
    try:
        with torch.no_grad():
            return module(torch.tensor(rows).to(like)).cpu().double().numpy()
    finally:
        for layer, mode in modes.items():
            layer.training = mode


def _table_for(estimator: Any, rows: Rows) -> Any:
    if not hasattr(estimator, "feature_names_in_"):
        return as_input(estimator, rows)
    import pandas as pd

    return pd.DataFrame(as_input(estimator, rows), columns=estimator.feature_names_in_)


def _positive_class(classifier: Any) -> Any:
    classes = list(classifier.classes_)
    if len(classes) not in (1, 2) or np.ndim(classes[0]):
        raise InputError("the model must be a classifier with one output and two classes")
    return classes[1] if len(classes) == 2 else 1


def _classified(classifier: Any, rows: Rows) -> Scores:
    """`predict` decides, since a tuned threshold may differ from that of the scores."""
    table, binary = _table_for(classifier, rows), len(classifier.classes_) == 2
    if isinstance(classifier, MLP) and binary:
        return classifier.decision_function(table)
    sign = np.where(np.asarray(classifier.predict(table)) == _positive_class(classifier), 1.0, -1.0)
    if binary and hasattr(classifier, "decision_function"):
        slope = np.asarray(classifier.decision_function(table), float)
    elif binary and hasattr(classifier, "predict_proba"):
        slope = _log_odds(np.asarray(classifier.predict_proba(table), float)[:, 1].clip(0, 1))
    else:
        return sign
    return np.where(slope * sign > 0, slope, sign * _SURE)


def _as_cnf(model: Any) -> Cnf | None:
    if isinstance(model, Cnf):
        return model
    if isinstance(model, Valiant):
        return model.formula_
    trees = sys.modules.get("sklearn.tree")
    # A subclass may predict otherwise than its nodes say.
    if trees and type(model) in (trees.DecisionTreeClassifier, trees.ExtraTreeClassifier):
        return _tree_clauses(model)
    return None


def _tree_clauses(classifier: Any) -> Cnf:
    """A clause for each leaf that rejects: the row does not take the path to it."""
    tree = classifier.tree_
    accepts = classifier.classes_[tree.value[:, 0].argmax(axis=1)] == _positive_class(classifier)
    left, right, features, thresholds = tree.children_left, tree.children_right, tree.feature, tree.threshold
    clauses, stack = [], [(0, list[int]())]
    while stack:
        node, clause = stack.pop()
        variable = int(features[node]) + 1
        if left[node] < 0:
            clauses += [] if accepts[node] else [clause]
        elif 0 <= thresholds[node] < 1:
            stack += [(left[node], [*clause, variable]), (right[node], [*clause, -variable])]
        else:  # it was trained on other values, and both bits go the same way
            stack.append((left[node] if thresholds[node] >= 1 else right[node], clause))
    return Cnf(clauses, classifier.n_features_in_)
