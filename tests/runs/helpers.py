"""Run folders made by hand."""

from curtains_hep.runs.folder import RunFolder, claim
from curtains_hep.runs.manifest import Manifest


def planned_folder(path, config, plan=None):
    """A new scan's folder that holds the records ``plan``, and no step."""
    with claim(path) as claimed:
        folder = RunFolder.begin(claimed, Manifest(kind="scan", config=config))
        folder.store_plan(folder.manifest, plan or {})
    return folder
