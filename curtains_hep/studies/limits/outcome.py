"""From one signal's finished trials to its limits, thresholds and workspaces."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import Any

import numpy as np

from curtains_hep.config.limits import LimitsOptions
from curtains_hep.results.limits import CurvePoint, InclusiveLimits, Limit, Strength, Systematic, Threshold
from curtains_hep.results.scan import CutResult, WindowResult
from curtains_hep.stats.limits import (
    BAND,
    Background,
    Curve,
    cls_curve,
    equivalent_yield,
    expected_cls,
    missed,
)
from curtains_hep.stats.response import Response
from curtains_hep.stats.strengths import LEVELS, Trials, counted, cut_statistic, discovery
from curtains_hep.stats.workspace import workspace
from curtains_hep.studies.limits.plan import UNNAMED, Signal, Variation
from curtains_hep.studies.limits.rounds import Draw

__all__ = ["Outcome", "fb_per_event"]

Results = Mapping[Draw, WindowResult]

_CURVE_POINTS = 60
# The response is computed to four times the highest strength, and its last part feels the edge.
_MOST_RISE = 3.0
# pyhf needs each nuisance parameter to move the count, however little.
_LEAST_VARIANCE = 1e-6


def fb_per_event(options: LimitsOptions, name: str) -> float | None:
    """What turns a signal's events into σ×B."""
    acceptance = options.acceptance_of(name)
    return 1 / (options.luminosity * acceptance) if options.luminosity and acceptance else None


