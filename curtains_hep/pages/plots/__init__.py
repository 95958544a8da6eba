"""Figures: records and arrays in, a matplotlib figure out."""
