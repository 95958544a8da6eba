"""Named sets of features."""

from curtains_hep.config.inputs import DIJET_FEATURES

__all__ = ["FEATURE_SETS"]

_PER_JET = ("tau32", "tau43", "n", "ptd", "groomed")

FEATURE_SETS = {
    "substructure": (*DIJET_FEATURES, *(f"{name}_j{jet}" for name in _PER_JET for jet in (1, 2))),
}
