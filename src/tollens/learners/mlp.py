"""The multi-layer perceptron, as a scikit-learn estimator."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from tollens.learners import plain
from tollens.learners.backprop import ACTIVATIONS


class MLP(ClassifierMixin, BaseEstimator, plain.MLP):
    """scikit-learn's `MLPClassifier` with Adam, made faster, and most so on inputs of 0 and 1.

    The parameters and the fitted attributes have the same names, defaults and meanings. With the same
    `random_state` it has the same start and the same batches, so its weights follow scikit-learn's to
    float32 rounding. It uses one thread, and does not warn on reaching `max_iter`.

    Args:
        hidden_layer_sizes (Sequence[int]): the units of each hidden layer; (100,) by default.
        activation (str): "relu", "logistic" or "tanh".
        alpha (float): the strength of the L2 penalty.
        batch_size (int | str): rows for each step; "auto" is 200.
        learning_rate_init (float): Adam's step size. `beta_1`, `beta_2` and `epsilon` are Adam's too.
        max_iter (int): the most epochs.
        shuffle (bool): whether each epoch takes the rows in a new order.
        random_state (int | RandomState | None): the seed of the starting weights and of the order.
        tol (float): training stops when over `n_iter_no_change` epochs in a row gain less than this.
        warm_start (bool): whether `fit` goes on from the fitted weights.

    Attributes:
        classes_: the classes, sorted.
        coefs_: each layer's weights, with a row for each of its inputs.
        intercepts_: each layer's biases.
        loss_curve_: the loss of each of the `n_iter_` epochs.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "hidden_layer_sizes": ["array-like", Integral],
        "activation": [StrOptions(set(ACTIVATIONS))],
        "batch_size": [StrOptions({"auto"}), Interval(Integral, 1, None, closed="left")],
        "shuffle": ["boolean"],
        "warm_start": ["boolean"],
        "random_state": ["random_state"],
        **{name: [Interval(Real, 0, None, closed="left")] for name in ("alpha", "tol")},
        **{name: [Interval(Real, 0, None, closed="neither")] for name in ("learning_rate_init", "epsilon")},
        **{name: [Interval(Real, 0, 1, closed="left")] for name in ("beta_1", "beta_2")},
        **{name: [Interval(Integral, 1, None, closed="left")] for name in ("max_iter", "n_iter_no_change")},
    }

    def _validate_params(self) -> None:
        super()._validate_params()
        plain.hidden_sizes(self)

    def fit(self, X: Any, y: Any) -> Self:
        """Train on the rows `X` and their classes `y`, and return self.

        It starts from random weights or, with `warm_start`, from the fitted ones. Adam starts anew.
        """
        self._validate_params()
        if self._is_plain(X) and type(y) is np.ndarray and y.dtype.kind in "biu" and y.shape == X.shape[:1]:
            self.n_features_in_ = X.shape[1]
        else:
            X, y = validate_data(self, X, y, ensure_all_finite=False)
            check_classification_targets(y)
        return super().fit(X, y)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row of `X`."""
        return super().predict(X)

    def decision_function(self, X: Any) -> np.ndarray:
        """For each row of `X`, the logit of the second class or, for three classes or more, of each."""
        logits = self._logits(X).astype(float)
        return logits[:, 0] if logits.shape[1] == 1 else logits

    def predict_proba(self, X: Any) -> np.ndarray:
        """A row of probabilities for each row of `X`, in the order of `classes_`."""
        logits = self.decision_function(X)
        if len(self.classes_) == 1:
            return np.ones((len(logits), 1))
        return expit(np.stack([-logits, logits], axis=1)) if logits.ndim == 1 else softmax(logits, axis=1)

    def _logits(self, X: Any) -> np.ndarray:
        if not (self._is_plain(X) and hasattr(self, "coefs_") and X.shape[1] == len(self.coefs_[0])):
            check_is_fitted(self, "coefs_")
            X = validate_data(self, X, reset=False, ensure_all_finite=False)
        return super()._logits(X)

    def _is_plain(self, X: Any) -> bool:
        """An array of numbers needs none of scikit-learn's checks, which cost more than a small job."""
        numbers = type(X) is np.ndarray and X.dtype.kind in "biuf" and X.ndim == 2 and X.size > 0
        return numbers and not hasattr(self, "feature_names_in_")
