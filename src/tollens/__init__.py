"""Tollens connects logic and neural networks.

The names in `__init__.pyi` load on first use, so `import tollens` loads neither torch nor Numba.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
