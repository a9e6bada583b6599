"""The learners without scikit-learn, whose import takes longer than a small study.

They trust their input to be a table of numbers. A study stores a learner's settings under the name of its
class, so each has the name and the parameters of its public estimator.
"""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from tollens.core.errors import InputError
from tollens.learners import inference, network
from tollens.learners.backprop import Network, Settings
from tollens.learners.clauses import consistent_clauses


@dataclass(eq=False, repr=False)
class MLP:
    """The parameters, the training and the predictions of `tollens.MLP`."""

    hidden_layer_sizes: Any = (100,)
    activation: str = "relu"
    _: KW_ONLY
    alpha: float = 1e-4
    batch_size: int | str = "auto"
    learning_rate_init: float = 1e-3
    max_iter: int = 200
    shuffle: bool = True
    random_state: Any = None
    tol: float = 1e-4
    warm_start: bool = False
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: int = 10

    def fit(self, X: Any, y: Any) -> Self:
        """Train on the rows `X` and their classes `y`. A fit that fails leaves the weights as they were."""
        classes, labels = np.unique(y, return_inverse=True)
        sizes = [X.shape[1], *hidden_sizes(self), len(classes) if len(classes) > 2 else 1]
        as_bits = len(sizes) > 2 and network.is_binary(X)
        net, random = network.allocate(sizes, self.activation, as_bits=as_bits), self._random()
        if self.warm_start and hasattr(self, "coefs_"):
            self._resume(net, classes)
        else:
            network.initialise(net, random)
        losses = network.train(net, network.encode(X, as_bits=as_bits), labels, self._settings(), random)
        coefs, intercepts = ([a.copy() for a in part] for part in zip(*network.weights(net), strict=True))
        if not all(np.isfinite(array).all() for array in (losses, *coefs)):
            self._refuse(X, "training overflowed: scale the inputs, or lower learning_rate_init")
        self.classes_: np.ndarray = classes
        self.coefs_: list[np.ndarray] = coefs
        self.intercepts_: list[np.ndarray] = intercepts
        self.loss_curve_, self.loss_, self.n_iter_ = losses.tolist(), float(losses[-1]), len(losses)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row of `X`."""
        logits = self._logits(X)
        best = (logits[:, 0] > 0).view(np.uint8) if logits.shape[1] == 1 else logits.argmax(axis=1)
        return self.classes_.take(best, mode="clip")

    def _logits(self, X: Any) -> np.ndarray:
        logits = inference.logits(self.coefs_, self.intercepts_, self.activation, X)
        return self._refuse(X, "the network overflowed: scale the inputs") if logits is None else logits

    def _refuse(self, X: np.ndarray, otherwise: str) -> Any:
        """Inputs are searched for NaN only once the arithmetic has met one, which spares a pass over them."""
        raise InputError(otherwise if np.isfinite(X).all() else "Input X contains NaN or infinity")

    def _random(self) -> Any:
        if self.random_state is None or self.random_state is np.random:
            return np.random
        given = isinstance(self.random_state, np.random.RandomState)
        return self.random_state if given else np.random.RandomState(self.random_state)

    def _resume(self, net: Network, classes: np.ndarray) -> None:
        """Copy the fitted weights into a network."""
        layers = list(network.weights(net))
        same = [matrix.shape for matrix, _ in layers] == [matrix.shape for matrix in self.coefs_]
        if not (same and np.array_equal(classes, self.classes_)):
            raise InputError("a warm start needs the inputs, layers and classes of the fit before")
        for (matrix, biases), *fitted in zip(layers, self.coefs_, self.intercepts_, strict=True):
            matrix[:], biases[:] = fitted

    def _settings(self) -> Settings:
        """The parameters in the types that the kernels were compiled for."""
        given = {name: getattr(self, name) for name in Settings._fields if getattr(self, name) != "auto"}
        return Settings(**{name: Settings.__annotations__[name](value) for name, value in given.items()})


def hidden_sizes(model: MLP) -> list[int]:
    """The widths of the hidden layers, checked."""
    sizes = np.atleast_1d(model.hidden_layer_sizes).tolist()
    if not all(isinstance(size, int) and size > 0 for size in sizes):
        raise InputError(f"hidden_layer_sizes are whole numbers above 0, not {model.hidden_layer_sizes!r}")
    return sizes


@dataclass
class Valiant:
    """`tollens.Valiant` for Boolean rows, and labels of 0 and 1."""

    k: int = 3

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Find the clauses."""
        self.formula_ = consistent_clauses(X[y == 1], self.k)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Which rows satisfy every clause."""
        return self.formula_.satisfied_by(X)
