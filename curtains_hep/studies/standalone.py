"""One generator, fitted to one window without a run."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from curtains_hep.analysis.samples import check_sample
from curtains_hep.analysis.templates import TrainedGenerator
from curtains_hep.analysis.window import WindowData
from curtains_hep.config import load_config, validate
from curtains_hep.config.loading import ConfigSource
from curtains_hep.config.schema import MassRange
from curtains_hep.events import Events
from curtains_hep.models import registry
from curtains_hep.models.contract import Context, Generator

__all__ = ["fit_generator"]


def fit_generator(
    generator: str | type[Generator],
    events: Events,
    window: str | tuple[float, float],
    config: ConfigSource = None,
    *,
    samples: Mapping[str, Events] | None = None,
    background: Events | None = None,
    device: str = "cpu",
    **options: Any,
) -> TrainedGenerator:
    """Fit a generator to one window, in this process, as a scan would.

    Args:
        generator: a name from ``plugins()``, an import path, or a class that its module holds.
        events: from ``read_events``, ``simulate`` or ``Events.from_columns``. All of their features are used.
        window: the signal region, as ``"LOW:HIGH"`` or a pair.
        config: further settings, such as the preset, the seed and the widths of the bands.
        samples: the extra samples that the generator asks for, by name.
        background: true background, for a generator that needs it.
        device: the torch device.
        **options: the generator's own.

    Examples:
        >>> import curtains_hep
        >>> events = curtains_hep.simulate(30_000, seed=0)
        >>> trained = curtains_hep.fit_generator("curtains-f4f", events, "3400:3600")
        >>> len(trained.sample(size=1000))
        1000
        >>> trained.closure() < 0.55
        True
    """
    name = generator if isinstance(generator, str) else f"{generator.__module__}:{generator.__qualname__}"
    sr = validate(MassRange, window, "window").band  # type: ignore[arg-type]
    # No classifier runs, and this one asks nothing of the generator and loads at once.
    chosen = {"generator": name, "classifier": "bdt", "options": {name: options}, "features": events.names}
    settings = load_config(config, windows=f"{sr.low}:{sr.high}:{sr.width}", **chosen)
    registry.check_models(settings)
    registry.check_extra_samples(settings, samples or {})
    bands = settings.window(sr)
    check_sample(settings, events, [bands], background)
    extra = {key: sample.with_features(events.names) for key, sample in (samples or {}).items()}
    subset = WindowData.build(settings, bands, events, background=background, samples=extra)
    return TrainedGenerator.fit([subset], Context(device))[0]
