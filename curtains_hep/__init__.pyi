from .analysis.templates import TrainedGenerator
from .api import calibrate, compare, demo, limits, report, resume, scan, submit
from .clusters.batch import Submission
from .config import Config, Options, load_config
from .errors import ConfigError, CurtainsError, InputError, PluginError, RunError
from .events import Events, Template
from .io.convert import convert
from .io.fetch import fetch
from .io.read import read_events
from .io.simulator import simulate
from .models.contract import (
    Candidate,
    Checkpoint,
    Classifier,
    Context,
    Generator,
    Request,
    Sample,
    TrainingData,
)
from .models.contract.conformance import check_classifier, check_generator
from .models.nn.networks import apply_network, load_network, network_state, train_network
from .models.nn.options import TrainingOptions
from .models.registry import plugins, register_classifier, register_generator
from .models.scaling import Scaling
from .models.weights import positive_weights
from .results.calibrate import CalibrateResult
from .results.compare import CompareResult
from .results.limits import LimitsResult
from .results.scan import BinResult, CutResult, Excess, GlobalResult, ScanResult, WindowResult
from .studies.driver import IncompleteRun
from .studies.export import export
from .studies.loaded import LoadedResult, LoadedScan, load
from .studies.standalone import fit_generator
from .studies.status import RunStatus, cancel, status
from .studies.trained import TrainedScan
from .windows import Band, Window

__version__: str

__all__ = [
    "Band",
    "BinResult",
    "CalibrateResult",
    "Candidate",
    "Checkpoint",
    "Classifier",
    "CompareResult",
    "Config",
    "ConfigError",
    "Context",
    "CurtainsError",
    "CutResult",
    "Events",
    "Excess",
    "Generator",
    "GlobalResult",
    "IncompleteRun",
    "InputError",
    "LimitsResult",
    "LoadedResult",
    "LoadedScan",
    "Options",
    "PluginError",
    "Request",
    "RunError",
    "RunStatus",
    "Sample",
    "Scaling",
    "ScanResult",
    "Submission",
    "Template",
    "TrainedGenerator",
    "TrainedScan",
    "TrainingData",
    "TrainingOptions",
    "Window",
    "WindowResult",
    "apply_network",
    "calibrate",
    "cancel",
    "check_classifier",
    "check_generator",
    "compare",
    "convert",
    "demo",
    "export",
    "fetch",
    "fit_generator",
    "limits",
    "load",
    "load_config",
    "load_network",
    "network_state",
    "plugins",
    "positive_weights",
    "read_events",
    "register_classifier",
    "register_generator",
    "report",
    "resume",
    "scan",
    "simulate",
    "status",
    "submit",
    "train_network",
]
