"""The learners of a study: built-in ones by name, the user's by import path, and their seeding."""

import hashlib
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial, reduce
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from tollens.core.errors import InputError, suggest
from tollens.learners import MLP, Valiant

PAPER_LAYERS = (200, 100)

_BUILT_IN: dict[str, Callable[[Sequence[int], int], Any]] = {
    "mlp": lambda layers, k: MLP(tuple(layers)),
    "mlp-logistic": lambda layers, k: MLP(tuple(layers), "logistic"),
    "mlp-tanh": lambda layers, k: MLP(tuple(layers), "tanh"),
    "valiant": lambda layers, k: Valiant(k),
    "tree": lambda layers, k: import_module("sklearn.tree").DecisionTreeClassifier(),
    "forest": lambda layers, k: import_module("sklearn.ensemble").RandomForestClassifier(),
}


def learner(name: str, *, layers: Sequence[int] = PAPER_LAYERS, k: int = 3) -> Any:
    """The estimator that `--learner NAME` stands for: a built-in one, or `package.module:factory`."""
    if ":" in name:
        return imported(name)
    if name.lower() not in _BUILT_IN:
        hint = suggest(name, _BUILT_IN)
        raise InputError(f"there is no learner {name!r}{hint} (for your own, write package.module:factory)")
    return _BUILT_IN[name.lower()](layers, k)


def imported(name: str, what: str = "learner") -> Any:
    """What the factory `package.module:factory` returns."""
    module, _, attribute = name.partition(":")
    if str(Path.cwd()) not in sys.path:  # as for `python -m`; last, so that it hides no installed package
        sys.path.append(str(Path.cwd()))
    try:
        factory: Any = reduce(getattr, attribute.split("."), import_module(module))
        return factory() if isinstance(factory, type) or not hasattr(factory, "fit") else factory
    except Exception as error:
        raise InputError(f"cannot make the {what} {name!r}: {type(error).__name__}: {error}") from None


def learners_of(given: Any) -> dict[str, Any]:
    """Estimators by name, from a mapping, or from one or several names or estimators."""
    if not isinstance(given, Mapping):
        several = isinstance(given, Iterable) and not isinstance(given, str) and not hasattr(given, "fit")
        items = list(given) if several else [given]
        given = {item if isinstance(item, str) else type(item).__name__: item for item in items}
        if len(given) < len(items):
            raise InputError("two learners have one name; give a dict of names and estimators")
    if not given:
        raise InputError("a study needs a learner")
    found = {str(name): learner(item) if isinstance(item, str) else item for name, item in given.items()}
    for name, estimator in found.items():
        _check(name, estimator)
    return found


def _check(name: str, estimator: Any) -> None:
    """Refuse at once what would fail on every formula."""
    if isinstance(estimator, type) or not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
        raise InputError(f"the learner {name!r} must be an object with fit and predict, not {estimator!r}")
    if hasattr(estimator, "_parameter_constraints"):
        try:
            estimator._validate_params()
        except ValueError as error:
            raise InputError(f"the learner {name!r}: {error}") from None


def seeder(estimator: Any) -> Callable[[int], Any]:
    """A function from a seed to an unfitted copy. A `random_state` that the user has set is kept."""
    parameters = estimator.get_params() if hasattr(estimator, "get_params") else {}
    unset = [name for name, value in parameters.items() if name.endswith("random_state") and value is None]

    def make(seed: int) -> Any:
        if isinstance(
            estimator, MLP
        ):  # flat and never refitted in place; `clone` costs a tenth of a small fit
            return MLP(**parameters | dict.fromkeys(unset, seed))
        copy = clone(estimator, safe=False)
        return copy.set_params(**dict.fromkeys(unset, seed)) if unset else copy

    return make


def describe(value: Any, depth: int = 0) -> Any:
    """Settings as JSON that is the same in every process, for comparison with a stored study's."""
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float | np.generic):
        return value if isinstance(value, float) and np.isfinite(value) else str(value)
    if isinstance(value, np.ndarray) and value.dtype != object:
        return hashlib.sha256(value.tobytes()).hexdigest()[:16]
    if hasattr(value, "__qualname__"):
        return f"{value.__module__}.{value.__qualname__}"
    if depth > 12:
        return type(value).__name__
    if isinstance(value, Mapping):
        return {str(key): describe(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        items = [describe(item, depth + 1) for item in value]
        return items if isinstance(value, list | tuple) else sorted(items, key=str)
    if hasattr(value, "get_params"):
        return {"type": type(value).__name__, **describe(value.get_params(deep=False), depth)}
    if hasattr(value, "__dict__") and not isinstance(value, partial):
        return {"type": type(value).__name__, **describe(vars(value), depth + 4)}
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))
