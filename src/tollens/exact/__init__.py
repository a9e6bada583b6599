"""Rules that always hold: a compiled circuit as a torch module.

`RuleLayer` loads on first use, so that checking a table against rules never loads torch.
"""

from typing import TYPE_CHECKING, Any

from tollens.exact.errors import ContradictionError, NoValidOutputError
from tollens.exact.verdicts import Verdicts

if TYPE_CHECKING:
    from tollens.exact.layer import RuleLayer

__all__ = ["ContradictionError", "NoValidOutputError", "RuleLayer", "Verdicts"]


def __getattr__(name: str) -> Any:
    if name != "RuleLayer":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from tollens.exact.layer import RuleLayer

    return RuleLayer
