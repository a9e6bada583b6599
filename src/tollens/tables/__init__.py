"""Fit, predict and check on a user's table. Names load on first use, so `check` never loads torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tollens.tables.checking import check_file as check_file
    from tollens.tables.classifier import RuleClassifier as RuleClassifier
    from tollens.tables.commands import fit_file as fit_file
    from tollens.tables.commands import predict_file as predict_file
    from tollens.tables.zoo import zoo_comparison as zoo_comparison

_HOME = {
    "RuleClassifier": "classifier",
    "check_file": "checking",
    "fit_file": "commands",
    "predict_file": "commands",
    "zoo_comparison": "zoo",
}
__all__ = list(_HOME)


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOME[name]}"), name)