@dataclass(frozen=True)
class Outcome:
    """The numbers of one signal.

    Attributes:
        results: of the trials with the nominal sample.
        varied: for each of ``signal.variations``, those of the trials that repeat some of them.
        data: the search in the data, if it was run and is valid.
        plain_z: the plain bump hunt's significance in the data, if they may be searched.
    """

    signal: Signal
    options: LimitsOptions
    cut: float
    results: Results
    varied: Sequence[Results]
    data: WindowResult | None
    plain_z: float | None

    def fields(self) -> dict[str, Any]:
        """Those of ``SignalLimits`` that need trials."""
        observed = self._observed.limit(*self._range) if self._observed else None
        expected = [curve.limit(*self._range) for curve in self._expected]
        return {
            "observed": observed,
            "expected": expected,
            "observed_fb": self._fb(observed),
            "expected_fb": list(map(self._fb, expected)),
            "thresholds": list(self._thresholds()),
            "inclusive": self._inclusive_limits(),
            "systematics": self._systematics,
            "strengths": self._strengths,
            "curve": [CurvePoint(**self._at(events)) for events in np.geomspace(*self._range, _CURVE_POINTS)],
        }

    def workspaces(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each strength's pyhf workspace, with its path. Without data, the count is the expected one."""
        expected = self._background.expected
        count = self._count.observed if self._count else expected
        noise = float(self._response.noise.mean())
        variance = noise**2 * (expected + self._background.error**2)
        factors = {item.name: (item.up, item.down) for item in self._systematics}
        for item in self._strengths:
            extra = np.array([variance - expected, item.deviation**2 - variance - item.excess])
            background, retraining = np.sqrt(extra.clip(_LEAST_VARIANCE)).tolist()
            cls = item.cls_expected[BAND.index(0)] if item.cls_observed is None else item.cls_observed
            yield item.workspace, workspace(count, expected, (background, retraining), factors, cls)

    @cached_property
    def _trials(self) -> Trials:
        return Trials.of([draw.strength for draw in self.results], [*self.results.values()], [self.cut])

    @property
    def _response(self) -> Response:
        return self._trials.responses[self.cut]

    @property
    def _count(self) -> CutResult | None:
        return counted(self.data, self.cut) if self.data else None

    @cached_property
    def _background(self) -> Background:
        """Without the data's own, the weaker half of the trials stands in."""
        weaker = sorted(self.results)[: len(self.results) // 2]
        cuts = [self._count] if self._count else [counted(self.results[draw], self.cut) for draw in weaker]
        return Background(median(cut.expected for cut in cuts), median(cut.expected_error for cut in cuts))

    @cached_property
    def _systematics(self) -> list[Systematic]:
        measured = [self._measure(results) for results in self.varied]
        return self._combine(measured)

    def _measure(self, varied: Results) -> tuple[float, float]:
        changes = [
            cut_statistic(counted(result, self.cut)) - cut_statistic(counted(self.results[draw], self.cut))
            for draw, result in varied.items()
        ]
        return equivalent_yield(
            self._response, np.array([draw.strength for draw in varied]), np.array(changes)
        )

    def _combine(self, measured: Sequence[tuple[float, float]]) -> list[Systematic]:
        """The yield systematics, and those that the varied samples give, each with its factor and error."""
        sources: dict[str, dict[str, float]] = {}
        for variation, (factor, error) in zip(self.signal.variations, measured, strict=True):
            source = sources.setdefault(variation.source, {"error": 0.0})
            source[variation.side] = factor * self._acceptance_ratio(variation)
            source["error"] = max(source["error"], error)
        for source in sources.values():
            # A sample for one side alone stands for the other too, mirrored.
            source.setdefault("up", 1 / source.get("down", 1))
            source.setdefault("down", 1 / source["up"])
        given = {name: {"up": up, "down": down} for name, (up, down) in self.options.yield_factors().items()}
        return [Systematic(name=name, **sizes) for name, sizes in (given | sources).items()]

    def _acceptance_ratio(self, variation: Variation) -> float:
        given = self.options.acceptance
        if isinstance(given, dict) and variation.name in given:
            return given[variation.name] / given[self.signal.name]
        return variation.selected

    @cached_property
    def _expected(self) -> list[Curve]:
        return [expected_cls(self._response, sigma, _factors(self._systematics)) for sigma in BAND]

    @cached_property
    def _observed(self) -> Curve | None:
        if not self._count:
            return None
        return cls_curve(self._response, cut_statistic(self._count), _factors(self._systematics))

    @cached_property
    def _moments(self) -> tuple[Any, Any]:
        return self._response.moments(
            lambda values: self._background.count(values) - self._background.expected
        )

    def _at(self, events: float) -> dict[str, Any]:
        excess, deviation = (np.interp(events, self._response.strengths, values) for values in self._moments)
        return {
            "events": events,
            "excess": excess,
            "deviation": deviation,
            "cls_observed": float(self._observed.at(events)) if self._observed else None,
            "cls_expected": [float(curve.at(events)) for curve in self._expected],
        }

    @cached_property
    def _strengths(self) -> list[Strength]:
        folder = "workspaces" if self.signal.name == UNNAMED else f"workspaces/{self.signal.key}"
        strengths = []
        for events in sorted({draw.strength for draw in self.results}):
            results = [result for draw, result in self.results.items() if draw.strength == events]
            cuts = [counted(result, self.cut) for result in results]
            strengths.append(
                Strength(
                    **self._at(events),
                    excesses=tuple(cut.observed - cut.expected for cut in cuts),
                    z=tuple(result.z if result.valid else None for result in results),
                    workspace=f"{folder}/{events}.json",
                )
            )
        return strengths

    @cached_property
    def _inclusive(self) -> Response | None:
        shifts = self.signal.inclusive
        return Response.known(list(shifts), list(shifts.values())) if shifts else None

    def _inclusive_limits(self) -> InclusiveLimits | None:
        if not (response := self._inclusive):
            return None
        # Without a cut, a varied sample matters only through its yield in the window.
        factors = _factors(self._combine([(item.in_window, 0.0) for item in self.signal.variations]))
        expected = [self._inclusive_limit(expected_cls(response, sigma, factors)) for sigma in BAND]
        z = self.plain_z
        observed = None if z is None else self._inclusive_limit(cls_curve(response, z, factors))
        return InclusiveLimits(
            observed=observed,
            expected=tuple(expected),
            observed_fb=self._fb(observed),
            expected_fb=tuple(map(self._fb, expected)),
        )

    def _thresholds(self) -> Iterator[Threshold]:
        curves: list[Curve] = []
        for z in LEVELS:
            # The levels are fitted apart, so a few trials could put 5σ below 3σ. The later one is safe.
            curves.append(discovery(self._trials, z))
            search = max(curves, key=lambda curve: curve.crossing).limit(*self._trials.tried)
            plain = self._inclusive_limit(missed(self._inclusive, z)) if self._inclusive else None
            yield Threshold(
                z=z, search=search, search_fb=self._fb(search), inclusive=plain, inclusive_fb=self._fb(plain)
            )

    @cached_property
    def _range(self) -> tuple[float, float]:
        """The strengths that the trials speak for.

        A systematic raises a limit because the yield may be lower than it seems. The trials at those lower
        yields decide it, so the range grows by as much as the limit does.
        """
        lowest, highest = self._trials.tried
        rise = self._expected[BAND.index(0)].crossing / self._trials.expected[self.cut].crossing
        return lowest, highest * float(np.clip(rise, 1, _MOST_RISE))

    def _inclusive_limit(self, curve: Curve) -> Limit:
        return curve.limit(1, max(self.signal.inclusive)).model_copy(update={"error": None})

    def _fb(self, limit: Limit | None) -> float | None:
        scale = fb_per_event(self.options, self.signal.name)
        return limit.events * scale if limit and limit.events and scale else None


def _factors(systematics: Sequence[Systematic]) -> list[tuple[float, float]]:
    return [(item.up, item.down) for item in systematics]
