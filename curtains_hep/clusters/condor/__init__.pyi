from .cluster import CondorCluster
from .job import describe

__all__ = ["CondorCluster", "describe"]
