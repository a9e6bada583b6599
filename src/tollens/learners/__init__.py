"""Learners of Boolean functions, as scikit-learn estimators."""

from tollens.learners.mlp import MLP
from tollens.learners.valiant import Valiant

__all__ = ["MLP", "Valiant"]
