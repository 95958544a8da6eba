"""The ``curtains-hep`` command."""

from curtains_hep.cli.verbs import app, main

__all__ = ["app", "main"]
