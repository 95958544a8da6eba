"""The torch parts that models share. Tensors are laid out as ``(models, features, events)``."""
