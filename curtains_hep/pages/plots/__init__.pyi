from . import calibrate, corner, mass, performance, spectrum, window

__all__ = ["calibrate", "corner", "mass", "performance", "spectrum", "window"]
