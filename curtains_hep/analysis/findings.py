"""An excess of one window, cross-examined: from the plain bump hunt, or from the classifier."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from curtains_hep.config import Config
from curtains_hep.events import Array, Events
from curtains_hep.results.base import Result
from curtains_hep.results.scan import Check
from curtains_hep.stats.background import Background
from curtains_hep.stats.binning import Counts, MassBins, bin_sums
from curtains_hep.stats.comb import FineSpectrum, between_steps
from curtains_hep.stats.shapes import contest, survives_step
from curtains_hep.stats.span import usable_span
from curtains_hep.windows import Band, Bands, Window

__all__ = ["Finding", "examine_shape", "inclusive_z", "plain_hunt", "spectrum_counts"]

_RIVALS = {
    "swell": ("Is it a peak?", "a swell wider than the window"),
    "edge": ("Does it stay under another background model?", "a background with a step or a turn-on"),
    "neighbour": ("Is it in this window?", "a peak beside the window"),
}
_FEWEST_BINS_A_SIDE = 2
_FLAG_EVENTS = 10
# Next to nothing is smeared by more than this many standard deviations.
_SMEARED = 4.0
# A turn-on and a falling spectrum make a hump, which a peak may fit a little better by chance. A true peak's
# lead grows with z², so it must reach this share of that, up to a lead that chance does not give.
_LEAD_SHARE, _AMPLE_LEAD = 0.12, 12.0
# A mild turn-on shows no sign of itself but the excess, so a bare win over one is never enough.
_LEAD_OVER_EDGE = 3.0


class Finding(Result):
    """An excess of one window, before it is merged with those of the neighbours."""

    z: float
    """Its local significance, had it passed every check."""
    checks: tuple[Check, ...]
    mass: float
    width: float
    events: float
    """With `mass` and `width`, a first estimate of its peak."""
    elsewhere: bool
    """Whether it is only the flank of a peak beside the window."""
    close: bool = False
    """Whether its peak beat every other shape, if perhaps by too little."""
    span: tuple[float, float]
    gaps: tuple[tuple[float, float], ...]
    """The masses within `span` that its background was not fitted to."""
    efficiency: float | None = None
    features: tuple[str, ...] = ()
    description: str = "all events, without any cut"

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    @property
    def claim(self) -> float:
        """What the window reports: an excess that fails a check has p = ½."""
        return self.z if self.passed else 0.0


def examine_shape(
    z: float, background: Background, priors: Sequence[float], sr: Band, suspect: bool = False
) -> Finding:
    """Put one selection's excess to the checks that need its masses alone.

    Where the background is steep, or ``suspect`` for another reason, the peak must win them clearly.
    """
    outcome, checks = contest(background, priors), []
    least_lead = min(_LEAD_SHARE * z**2, _AMPLE_LEAD) if suspect or outcome.steep else 0.0
    margin = max(outcome.margin, least_lead)
    for kind, (question, rival) in _RIVALS.items():
        lead, needed = outcome.leads[kind], max(margin, _LEAD_OVER_EDGE * (kind == "edge"))
        passed = lead > needed
        verdict = "better" if lead > 0 else "worse"
        answer = f"a peak in the window fits {verdict} than {rival}, by {abs(lead):.0f} in χ²"
        if 0 < lead <= needed:
            answer += f", and {needed:.0f} is needed"
        if not passed and kind != "neighbour" and outcome.towers:
            passed, answer = True, "it is over twice as high as the trend of either side would have it"
        if kind == "swell" and outcome.dip:
            passed, answer = False, "it is the shoulder of a dip, which fits better than any peak"
        checks.append(
            Check(question=question, passed=passed, answer=f"{'Yes' if passed else 'No'}: {answer}.")
        )
    stands, share = survives_step(background)
    answer = f"{'Yes' if stands else 'No'}: {share:.0%} of it is left if the background takes a step."
    checks.append(Check(question="Does it stand above both sides?", passed=stands, answer=answer))
    counts = background.counts
    edges, unused = counts.bins.edges, counts.total[0] == 0
    excess = counts.unit * (counts.passed - counts.total * background.expectation().fractions)
    return Finding(
        z=z,
        checks=tuple(checks),
        mass=sr.centre + outcome.place * sr.width,
        width=outcome.width * sr.width,
        events=excess[0, counts.bins.inside].sum(),
        span=(edges[0], edges[-1]) if counts.bins.interpolates else (sr.low, sr.high),
        elsewhere=outcome.leads["neighbour"] <= min(margin, *outcome.leads.values()),
        close=stands and not outcome.dip and min(outcome.leads.values()) > 0,
        gaps=tuple(zip(edges[:-1][unused], edges[1:][unused], strict=True)),
    )


def spectrum_counts(events: Events, window: Window, config: Config) -> Counts:
    """The mass spectrum over the usable span of a window. It reads no feature."""
    near = window.span.contains(events.mass)
    mass, weights = events.mass[near], events.weights[near]
    priors = config.statistics.spectrum_priors
    edges = MassBins.across(window, usable_span(mass, weights, window), priors).edges
    bins = MassBins.with_edges(window, between_steps(edges, mass), priors)
    hidden = [*config.hidden, *_flagged(mass, window)]
    fine = FineSpectrum.around(window.sr, events.mass, events.weights)
    if not (smearing := fine.smearing()):
        return Counts.of_spectrum(bins, *bin_sums(bins.edges, mass, weights), Bands(hidden))
    # Smearing spreads what is hidden, and turns the ends of the spectrum into slopes.
    hidden += [Band(-np.inf, fine.ends.low), Band(fine.ends.high, np.inf)]
    margin = _SMEARED * smearing
    widened = Bands(Band(band.low - margin, band.high + margin) for band in hidden)
    sums, squares = fine.smeared_sums(bins.edges, smearing)
    return Counts.of_spectrum(bins, sums, squares, widened)


def _flagged(mass: Array, window: Window) -> list[Band]:
    """A value in the window that is far more common than any other. It is a flag, and not a measured mass."""
    values, counts = np.unique(mass[window.sr.contains(mass)], return_counts=True)
    *_, second, first = np.sort(np.r_[0, 0, counts])
    if first < _FLAG_EVENTS + 3 * second:
        return []
    return [Band(value := float(values[counts.argmax()]), np.nextafter(value, np.inf))]


def plain_hunt(spectrum: Counts, window: Window, config: Config) -> tuple[float | None, Finding | None]:
    """The local significance of a peak in the spectrum without any cut, and the excess if it was examined.

    There is none where the spectrum is cut off or hidden so close by that no peak could fall on both sides.
    """
    model, seen = config.statistics, spectrum.bins.offsets[spectrum.total[0] > 0]
    if min(np.count_nonzero(side * seen > 0.5) for side in (-1, 1)) < _FEWEST_BINS_A_SIDE:
        return None, None
    background = Background.choose(spectrum, model.spectrum_priors)
    z = float(background.significances(model.peak_width)[0])
    if z <= model.examine_above:
        return z, None
    finding = examine_shape(z, background, model.spectrum_priors, window.sr, suspect=True)
    return finding.claim, finding


def inclusive_z(events: Events, window: Window, config: Config) -> float | None:
    """The plain bump hunt's local significance, as a scan would report it."""
    return plain_hunt(spectrum_counts(events, window, config), window, config)[0]
