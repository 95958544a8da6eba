from .condor.cluster import CondorCluster
from .dask import UserDask
from .inprocess import InProcess
from .local import LocalDask

__all__ = ["CondorCluster", "InProcess", "LocalDask", "UserDask"]
