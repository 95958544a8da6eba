from . import output, settings, studies
from .verbs import app, main

__all__ = ["app", "main", "output", "settings", "studies"]
