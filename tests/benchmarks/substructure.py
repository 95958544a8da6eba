"""Times the jets of raw LHC Olympics events, against fastjet's own functions for arrays.

python -m tests.benchmarks.substructure RAW.h5
"""

import sys
import time
from unittest.mock import patch

import awkward as ak
import fastjet
import numpy as np
import pandas as pd

from curtains_hep.config.features import FEATURE_SETS
from curtains_hep.config.inputs import DIJET_FEATURES
from curtains_hep.io import particles
from curtains_hep.io.dijet import properties_behind
from curtains_hep.io.substructure import PROPERTIES


def stock(constituents, phi, names):
    """fastjet has no τ of another β about the same axes, so those are left out of its time."""
    sequence = fastjet.ClusterSequence(constituents, fastjet.JetDefinition(fastjet.cambridge_algorithm, 10))
    axes = [n for n in range(1, 6) if f"tau{n}" in names]
    sequence.njettiness("UnnormalizedMeasure", "OnePass_KT_Axes", njets=axes, beta=1.0)
    if "msd" in names:
        sequence.exclusive_jets_softdrop_grooming(beta=0.0, symmetry_cut=0.1)
    return dict.fromkeys(names, ak.num(constituents).to_numpy())


def seconds(*arguments):
    times = []
    for _ in range(3):
        start = time.process_time()
        particles.cluster(*arguments)
        times.append(time.process_time() - start)
    return min(times)


def main(path):
    padded = pd.read_hdf(path, stop=1000).to_numpy()[:, :2100].reshape(-1, 700, 3)
    present = padded[..., 0] != 0
    for name, features in {"the usual five": DIJET_FEATURES, **FEATURE_SETS}.items():
        needed = set().union(*map(properties_behind, features)).intersection(PROPERTIES)
        arguments = padded[present], np.sum(present, axis=1), needed
        ours = seconds(*arguments)
        with patch.object(particles, "substructure", stock):
            theirs = seconds(*arguments)
        print(
            f"{name}: {1e3 * ours / len(padded):.2f} ms an event, {theirs / ours:.1f} times fastjet's speed"
        )


if __name__ == "__main__":
    main(sys.argv[1])
