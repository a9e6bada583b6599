"""Boolean formulas: reading, generating, compiling, counting and sampling them.

The names in `__init__.pyi` load on first use, so a command imports only the routes that it takes.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
