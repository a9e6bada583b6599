"""Fitted scikit-learn models as functions on tensors."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tollens.theory.elements import Elements, tensors
from tollens.theory.logic.logarithms import logit


def is_estimator(function: Any) -> bool:
    return not callable(function) and (hasattr(function, "predict_proba") or hasattr(function, "predict"))


class Estimator:
    """A copy of a fitted model, read as `kind`. Its arguments are flattened and set side by side.

    The kinds are those of a `Head`, with "truth" for one predicate and "value" for plain predictions. A
    predicate reads the class of its own name if there is one. Otherwise the classes are taken in order, and
    one predicate reads the positive class. No gradient passes through it.
    """

    def __init__(self, model: Any, kind: str, names: tuple[str, ...]) -> None:
        self.model, self.kind, self.names = copy.deepcopy(model), kind, names

    def __call__(self, *arguments: Elements) -> Tensor:
        parts = [part for argument in arguments for part in tensors(argument)]
        features: Any = torch.cat(
            [part.detach().reshape(len(part), -1).cpu().double() for part in parts], 1
        ).numpy()
        if hasattr(self.model, "feature_names_in_"):
            import pandas as pd

            features = pd.DataFrame(features, columns=self.model.feature_names_in_)
        values = torch.from_numpy(np.array(self._read(features), dtype=float))
        if self.kind in ("sigmoid", "softmax"):
            values = logit(values, self.kind)
        return values.to(parts[0].device, torch.promote_types(parts[0].dtype, torch.float32))

    def _read(self, features: Any) -> Any:
        classes = getattr(self.model, "classes_", None)
        if self.kind == "value" or classes is None:
            return self.model.predict(features)
        if hasattr(self.model, "predict_proba"):
            scores = self.model.predict_proba(features)
        elif (scores := self.model.predict(features)).ndim == 1:
            scores = scores[:, None] == classes
        if isinstance(scores, list):  # a model with several outputs gives one array for each
            return np.stack(list(map(_positive, scores, classes)), axis=1)
        known = [str(label) for label in classes]
        if self.names and set(self.names) <= set(known):
            return scores[:, [known.index(name) for name in self.names]]
        return _positive(scores, classes)[:, None] if len(self.names) == 1 and len(known) <= 2 else scores


def _positive(scores: Any, classes: Any) -> Any:
    """The last of two classes. A model that has seen only one may have seen only 0."""
    return scores[:, -1] * (len(classes) > 1 or bool(classes[0]))
