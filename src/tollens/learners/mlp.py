"""The multi-layer perceptron, as a scikit-learn estimator."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from tollens.core.errors import InputError
from tollens.learners import network
from tollens.learners.backprop import ACTIVATIONS, Network, Settings

_CELLS_AT_ONCE = 200_000_000  # of a table to predict, which is copied


class MLP(ClassifierMixin, BaseEstimator):
    """scikit-learn's `MLPClassifier` with Adam, several times faster, and most so on inputs of 0 and 1.

    The parameters and the fitted attributes have the same names, defaults and meanings. With the same
    `random_state` it has the same start and the same batches, so its weights follow scikit-learn's to
    float32 rounding. It uses one thread, and does not warn on reaching `max_iter`.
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

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        alpha: float = 1e-4,
        batch_size: int | str = "auto",
        learning_rate_init: float = 1e-3,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 1e-4,
        warm_start: bool = False,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: int = 10,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.alpha = alpha
        self.batch_size = batch_size
        self.learning_rate_init = learning_rate_init
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.random_state = random_state
        self.tol = tol
        self.warm_start = warm_start
        self.beta_1 = beta_1
        self.beta_2 = beta_2
        self.epsilon = epsilon
        self.n_iter_no_change = n_iter_no_change

    def _validate_params(self) -> None:
        super()._validate_params()
        if not all(isinstance(size, int) and size > 0 for size in self._hidden()):
            raise InputError(f"hidden_layer_sizes are whole numbers above 0, not {self.hidden_layer_sizes!r}")

    def fit(self, X: Any, y: Any) -> Self:
        """Train from a random start or, with `warm_start`, from the fitted weights. Adam starts anew."""
        self._validate_params()
        if self._is_plain(X) and type(y) is np.ndarray and y.dtype.kind in "biu" and y.shape == X.shape[:1]:
            self.n_features_in_ = X.shape[1]
        else:
            X, y = validate_data(self, X, y)
            check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        sizes = [X.shape[1], *self._hidden(), len(self.classes_) if len(self.classes_) > 2 else 1]
        as_bits = len(sizes) > 2 and network.is_binary(X)
        random = check_random_state(self.random_state)
        net = network.allocate(sizes, self.activation, as_bits=as_bits)
        if self.warm_start and hasattr(self, "coefs_"):
            self._load(net)
        else:
            network.initialise(net, random)
        inputs = network.encode(X, as_bits=as_bits)
        losses = network.train(net, inputs, labels, np.arange(len(X)), self._settings(), random)
        self.coefs_, self.intercepts_ = (
            [a.copy() for a in part] for part in zip(*network.weights(net), strict=True)
        )
        if not all(np.isfinite(array).all() for array in (losses, *self.coefs_)):
            raise InputError("training overflowed: scale the inputs, or lower learning_rate_init")
        self.loss_curve_, self.loss_, self.n_iter_ = losses.tolist(), float(losses[-1]), len(losses)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """The logit of the second class or, for three classes or more, of each."""
        if not (self._is_plain(X) and hasattr(self, "coefs_") and X.shape[1] == len(self.coefs_[0])):
            check_is_fitted(self)
            X = validate_data(self, X, reset=False)
        as_bits = len(self.coefs_) > 1 and network.is_binary(X)
        sizes = [X.shape[1], *map(len, self.intercepts_)]
        net = network.allocate(sizes, self.activation, as_bits=as_bits, trainable=False)
        self._load(net)
        parts = np.array_split(X, min(len(X), 1 + X.size // _CELLS_AT_ONCE))
        logits = [network.logits(net, network.encode(p, as_bits=as_bits), np.arange(len(p))) for p in parts]
        result = np.concatenate(logits, dtype=float)
        return result[:, 0] if sizes[-1] == 1 else result

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class."""
        logits = self.decision_function(X)
        if len(self.classes_) == 1:
            return np.ones((len(logits), 1))
        return expit(np.stack([-logits, logits], axis=1)) if logits.ndim == 1 else softmax(logits, axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class."""
        logits = self.decision_function(X)
        best = (logits > 0).astype(int) if logits.ndim == 1 else logits.argmax(axis=1)
        return self.classes_.take(best, mode="clip")

    def _load(self, net: Network) -> None:
        """Copy the fitted weights into a network."""
        if [matrix.shape for matrix, _ in network.weights(net)] != [matrix.shape for matrix in self.coefs_]:
            raise InputError("a warm start needs the inputs, layers and classes of the fit before")
        for (matrix, biases), *fitted in zip(
            network.weights(net), self.coefs_, self.intercepts_, strict=True
        ):
            matrix[:], biases[:] = fitted

    def _is_plain(self, X: Any) -> bool:
        """A Boolean array needs none of scikit-learn's checks, which rival a narrow network's training."""
        plain = type(X) is np.ndarray and X.dtype == bool and X.ndim == 2 and X.size > 0
        return plain and not hasattr(self, "feature_names_in_")

    def _hidden(self) -> list[Any]:
        return np.atleast_1d(self.hidden_layer_sizes).tolist()

    def _settings(self) -> Settings:
        """The parameters in the types that the kernels were compiled for."""
        given = {name: getattr(self, name) for name in Settings._fields if getattr(self, name) != "auto"}
        return Settings(**{name: Settings.__annotations__[name](value) for name, value in given.items()})
