"""Made-up results of any shape, for pages that a real scan would take too long to give."""

import numpy as np

from curtains_hep.events import Events
from curtains_hep.results.display import Display, PassFractions, RocCurve
from curtains_hep.results.scan import (
    BinResult,
    CutResult,
    Excess,
    FeatureRange,
    GlobalResult,
    MassFit,
    ScanResult,
    WindowResult,
)


def events(names, size, seed=0):
    rng = np.random.default_rng(seed)
    shared = rng.normal(size=size)
    columns = {
        name: np.exp(0.3 * (shared + rng.normal(size=size))) * 10.0 ** (i % 3) for i, name in enumerate(names)
    }
    return Events.from_columns(2400 + rng.exponential(400, size), columns)


def window(config, sr, z=0.4, **changes):
    total = round(1e5 * np.exp((3000 - sr.low) / 400))
    cuts = []
    for efficiency in config.cuts:
        expected = efficiency * total
        observed = round(expected + z * np.sqrt(2 * expected))
        halves = [
            BinResult(
                low=half.low,
                high=half.high,
                events=total / 2,
                observed=observed / 2,
                expected=expected / 2,
                z_poisson=z,
            )
            for half in sr.halves()
        ]
        cuts.append(
            CutResult(
                efficiency=efficiency,
                observed=observed,
                expected=expected,
                expected_error=0.4 * np.sqrt(expected),
                z=z if changes.get("valid", True) else None,
                z_poisson=1.5 * z,
                bins=halves,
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
        "events": total,
        "valid": True,
        "closure_auc": 0.502,
        "closure": {"OB1": 0.52, "SB1": 0.504, "SR": 0.502, "SB2": 0.499, "OB2": 0.511},
        "cuts": cuts,
        "excess": excess,
        "mass_fit": MassFit(p1=0.05, p2=8, p3=-5, sqrt_s=config.sqrt_s),
        "signal_events": 100,
        "max_sic": 5,
    }
    return WindowResult(**values | changes)


def scan(config, windows, **changes):
    judged = [item for item in windows if item.best]
    overall = GlobalResult()
    if judged:
        top = max(judged, key=lambda item: item.best.z)
        overall = GlobalResult(
            z=top.best.z - 0.5,
            p=1e-4,
            low=top.low,
            high=top.high,
            efficiency=top.best.efficiency,
            local_z=top.best.z,
            trials=len(judged) * len(config.cuts),
        )
    values = {"cutflow": {"read": 100_000, "finite": 99_990}, "config": config.model_dump(mode="json")}
    return ScanResult(global_=overall, windows=windows, **values | changes)


def display(config, result, size=2000):
    if result.status != "analysed":
        return Display()
    edges = np.linspace(result.low - 600, result.high + 600, 29)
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
