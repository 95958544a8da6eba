"""Plain CWoLa: the side-bands themselves are the template."""

from curtains_hep.events import Arrays, Template
from curtains_hep.models.contract import Generator, Request, TrainingData

__all__ = ["Sidebands"]


class Sidebands(Generator):
    """Side-band events with their features untouched. It closes only if no feature drifts with the mass."""

    references = ("arXiv:1805.02664",)

    def fit(self, data: TrainingData) -> None:
        """There is nothing to learn."""

    def sample(self, request: Request) -> Template:
        return request.moved(request.sources.features)

    def state(self) -> Arrays:
        return {}

    def load_state(self, state: Arrays) -> None:
        """There is nothing to restore."""
