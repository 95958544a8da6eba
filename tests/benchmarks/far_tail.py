"""How often background makes one fixed test reach a large significance, over how often a unit normal does.

python -m tests.benchmarks.far_tail
"""

from curtains_hep.config.statistics import StatisticsOptions
from curtains_hep.stats.binning import MassBins
from curtains_hep.stats.rare import tail_rate
from curtains_hep.stats.weighting import ScoreTest
from curtains_hep.windows import Band, Window

DRAWS = 600

if __name__ == "__main__":
    window = Window(Band(3400, 3600), 200, 200, 600)
    bins = MassBins.across(window, window.span, StatisticsOptions().fraction_priors)
    for events in (300, 5000, 70_000):
        test = ScoreTest(bins, events, StatisticsOptions())
        falling = events * (bins.highs - bins.lows) * 0.64**bins.offsets
        rates = [tail_rate(test, falling, level, DRAWS, 0) for level in (4.0, 5.0, 7.0, 9.0)]
        print(events, "events:", ", ".join(f"{r.z:g}σ {r.ratio:.2f} ± {r.ratio_error:.2f}" for r in rates))
