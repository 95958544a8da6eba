"""Data and template to scores, one file per model."""
