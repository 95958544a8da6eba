from . import calibrate, compare, corner, limits, mass, performance, spectrum, window

__all__ = ["calibrate", "compare", "corner", "limits", "mass", "performance", "spectrum", "window"]
