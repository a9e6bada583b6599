"""Fit, predict and check on a user's table. Names load on first use, which keeps start-up short."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
