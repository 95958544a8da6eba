"""The studies, by the name that a run folder and the command know them by."""

from curtains_hep.pages.content import Summary
from curtains_hep.results.base import Result
from curtains_hep.runs.manifest import Kind
from curtains_hep.studies.base import Study
from curtains_hep.studies.calibrate import Calibrate
from curtains_hep.studies.compare import Compare
from curtains_hep.studies.limits import Limits
from curtains_hep.studies.scan import Scan

__all__ = ["STUDIES", "summarise"]

STUDIES: dict[Kind, type[Study]] = {
    "scan": Scan,
    "compare": Compare,
    "calibrate": Calibrate,
    "limits": Limits,
}


def summarise(result: Result) -> Summary:
    """The verdict and table of any study's result."""
    study = next(study for study in STUDIES.values() if isinstance(result, study.result_type))
    return study.summarise(result)
