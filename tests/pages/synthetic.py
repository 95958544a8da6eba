"""Made-up results of any shape, for pages that a real scan would take too long to give."""

import numpy as np
from scipy.stats import norm

from curtains_hep.events import Events
from curtains_hep.results.display import Display, PassFractions, RocCurve
from curtains_hep.results.scan import (
    BinResult,
    Check,
    CutResult,
    Excess,
    FeatureRange,
    FeatureTreatment,
    GlobalResult,
    MassFit,
    Resonance,
    ScanResult,
    Spectrum,
    WindowResult,
)
from curtains_hep.runs.plan import pack_plan
from curtains_hep.windows import Band
from tests.runs.helpers import planned_folder

EVENTS = 12_345


def regions(start, count, width=200, step=200):
    return [Band(start + index * step, start + index * step + width) for index in range(count)]


def decades(start, count):
    """Overlapping windows that are each 6% of their mass wide."""
    return [Band(low, 1.06 * low) for low in start * 1.03 ** np.arange(count)]


def events(names, size, seed=0, low=2400, high=5000):
    rng = np.random.default_rng(seed)
    shared = rng.normal(size=size)
    columns = {
        name: np.exp(0.3 * (shared + rng.normal(size=size))) * 10.0 ** (i % 3) for i, name in enumerate(names)
    }
    return Events.from_columns(low + (high - low) * rng.beta(1, 4, size), columns)


def window(config, sr, z=0.4, **changes):
    z = z if changes.get("valid", True) else None
    cuts = []
    for efficiency in config.cuts:
        expected = efficiency * EVENTS
        observed = round(expected + abs(z or 0) * np.sqrt(2 * expected))
        counts = {"events": EVENTS / 2, "observed": observed / 2, "expected": expected / 2, "z_poisson": z}
        cuts.append(
            CutResult(
                efficiency=efficiency,
                observed=observed,
                expected=expected,
                expected_error=0.4 * np.sqrt(expected),
                z=z,
                z_poisson=z,
                bins=[BinResult(low=half.low, high=half.high, **counts) for half in sr.halves()],
            )
        )
    ranges = [FeatureRange(name=name, low=1, median=2, high=3, share=0.2) for name in config.features]
    excess = Excess(
        efficiency=config.cuts[0],
        events=123,
        events_error=17,
        description=f"low {ranges[0].name}",
        features=ranges,
    )
    values = {
        "low": sr.low,
        "high": sr.high,
        "events": EVENTS,
        "valid": True,
        "z": z,
        "inclusive_z": None if z is None else z / 5,
        "preparation": [treatment(name) for name in config.features],
        "closure_auc": 0.502,
        "closure": {"OB1": 0.52, "SB1": 0.504, "SR": 0.502, "SB2": 0.499, "OB2": 0.511},
        "cuts": cuts,
        "excess": excess,
        "mass_fit": MassFit(p1=0.05, p2=8, p3=-5, sqrt_s=13_000) if sr.low > 1000 else None,
        "signal_events": 100,
        "max_sic": 5,
    }
    return WindowResult(**values | changes)


def unsearched(sr, status, problem="Too thin."):
    return WindowResult(
        low=sr.low, high=sr.high, events=EVENTS, status=status, valid=False, problems=[problem]
    )


def treatment(name, **changes):
    values = {"tied": 0, "drift": 0.02, "follows_mass": False, "blur": 0, "description": "ranked"}
    return FeatureTreatment(name=name, **values | changes)


def resonance(found, failure=None, **changes):
    """The peak of a window, which fails a check if that has an answer."""
    sr = Band(found.low, found.high)
    edges = np.linspace(sr.low - 2 * sr.width, sr.high + 2 * sr.width, 21)
    background = np.geomspace(200, 20, 20)
    peak = 171 * np.diff(norm.cdf(edges, sr.centre, sr.width / 2))
    observed = np.random.default_rng(0).poisson(background + peak)
    values = {
        "z": found.z - 0.5,
        "local_z": found.z,
        "low": sr.low,
        "high": sr.high,
        "mass": sr.centre + 0.035 * sr.width,
        "mass_error": 0.07 * sr.width,
        "width": 0.48 * sr.width,
        "width_error": 0.06 * sr.width,
        "events": 171,
        "events_error": 24,
        "efficiency": found.cuts[0].efficiency,
        "features": [found.preparation[0].name],
        "description": found.excess.description,
        "checks": [Check(question="Is it a peak?", passed=not failure, answer=failure or "Yes.")],
        "spectrum": Spectrum(
            edges=edges, observed=observed, errors=observed**0.5, background=background, peak=peak
        ),
    }
    return Resonance(**values | changes)


def scan(config, windows, **changes):
    judged = [item for item in windows if item.z is not None]
    overall = GlobalResult()
    if judged:
        top = max(judged, key=lambda item: item.z)
        overall = GlobalResult(
            z=top.z - 0.5,
            p=1e-4,
            low=top.low,
            high=top.high,
            efficiency=top.best.efficiency,
            local_z=top.z,
            trials=2 * len(judged),
        )
    values = {
        "release": "0.2.0",
        "cutflow": {"read": 100_000, "finite": 99_990},
        "config": config.model_dump(mode="json"),
    }
    return ScanResult(global_=overall, windows=windows, **values | changes)


def folder(path, config, windows, **changes):
    low, high = 2 * windows[0].low - windows[0].high, 3 * windows[-1].high - 2 * windows[-1].low
    sample = {"events": events(config.features, 20_000, 0, low, high)}
    bands = [config.window(Band(item.low, item.high)) for item in windows]
    run = planned_folder(path, config, pack_plan(sample, bands, region="reach"))
    run.write_results(scan(config, windows, **changes))
    return run


def display(config, result, size=2000):
    if result.status != "analysed":
        return Display()
    width = result.high - result.low
    edges = np.linspace(result.low - 3 * width, result.high + 3 * width, 29)
    fitted = np.outer(config.cuts, np.linspace(0.9, 1.1, 28))
    total = np.geomspace(1e5, 1e4, 28)
    background = np.geomspace(1, 1e-4, 50)
    return Display(
        data={band: events(config.features, size, 1) for band in result.closure},
        template={band: events(config.features, size, 2) for band in result.closure},
        selected_data=events(config.features, 150, 3),
        selected_template=events(config.features, 400, 4),
        roc=RocCurve(background**0.2, background),
        pass_fractions=PassFractions(
            edges, total, np.random.default_rng(0).poisson(fitted * total) / total, fitted
        ),
    )
