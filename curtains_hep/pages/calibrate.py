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
    listed,
    percent,
    plural,
)
from curtains_hep.pages.data import Column, DataTable
from curtains_hep.pages.gallery import Gallery
from curtains_hep.pages.labels import Labels
from curtains_hep.pages.verdict import POISSON_NOTE
from curtains_hep.results.calibrate import CalibrateResult, Pulls
from curtains_hep.runs.folder import RunFolder

__all__ = ["sections", "summarise", "tables"]

# With fewer significances than this, their width is not known to a sixth.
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
    """Whether z can be trusted for this configuration, and how well that was measured."""
    most = max(
        (len(pulls.values) for name, _, pulls in _significances(result) if pulls and name == "z"), default=0
    )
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
            f"{plural(most, 'significance')} measure the mean to ±{most**-0.5:.2f} and the width to "
            f"±{(2 * most) ** -0.5:.2f}, and test the tail up to about {reach:z.1f}σ."
        )
    if result.ks_p is not None:
        findings.append(f"The global p against a uniform: Kolmogorov–Smirnov p = {result.ks_p:.2g}.")
    findings += _beyond(result)
    warnings = [f"Too large: {item}." for item in result.overstated]
    warnings += [f"Too small: {item}." for item in result.understated]
    notes = [_SCOPE["tail" if result.mode == "tail" else result.source], POISSON_NOTE]
    return Summary(headline, tone, findings, warnings + study_caveats(result), notes, _table(result))


def sections(result: CalibrateResult, folder: RunFolder, gallery: Gallery) -> Iterator[Section]:
    """The significances against a unit normal, the global p against a uniform, and the far tail."""
    drawings = {"z": ("No signal", {"z": result.z, "Inclusive z": result.inclusive_z})} if result.z else {}
    if not drawings or gallery.labels.style.plots == "all":
        drawings |= {
            f"z-{cut.efficiency:g}": (
                f"No signal, ε = {percent(cut.efficiency)}",
                {"z": cut.z, "z_poisson": cut.z_poisson},
            )
            for cut in result.cuts
            if cut.z
        }
    figures = [
        gallery.add(name, partial(plots.calibrate.pulls, *arguments), "The outer bins hold the overflow.")
        for name, arguments in drawings.items()
    ]
    if result.global_p:
        draw = partial(plots.calibrate.global_p, result.global_p)
        figures.append(gallery.add("global-p", draw, "The global p. Above the band, excesses are faked."))
    yield Section("Significances without signal", plots=figures)
    yield Section("Their means and widths", tables=[_table(result)])


def tables(result: CalibrateResult) -> Iterator[DataTable]:
    """The numbers for DataFrames and exports."""
    judged = [(name, cut, pulls) for name, cut, pulls in _significances(result) if pulls]
    titles = {"mean": "Mean", "width": "Width", "above_2": "Above 2", "above_3": "Above 3"}
    yield DataTable(
        "calibration",
        "The local significances of background-only pseudo-experiments. One without a cut is the window's.",
        [
            Column("test", "Test", [name for name, _, _ in judged]),
            Column("efficiency", "Cut", [cut for _, cut, _ in judged]),
        ],
        [
            Column("windows", "Windows", [len(pulls.values) for _, _, pulls in judged]),
            *(
                Column(name, title, [getattr(pulls, name) for _, _, pulls in judged])
                for name, title in titles.items()
            ),
        ],
    )
    yield DataTable(
        "experiments",
        "The global p of each pseudo-experiment.",
        [Column("experiment", "Experiment", range(1, len(result.global_p) + 1))],
        [Column("global_p", "Global p", result.global_p)],
    )
    if rates := result.tail_rates:
        yield DataTable(
            "tail",
            "How often background makes one fixed test reach z, over how often a unit normal does.",
            [Column("z", "z", [rate.z for rate in rates])],
            [
                Column(
                    "ratio",
                    "Ratio",
                    [rate.ratio for rate in rates],
                    errors=[rate.ratio_error for rate in rates],
                )
            ],
        )


def _significances(result: CalibrateResult) -> list[tuple[str, float | None, Pulls | None]]:
    """Each kind's name, its cut and its values. The windows' own come first."""
    own = [(name, None, pulls) for name in ("z", "inclusive_z") if (pulls := getattr(result, name))]
    return [
        *own,
        *((name, cut.efficiency, getattr(cut, name)) for name in ("z", "z_poisson") for cut in result.cuts),
    ]


def _beyond(result: CalibrateResult) -> Iterator[str]:
    """What was measured beside the pseudo-experiments."""
    if (plain := result.unshuffled) and plain.low is not None and plain.high is not None:
        where = Labels.of(result.config).range(plain.low, plain.high)
        yield f"The input as it is, without shuffling, gives {fixed(plain.z)}σ global, at {where}."
    if result.tail_rates:
        rates = listed(
            f"{rate.ratio:.2f} ± {rate.ratio_error:.2f} at {rate.z:g}σ" for rate in result.tail_rates
        )
        yield f"By importance sampling, the rate of one fixed test over that of a unit normal is {rates}."


def _table(result: CalibrateResult) -> Table:
    rows = []
    for name, cut, pulls in _significances(result):
        label = [name, percent(cut) if cut else "window"]
        tone: Tone = "plain" if cut else "notable"
        rows.append(Row([*label, *_cells(pulls)], tone) if pulls else Row(label, "warning", "too few"))
    headers = ["", "ε", "Windows", "Mean", "Width", "Above 2", "Above 3"]
    return Table(headers, rows, "In brackets, the number that a unit normal gives.")


def _cells(pulls: Pulls) -> list[str]:
    size = len(pulls.values)
    tails = [
        f"{found} ({fixed(size * NormalDist().cdf(-level))})"
        for level, found in ((2, pulls.above_2), (3, pulls.above_3))
    ]
    return [f"{size:,}", fixed(pulls.mean, 2), fixed(pulls.width, 2), *tails]
