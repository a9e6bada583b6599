from .check_command import check_file
from .classifier import RuleClassifier
from .fit_command import fit_file
from .predict_command import predict_file
from .zoo import zoo_comparison

__all__ = ["RuleClassifier", "check_file", "fit_file", "predict_file", "zoo_comparison"]
