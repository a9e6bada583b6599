"""Studies of what learners learn from Boolean formulas: protocols, execution, results and reports."""

from tollens.studies.datasets import Dataset, Sampling
from tollens.studies.paper import reproduce
from tollens.studies.protocols import HoldOut, KFold, LearningCurve, NeuronSearch
from tollens.studies.running import study
from tollens.studies.summaries import summarise

__all__ = [
    "Dataset",
    "HoldOut",
    "KFold",
    "LearningCurve",
    "NeuronSearch",
    "Sampling",
    "reproduce",
    "study",
    "summarise",
]
