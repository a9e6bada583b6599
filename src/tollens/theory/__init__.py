"""Training with rules: declarations, logics, the planner, and staged training."""

from tollens.theory.declarations import (
    Classes,
    Constraint,
    Constraints,
    Domain,
    Function,
    Individual,
    Labels,
    PointwiseConstraint,
    Predicate,
    Relation,
    Rows,
    Slice,
    TruthTable,
)
from tollens.theory.explanation import Explanation
from tollens.theory.logic.aggregators import LogMeanExp, PMean
from tollens.theory.logic.logics import Logic
from tollens.theory.reporting import Report
from tollens.theory.similarity import Cosine, Exponential, Gaussian, InverseDistance, Overlap
from tollens.theory.theory import Theory
from tollens.theory.training.collective import infer
from tollens.theory.training.history import History
from tollens.theory.training.loop import train
from tollens.theory.training.stages import Adaptive, Ramp, Stage

__all__ = [
    "Adaptive",
    "Classes",
    "Constraint",
    "Constraints",
    "Cosine",
    "Domain",
    "Explanation",
    "Exponential",
    "Function",
    "Gaussian",
    "History",
    "Individual",
    "InverseDistance",
    "Labels",
    "LogMeanExp",
    "Logic",
    "Overlap",
    "PMean",
    "PointwiseConstraint",
    "Predicate",
    "Ramp",
    "Relation",
    "Report",
    "Rows",
    "Slice",
    "Stage",
    "Theory",
    "TruthTable",
    "infer",
    "train",
]
