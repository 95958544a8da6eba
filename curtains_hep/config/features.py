"""Named sets of features."""

from collections.abc import Sequence

from curtains_hep.config.inputs import DIJET_FEATURES

__all__ = ["FEATURE_SETS", "optional_features"]


def _with_each_jet(*properties: str) -> tuple[str, ...]:
    return (*DIJET_FEATURES, *(f"{name}_j{jet}" for name in properties for jet in (1, 2)))


FEATURE_SETS = {
    "substructure": _with_each_jet("tau32", "tau43", "n", "ptd", "groomed"),
    "substructure-full": _with_each_jet(
        *("tau1", "tau32", "tau43", "tau54", "tau21b05", "tau32b05", "tau21b2", "tau32b2"),
        *("n", "ptd", "msd", "groomed"),
    ),
}


def optional_features(features: Sequence[str]) -> tuple[str, ...]:
    """Those of ``features`` that an input may lack: what a whole set among them adds to the usual five."""
    members = {name for names in FEATURE_SETS.values() if set(names) <= set(features) for name in names}
    return tuple(name for name in features if name in members and name not in DIJET_FEATURES)
