"""Figures: records and arrays in, a matplotlib figure out. matplotlib loads with the first of them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
