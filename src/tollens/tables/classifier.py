"""`RuleClassifier`: what `tollens fit` runs, as a scikit-learn estimator."""

import warnings
from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from tollens.core.errors import InputError
from tollens.core.files import StrPath
from tollens.core.table.arrays import decoded
from tollens.core.table.columns import Columns, Names
from tollens.exact.errors import some
from tollens.exact.truth import row_rules
from tollens.tables.folder import load_model, save_model
from tollens.tables.model import Model, Predictions
from tollens.tables.targets import agreement, exact_match


class RuleClassifier(ClassifierMixin, BaseEstimator):
    """A network for tables, whose predictions never break the rules.

    `X` holds numbers, dates and categories, with missing values. `Y` holds Boolean and categorical targets,
    where a missing value is unlabelled. A Series in gives a Series out. An array's columns are called `x0`,
    `x1`, ... and `y0`, `y1`, ..., or `y` if there is one.

    Args:
        rules: Row rules over the columns of `X` and `Y`, as text, a `Path` or a list.
        categorical: Names or globs of columns that hold categories, whatever they look like.
        on_violation: For labelled rows that break a rule: `"stop"`, `"drop"` them, or `"unlabel"` them.
        compare: Also train without the rules, for the report.
        random_state: The seed.

    Attributes:
        summary_: The inferred types, the scores on held-out rows, and notes.
    """

    def __init__(
        self,
        rules: Any = "",
        *,
        categorical: Sequence[str] = (),
        on_violation: str = "stop",
        compare: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.rules = rules
        self.categorical = categorical
        self.on_violation = on_violation
        self.compare = compare
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Train, and return the classifier.

        Args:
            X: The inputs: a data frame or an array.
            y: The targets: a data frame, a Series or an array. Rows are paired with those of `X` by position.
        """
        from tollens.tables import report  # predicting needs none of these
        from tollens.tables.fitting import fit
        from tollens.tables.preparation import prepare

        inputs, outputs = _framed(X, "x"), _framed(y, "y")
        if len(inputs) != len(outputs):
            raise InputError(f"X has {len(inputs):,} rows, and y {len(outputs):,}")
        if both := set(inputs.columns).intersection(outputs.columns):
            raise InputError(f"{min(both)!r} is in both X and y")
        frame = pd.concat((inputs.reset_index(drop=True), outputs.reset_index(drop=True)), axis=1)
        patterns = [self.categorical] if isinstance(self.categorical, str) else self.categorical
        classes = set(Names(frame.columns).matching(patterns, "categorical"))
        rules = row_rules(self.rules or "")
        problem = prepare(
            frame.set_axis(inputs.index),
            list(inputs.columns),
            list(outputs.columns),
            rules,
            classes,
            self.on_violation,
        )
        seed = self.random_state
        seed = int(seed if isinstance(seed, Integral) else check_random_state(seed).randint(1 << 31))
        outcome = fit(problem, seed=seed, compare=self.compare)
        self.summary_, self._page = report.summary(outcome), report.blocks(outcome)
        return self._adopt(outcome.ruled.model, flat=np.ndim(y) == 1)

    def _adopt(self, model: Model, *, flat: bool) -> Self:
        self.model_, self._flat = model, flat
        self.feature_names_in_ = np.array([feature.name for feature in model.features], object)
        self.n_features_in_ = len(model.features)
        self._values = [pd.Series(target.values).values for target in model.targets.each]
        classes = list(map(np.asarray, self._values))
        self.classes_ = classes[0] if flat else classes
        return self

    def predict(self, X: Any) -> Any:
        """The most probable targets that break no rule, for each row of `X`.

        A data frame gives a data frame, or a Series if `y` was one; an array gives an array. A row that has
        no valid output is missing, with a warning.
        """
        found, index = self._predictions(X, weigh=False)
        pairs = zip(self.model_.targets, self._values, strict=True)
        frame = pd.DataFrame({t.name: values.take(found.choices(t, at)) for (t, at), values in pairs}, index)
        if not found.valid.all():
            frame = frame.convert_dtypes().where(np.broadcast_to(found.valid[:, None], frame.shape))
        result = frame.iloc[:, 0] if self._flat else frame
        return result if isinstance(X, pd.DataFrame) else result.to_numpy()

    def predict_proba(self, X: Any) -> Any:
        """The probabilities under the rules, for each row of `X`.

        The result is a data frame with a column for each Boolean target, and `NAME=class` for each class of
        the others. After fitting on a Series or a vector, it is an array whose columns follow `classes_`.
        """
        found, index = self._predictions(X, decide=False)
        chances = found.probabilities.astype(np.float64)
        if not self._flat:
            return pd.DataFrame(chances, index, self.model_.targets.labels)
        return chances if self.model_.targets.groups else np.hstack((1 - chances, chances))

    def predict_table(self, X: Any) -> pd.DataFrame:
        """As `tollens predict` on `X`: `NAME` and `NAME_probability` for each target, and `status`."""
        columns = self._columns(X)
        return decoded(self.model_.table(columns)).to_pandas().set_axis(columns.frame.index)

    def score(self, X: Any, y: Any) -> float:
        """Exact match: the share of the labelled rows of `X` whose known targets in `y` are all predicted."""
        labels = self._predictions(X, weigh=False)[0].labels
        targets, outputs = self.model_.targets, _framed(y, "y")
        if len(labels) != len(outputs):
            raise InputError(f"X has {len(labels):,} rows, and y {len(outputs):,}")
        if not isinstance(y, pd.DataFrame):
            outputs = outputs.set_axis(targets.names, axis=1)
        return exact_match(*agreement(targets, labels, targets.encode(Columns(outputs))))

    def save(self, folder: StrPath, *, overwrite: bool = False) -> None:
        """Write the `folder` that `tollens predict` reads. `overwrite` replaces a model that is there."""
        from tollens.report import render_page

        check_is_fitted(self)
        page = self._page and render_page("RuleClassifier", self._page)
        save_model(self.model_, folder, overwrite=overwrite, report=page or None)

    @classmethod
    def load(cls, folder: StrPath) -> Self:
        """A classifier for the model in `folder`. Its predictions have a column for each target."""
        model = load_model(folder)
        loaded = cls(model.rules)._adopt(model, flat=False)
        loaded._page = []
        return loaded

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.target_tags.multi_output = tags.classifier_tags.multi_label = True
        return tags

    def _columns(self, X: Any) -> Columns:
        check_is_fitted(self)
        frame = _framed(X, "x")
        if isinstance(X, pd.DataFrame):
            return Columns(frame)
        if frame.shape[1] != self.n_features_in_:
            raise InputError(f"X has {frame.shape[1]} columns, and the model expects {self.n_features_in_}")
        return Columns(frame.set_axis(self.feature_names_in_, axis=1))

    def _predictions(self, X: Any, **wanted: bool) -> tuple[Predictions, pd.Index]:
        columns = self._columns(X)
        found, index = self.model_.predict(columns, **wanted), columns.frame.index
        if not found.valid.all():
            rows = some(index[~found.valid].tolist())
            warnings.warn(f"the rules allow no output for rows {rows}; predict_table says why", stacklevel=3)
        return found, index


def _framed(data: Any, prefix: str) -> pd.DataFrame:
    """A data frame whose columns have names."""
    if hasattr(data, "toarray"):
        data = data.toarray()
    if np.ndim(data) not in ((2,) if prefix == "x" else (1, 2)):
        raise InputError(f"{'X' if prefix == 'x' else 'y'} is a table, not an array of {np.ndim(data)} axes")
    frame = data if isinstance(data, pd.DataFrame) else pd.DataFrame(data)
    if np.ndim(data) == 1 and getattr(data, "name", None) is None:
        return frame.set_axis([prefix], axis=1)
    labels = frame.columns.tolist()
    names = [name if isinstance(name, str) else f"{prefix}{name}" for name in labels]
    return frame if names == labels else frame.set_axis(names, axis=1)
