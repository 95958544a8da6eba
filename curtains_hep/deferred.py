"""Heavy libraries that are imported when they are first used."""

from importlib import import_module
from typing import Any

__all__ = ["Deferred"]


class Deferred:
    """Stands for a module.

    ``lazy_loader.load`` would enter it in ``sys.modules``, where pydantic and SciPy wake whatever they find.
    """

    def __init__(self, name: str) -> None:
        self.__name = name

    def __getattr__(self, attribute: str) -> Any:
        # doctest and pickle probe for special names, which is no use of the module.
        if attribute.startswith("_"):
            raise AttributeError(attribute)
        return getattr(import_module(self.__name), attribute)
