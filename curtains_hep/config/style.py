"""The settings of the figures."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, field_validator

from curtains_hep.config.base import Options, Positive

__all__ = ["StyleOptions"]

_EXPERIMENTS = {name.lower(): name for name in ("ALICE", "ATLAS", "CMS", "LHCb")}
# No collider that is even planned goes beyond this many TeV, so a larger number was typed in GeV.
_MOST_TEV = 150


def _drawable(text: str) -> str:
    """Refuse bad mathematics now, since it would otherwise stop the page at the end of the run."""
    if "$" in text:
        # matplotlib takes half a second to load, and most settings have no mathematics.
        from matplotlib.mathtext import MathTextParser

        try:
            MathTextParser("path").parse(text)
        except (ValueError, RecursionError):
            raise ValueError(r"matplotlib cannot draw its mathematics; a plain dollar sign is \$") from None
    return text


Text = Annotated[str, Field(max_length=120, coerce_numbers_to_str=True), AfterValidator(_drawable)]


class StyleOptions(Options):
    """How figures look and are labelled."""

    experiment: Literal["ALICE", "ATLAS", "CMS", "LHCb"] | None = None
    """The experiment whose mplhep style and name the figures carry."""
    label: Text = ""
    """The words after the experiment's name, such as `Preliminary`."""
    luminosity: Positive | None = None
    """The integrated luminosity that the figures state, in fb⁻¹."""
    sqrt_s: Positive | None = None
    """The collision energy that the figures state, in TeV."""
    labels: dict[str, Text] = Field(default_factory=dict)
    """Axis labels for the resonant variable and the features, as `column: label`. `$...$` is mathematics."""
    units: dict[str, Text] = Field(default_factory=dict)
    """Their units, as `column: unit`. A unit is only written; it converts nothing."""
    plots: Literal["main", "all"] = "main"
    """`all` adds the plots of detail to the page, such as those of each band and of further windows."""

    @field_validator("experiment", mode="before")
    @classmethod
    def _any_case(cls, experiment: Any) -> Any:
        return _EXPERIMENTS.get(str(experiment).lower(), experiment)

    @field_validator("sqrt_s")
    @classmethod
    def _in_tev(cls, energy: float | None) -> float | None:
        if energy and energy > _MOST_TEV:
            raise ValueError(f"it is in TeV, so write {energy / 1000:g}")
        return energy
