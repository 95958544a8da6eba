"""How often the peak fit's errors hold the true mass, width and yield.

python -m tests.benchmarks.peak_coverage [EXPERIMENTS]
"""

import sys

import numpy as np

from curtains_hep.stats.peakfit import MassHistogram, fit_peak
from curtains_hep.windows import Band, Bands

SPAN = Band(3000, 4000)
TRUTH = {"mass": 3510.0, "width": 80.0, "events": None}


def pulls(background, signal, experiments):
    """``(fits, 3)`` each fitted value's distance from the truth, in its errors. The fits start off it."""
    rng, rows = np.random.default_rng(0), []
    for _ in range(experiments):
        falling = SPAN.low - 450 * np.log1p(
            -rng.random(rng.poisson(background)) * (1 - np.exp(-SPAN.width / 450))
        )
        mass = np.r_[falling, rng.normal(TRUTH["mass"], TRUTH["width"], rng.poisson(signal))]
        if fit := fit_peak(MassHistogram.of(mass, np.ones(len(mass)), SPAN, Bands(), 200, 65), 3490, 65):
            truth = TRUTH | {"events": signal}
            rows.append(
                [(getattr(fit, name) - truth[name]) / getattr(fit, f"{name}_error") for name in truth]
            )
    return np.array(rows)


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 200
    for sizes in ((100, 50), (2000, 300), (300_000, 5000)):
        found = np.abs(pulls(*sizes, count))
        print(
            sizes, len(found), "fits; within 1 error:", (found < 1).mean(0), "within 2:", (found < 2).mean(0)
        )
