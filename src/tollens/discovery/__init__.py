"""Learning the constraints themselves: audit a model, extract its formula, mine rules from data.

The names in `__init__.pyi` load on first use, so that `mine` does not wait for scikit-learn.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
