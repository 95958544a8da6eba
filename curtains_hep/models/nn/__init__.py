"""The parts of neural networks. Each is imported when it is first used, since torch takes seconds to load."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
