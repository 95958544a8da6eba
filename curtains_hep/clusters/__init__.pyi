from .condor.system import HTCondor
from .dask import UserDask
from .inprocess import InProcess
from .local import LocalDask

__all__ = ["HTCondor", "InProcess", "LocalDask", "UserDask"]
