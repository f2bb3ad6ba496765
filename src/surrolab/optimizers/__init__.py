"""Optimization algorithms, their ask/tell protocol and the journal's storage."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
