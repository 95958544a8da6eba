"""Where tasks run: in this process, on local Dask workers, on the user's Dask cluster, or on HTCondor.

``__init__.pyi`` lists the kinds. Each is imported on first use, so a run in one process loads no Dask.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
