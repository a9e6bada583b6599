"""Tollens connects logic and neural networks.

Names load on first use, so `import tollens` loads neither torch nor Numba.
"""

from importlib import import_module
from typing import Any

_EXPORTS = {
    "core.errors": ["InputError", "LimitError", "TollensError", "UnsatisfiableError"],
    "boolean": ["Cnf", "count", "sample"],
    "studies": ["study"],
}
_HOME = {name: module for module, names in _EXPORTS.items() for name in names}


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module 'tollens' has no attribute {name!r}")
    return getattr(import_module(f"tollens.{_HOME[name]}"), name)
