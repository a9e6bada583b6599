"""Fitted scikit-learn models as functions on tensors."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tollens.theory.logic.logspace import logit


def is_estimator(function: Any) -> bool:
    return not callable(function) and (hasattr(function, "predict_proba") or hasattr(function, "predict"))


class Estimator:
    """A copy of a fitted model, read as `kind`. Its arguments are flattened and set side by side.

    The kinds are those of a `Head`, with "truth" for a binary classifier's positive class and "value" for
    plain predictions. No gradient passes through it.
    """

    def __init__(self, model: Any, kind: str) -> None:
        self.model = copy.deepcopy(model)
        self.kind = kind

    def __call__(self, *arguments: Tensor) -> Tensor:
        columns = [argument.detach().reshape(len(argument), -1).cpu().double() for argument in arguments]
        features: Any = torch.cat(columns, dim=1).numpy()
        if hasattr(self.model, "feature_names_in_"):
            import pandas as pd

            features = pd.DataFrame(features, columns=self.model.feature_names_in_)
        dtype = torch.promote_types(arguments[0].dtype, torch.float32)
        return self._read(features).to(arguments[0].device, dtype)

    def _read(self, features: Any) -> Tensor:
        if self.kind == "value":
            return torch.from_numpy(np.array(self.model.predict(features), dtype=float))
        if hasattr(self.model, "predict_proba"):
            scores = self.model.predict_proba(features)
        elif (scores := self.model.predict(features)).ndim == 1 and hasattr(self.model, "classes_"):
            scores = scores[:, None] == self.model.classes_
        if isinstance(scores, list):  # a model with several outputs gives one array for each
            scores = np.stack([output[:, -1] for output in scores], axis=1)
        truth = torch.from_numpy(np.array(scores, dtype=float))
        if self.kind == "truth":
            return truth[:, 1] if truth.shape[1:] == (2,) else truth
        return truth if self.kind == "probability" else logit(truth, self.kind)
