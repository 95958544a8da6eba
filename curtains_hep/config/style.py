"""The settings of the figures."""

from curtains_hep.config.base import Options

__all__ = ["StyleOptions"]


class StyleOptions(Options):
    """How figures look and are labelled."""
