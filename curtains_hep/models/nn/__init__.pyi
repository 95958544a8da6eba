from .flows import AffineAutoregression, Flow, SplineAutoregression, SplineCoupling
from .perceptron import Perceptron
from .sinkhorn import sinkhorn_loss, temperatures
from .stack import evaluate, restore
from .training import differentiate, train_stack

__all__ = [
    "AffineAutoregression",
    "Flow",
    "Perceptron",
    "SplineAutoregression",
    "SplineCoupling",
    "differentiate",
    "evaluate",
    "restore",
    "sinkhorn_loss",
    "temperatures",
    "train_stack",
]
