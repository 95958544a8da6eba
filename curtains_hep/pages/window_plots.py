"""The plots of one window, with their captions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from curtains_hep.pages import plots, stored
from curtains_hep.pages.content import Plot, fixed, percent
from curtains_hep.pages.gallery import Gallery
from curtains_hep.pages.verdict import selection_of
from curtains_hep.results.display import Display
from curtains_hep.results.scan import Spectrum, WindowResult
from curtains_hep.runs.folder import RunFolder
from curtains_hep.windows import Band

__all__ = ["WindowPlots"]

# By default, and with every plot asked for. A corner plot of n features has n(n + 1)/2 cells.
_CORNER_FEATURES = {"main": 5, "all": 12}
_SELECTED_FEATURES = {"main": 2, "all": 12}


@dataclass(frozen=True)
class WindowPlots:
    """Adds a window's plots to the gallery. A method yields nothing where the window lacks the material."""

    window: WindowResult
    folder: RunFolder
    gallery: Gallery

    @cached_property
    def display(self) -> Display:
        """What the window's steps stored for plots."""
        return stored.load_display(self.folder, self.window)

    @property
    def sr(self) -> Band:
        """The signal region."""
        return Band(self.window.low, self.window.high)

    @property
    def where(self) -> str:
        """The signal region in words."""
        return self.gallery.labels.range(self.window.low, self.window.high)

    def selected_spectrum(self, name: str, efficiency: float | None) -> Iterator[Plot]:
        """The spectrum without a peak, after the cut nearest to ``efficiency`` or else the best one."""
        fractions, cuts = self.display.pass_fractions, [cut.efficiency for cut in self.window.cuts]
        efficiency = efficiency or (self.window.best.efficiency if self.window.best else None)
        if not (fractions and cuts and efficiency):
            return
        efficiency = cuts[np.argmin(np.abs(np.log(np.divide(cuts, efficiency))))]
        used = fractions.total > 0
        if stored.generator_region(self.folder) == "none":
            # An idealised template is stored as one more bin, beside the signal region.
            used &= self.sr.contains((fractions.edges[1:] + fractions.edges[:-1]) / 2)
        first, last = np.flatnonzero(used)[[0, -1]]
        observed, fitted = (
            (fractions.total * shares[cuts.index(efficiency)])[first : last + 1].tolist()
            for shares in (fractions.observed, fractions.fitted)
        )
        spectrum = Spectrum(
            edges=fractions.edges[first : last + 2].tolist(),
            observed=observed,
            errors=np.sqrt(np.abs(observed)).tolist(),
            background=fitted,
            peak=(0.0,) * len(fitted),
        )
        selection, hidden = f"{selection_of(efficiency)} in {self.where}", self.folder.config.hidden
        yield self.gallery.add(
            name,
            partial(plots.mass.selected_spectrum, spectrum, selection, self.gallery.labels, hidden),
            "The events that the window's classifier selects, with the expected background. "
            "Weighted events are shown as their effective number.",
        )

    def selected_features(self, first: Sequence[str]) -> Iterator[Plot]:
        """The features of the selected events: those named in ``first``, then the narrowest."""
        excess, data, template = (
            self.window.excess,
            self.display.selected_data,
            self.display.selected_template,
        )
        if not (excess and data and template is not None):
            return
        cut = next(cut for cut in self.window.cuts if cut.efficiency == excess.efficiency)
        expected, labels = data.weights.sum() * cut.expected / cut.observed, self.gallery.labels
        ranks = {name: rank for rank, name in enumerate(first)}
        features = sorted(excess.features, key=lambda item: (ranks.get(item.name, len(ranks)), item.share))
        for feature in features[: _SELECTED_FEATURES[labels.style.plots]]:
            before = self.display.data.get("SR")
            yield self.gallery.add(
                f"{self.sr}/selected-{data.names.index(feature.name) + 1}",
                partial(plots.window.selected, feature.name, data, template, before, expected, labels),
                f"{feature.name} after the cut at {selection_of(excess.efficiency)}. The central 68% lie "
                f"from {feature.low:.4g} to {feature.high:.4g}, where {percent(feature.share)} of the window "
                "does. Histograms are scaled to the expected background. The outer bins hold the overflow.",
            )

    def corners(self, every_band: bool) -> Iterator[Plot]:
        """Template against data in each band, or in the one that tells most."""
        labels, bands = self.gallery.labels, list(self.display.data)
        most = _CORNER_FEATURES[labels.style.plots if every_band else "main"]
        for band in bands if every_band else ["SR"] if "SR" in bands else bands[:1]:
            data, template = self.display.data[band], self.display.template.get(band)
            if not (data and template):
                continue
            caption = f"Closure AUC {fixed(self.window.closure.get(band), 3)}. Contours enclose 50% and 90%."
            if len(data.names) > most:
                caption += f" The {most} features that differ most."
            draw = partial(plots.corner.corner, data, template, f"{band} of {self.where}", most, labels)
            plot = self.gallery.add(f"{self.sr}/corner-{band}", draw, caption)
            yield replace(plot, wide=min(most, len(data.names)) > _CORNER_FEATURES["main"] + 2)

    def background(self) -> Iterator[Plot]:
        """The fit of the pass fractions, and that of the side-bands' masses."""
        window, labels = self.window, self.gallery.labels
        if (fractions := self.display.pass_fractions) and window.cuts:
            cuts = [cut.efficiency for cut in window.cuts]
            yield self.gallery.add(
                f"{self.sr}/pass-fraction",
                partial(plots.window.pass_fractions, fractions, cuts, self.sr, labels),
                "The line is the expectation. It is fitted outside the shaded signal region, or set by an "
                "idealised template.",
            )
        bands = self.folder.config.window(self.sr)
        if (fit := window.mass_fit) and not self.folder.config.hidden.overlaps(bands.inner):
            yield self.gallery.add(
                f"{self.sr}/mass-fit",
                lambda: plots.window.mass_fit(fit, stored.load_events(self.folder), bands, labels),
                "The dijet function, fitted to the side-bands.",
            )
