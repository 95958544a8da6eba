"""The ``curtains-hep`` command.

``__init__.pyi`` lists what the verbs need beyond their flags. It is imported on first use, so that ``--help``
loads nothing heavy.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
