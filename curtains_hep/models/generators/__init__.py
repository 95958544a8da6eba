"""Side-bands to templates, one file per model."""
