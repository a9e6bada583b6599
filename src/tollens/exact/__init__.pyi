from .errors import ContradictionError, NoValidOutputError
from .layer import RuleLayer
from .verdicts import Verdicts

__all__ = ["ContradictionError", "NoValidOutputError", "RuleLayer", "Verdicts"]
