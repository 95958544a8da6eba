"""The summary and page of ``calibrate``."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from statistics import NormalDist

from curtains_hep.pages import plots
from curtains_hep.pages.caveats import study_caveats
from curtains_hep.pages.content import (
    Row,
    Section,
    Summary,
    Table,
    Tone,
    fixed,
    percent,
    plural,
)
from curtains_hep.pages.data import Column, DataTable
from curtains_hep.pages.gallery import Gallery
from curtains_hep.pages.verdict import POISSON_NOTE
from curtains_hep.results.calibrate import CalibrateResult, Pulls
from curtains_hep.runs.folder import RunFolder

__all__ = ["sections", "summarise", "tables"]

_FEWEST = 20
_SCOPE = {
    "simulator": "The events came from the built-in simulator, which may be easier to model than your data.",
    "input": (
        "The features of your events were dealt out again among their masses. That keeps each feature's "
        "smooth drift with the mass, but not a drift of their correlations."
    ),
    "tail": "The template was exact, so this tests the folds and the counting, and not the generator.",
}


def summarise(result: CalibrateResult) -> Summary:
    most = max((len(cut.z.values) for cut in result.cuts if cut.z), default=0)
    tone: Tone
    if result.overstated:
        headline, tone = "z is too large without signal: do not quote it for this configuration", "warning"
    elif most < _FEWEST:
        headline, tone = "Too few significances to judge z", "warning"
    else:
        headline, tone = (
            "z is conservative" if result.understated else "z is consistent with a unit normal",
            "plain",
        )
    noun = "scan" if result.mode == "scan" else "tail trial"
    findings = [
        f"{plural(result.experiments, f'background-only {noun}')} of {result.events:,} events each. "
        f"{result.invalid:,} of {plural(result.windows, 'window')} failed validation."
    ]
    if most:
        reach = -NormalDist().inv_cdf(1 / most)
        findings.append(
            f"{plural(most, 'significance')} per cut measure the mean to ±{most**-0.5:.2f} and the width to "
            f"±{(2 * most) ** -0.5:.2f}, and test the tail up to about {reach:z.1f}σ."
        )
    if result.ks_p is not None:
        findings.append(f"The global p against a uniform: Kolmogorov–Smirnov p = {result.ks_p:.2g}.")
    warnings = [f"Too large: {item}." for item in result.overstated]
    warnings += [f"Too small: {item}." for item in result.understated]
    notes = [_SCOPE["tail" if result.mode == "tail" else result.source], POISSON_NOTE]
    return Summary(headline, tone, findings, warnings + study_caveats(result), notes, _table(result))


def sections(result: CalibrateResult, folder: RunFolder, gallery: Gallery) -> Iterator[Section]:
    figures = [
        gallery.add(
            f"z-{cut.efficiency:g}", partial(plots.calibrate.pulls, cut), "The outer bins hold the overflow."
        )
        for cut in result.cuts
        if cut.z
    ]
    yield Section("Local significance", plots=figures, tables=[_table(result)])
    if result.global_p:
        plot = gallery.add(
            "global-p",
            partial(plots.calibrate.global_p, result.global_p),
            "Above the band, excesses are faked.",
        )
        yield Section("Global p-value", plots=[plot])


def tables(result: CalibrateResult) -> Iterator[DataTable]:
    """The numbers for DataFrames and exports."""
    judged = [(cut.efficiency, cut.z) for cut in result.cuts if cut.z]
    titles = {"mean": "Mean", "width": "Width", "above_2": "Above 2", "above_3": "Above 3"}
    yield DataTable(
        "calibration",
        "The local z of background-only pseudo-experiments.",
        [Column("efficiency", "Efficiency", [efficiency for efficiency, _ in judged])],
        [Column(name, title, [getattr(z, name) for _, z in judged]) for name, title in titles.items()],
    )
    yield DataTable(
        "experiments",
        "The global p of each pseudo-experiment.",
        [Column("experiment", "Experiment", range(1, len(result.global_p) + 1))],
        [Column("global_p", "Global p", result.global_p)],
    )


def _table(result: CalibrateResult) -> Table:
    rows = [
        Row([name, percent(cut.efficiency), *_cells(pulls)])
        if (pulls := getattr(cut, name))
        else Row([name, percent(cut.efficiency)], "warning", "too few")
        for name in ("z", "z_poisson")
        for cut in result.cuts
    ]
    headers = ["", "ε", "Windows", "Mean", "Width", "Above 2", "Above 3"]
    return Table(headers, rows, "In brackets, the number that a unit normal gives.")


def _cells(pulls: Pulls) -> list[str]:
    size = len(pulls.values)
    tails = [
        f"{found} ({fixed(size * NormalDist().cdf(-level))})"
        for level, found in ((2, pulls.above_2), (3, pulls.above_3))
    ]
    return [f"{size:,}", fixed(pulls.mean, 2), fixed(pulls.width, 2), *tails]
