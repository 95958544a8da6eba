"""Runs on HTCondor. What needs Dask is imported on first use, so that ``status`` and ``cancel`` are quick."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
