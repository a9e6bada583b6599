"""The learners of a study: built-in ones by name, the user's by import path, and their seeding."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import Any

from tollens.core.errors import InputError, suggest

PAPER_LAYERS = (200, 100)

_BUILT_IN: dict[str, Callable[[Any, Sequence[int], int], Any]] = {
    "mlp": lambda ours, layers, k: ours.MLP(tuple(layers)),
    "mlp-logistic": lambda ours, layers, k: ours.MLP(tuple(layers), "logistic"),
    "mlp-tanh": lambda ours, layers, k: ours.MLP(tuple(layers), "tanh"),
    "valiant": lambda ours, layers, k: ours.Valiant(k),
    "tree": lambda ours, layers, k: import_module("sklearn.tree").DecisionTreeClassifier(),
    "forest": lambda ours, layers, k: import_module("sklearn.ensemble").RandomForestClassifier(),
}


def learner(name: str, *, layers: Sequence[int] = PAPER_LAYERS, k: int = 3, public: bool = False) -> Any:
    """The learner that `--learner NAME` stands for: a built-in one, or `package.module:factory`.

    A study only fits and predicts, so ours come without scikit-learn unless the `public` ones are asked for.
    """
    if ":" in name:
        return imported(name)
    if name.lower() not in _BUILT_IN:
        hint = suggest(name, _BUILT_IN)
        raise InputError(f"there is no learner {name!r}{hint} (for your own, write package.module:factory)")
    ours = import_module("tollens.learners" if public else "tollens.learners.plain")
    return _BUILT_IN[name.lower()](ours, layers, k)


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


def fresh(estimator: Any, seed: int | None = None) -> Any:
    """An unfitted copy, in which each `random_state` that the user has left at None is `seed`."""
    is_mlp = type(estimator).__module__ == "tollens.learners.mlp"  # `clone` costs a tenth of its small fits
    if is_mlp or not hasattr(estimator, "get_params"):
        copy = deepcopy(replace(estimator) if is_mlp else estimator)
        if getattr(copy, "__dict__", {}).get("random_state", 0) is None:
            copy.random_state = seed
        return copy
    from sklearn.base import clone

    copy = clone(estimator)
    unset = [
        name for name, value in copy.get_params().items() if name.endswith("random_state") and value is None
    ]
    return copy.set_params(**dict.fromkeys(unset, seed)) if unset else copy
