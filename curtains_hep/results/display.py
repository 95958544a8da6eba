"""The stored samples and curves that a window's plots are drawn from."""

from __future__ import annotations

from dataclasses import dataclass, field

from curtains_hep.events import Array, Events

__all__ = ["Display", "PassFractions", "RocCurve"]


@dataclass(frozen=True)
class RocCurve:
    """Efficiencies on true signal and true background in the SR, loosest cut first.

    It ends where too few background events are left to measure them.
    """

    signal: Array
    background: Array


@dataclass(frozen=True)
class PassFractions:
    """The fraction of events that pass each cut, in ``b`` mass bins across the window's span.

    Attributes:
        edges: ``(b + 1,)``; the SR's edges are among them.
        total: ``(b,)`` the effective number of events in each bin.
        observed: ``(cuts, b)`` the fraction that passes.
        fitted: ``(cuts, b)`` the background's, fitted outside the SR.
    """

    edges: Array
    total: Array
    observed: Array
    fitted: Array


@dataclass(frozen=True)
class Display:
    """One window's material, in physical units. What a blinded or failed window lacks is empty or ``None``.

    Attributes:
        data: a random sample of the events of each band that was judged, by the band's name.
        template: the same of the template made for that band.
        selected_data: SR events that pass the cut of the window's ``excess``.
        selected_template: template events that pass it.
    """

    data: dict[str, Events] = field(default_factory=dict)
    template: dict[str, Events] = field(default_factory=dict)
    selected_data: Events | None = None
    selected_template: Events | None = None
    roc: RocCurve | None = None
    pass_fractions: PassFractions | None = None
