"""Rules that always hold: a compiled circuit as a torch module.

`RuleLayer` loads on first use, so that checking a table against rules never loads torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
