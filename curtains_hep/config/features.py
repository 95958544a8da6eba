"""Named sets of features."""

from collections.abc import Sequence

from curtains_hep.config.inputs import DIJET_FEATURES

__all__ = ["FEATURE_SETS", "optional_features"]


# The default classifier charges less for a feature that comes early, so the most telling ones are first.
# docs/sensitivity.md has the measurements behind the choice.
_SUBSTRUCTURE = (
    *("mj1", "delta_mj", "groomed_j1", "tau1b05_jj", "tau51_jj", "n_jj", "tau21_j1", "tau21_j2", "delta_r"),
    *("groomed_j2", "tau43_j2", "tau32_j2", "tau32_j1", "tau43_j1", "ptd_jj"),
)
_OF_EACH_JET = ("n", "tau1", "msd", "ptd", "tau54", "tau21b2", "tau32b2", "tau21b05", "tau32b05")

FEATURE_SETS = {
    "substructure": _SUBSTRUCTURE,
    "substructure-full": (*_SUBSTRUCTURE, *(f"{name}_j{jet}" for name in _OF_EACH_JET for jet in (1, 2))),
}


def optional_features(features: Sequence[str]) -> tuple[str, ...]:
    """Those of ``features`` that an input may lack: what a whole set among them adds to the usual five."""
    members = {name for names in FEATURE_SETS.values() if set(names) <= set(features) for name in names}
    return tuple(name for name in features if name in members and name not in DIJET_FEATURES)
