"""Scan, compare, calibrate and limits, and the driver that takes any of them to its page."""
