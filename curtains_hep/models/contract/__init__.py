"""What a generator or classifier is given, and what it must give back."""

from curtains_hep.models.contract.base import Checkpoint, Context, Plugin
from curtains_hep.models.contract.classifier import Candidate, Classifier, Sample
from curtains_hep.models.contract.generator import Generator, Region, Request, TrainingData

__all__ = [
    "Candidate",
    "Checkpoint",
    "Classifier",
    "Context",
    "Generator",
    "Plugin",
    "Region",
    "Request",
    "Sample",
    "TrainingData",
]
