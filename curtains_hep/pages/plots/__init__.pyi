from . import calibrate, compare, corner, mass, performance, spectrum, window

__all__ = ["calibrate", "compare", "corner", "mass", "performance", "spectrum", "window"]
