from .checking import check_file
from .classifier import RuleClassifier
from .commands import fit_file, predict_file
from .zoo import zoo_comparison

__all__ = ["RuleClassifier", "check_file", "fit_file", "predict_file", "zoo_comparison"]
