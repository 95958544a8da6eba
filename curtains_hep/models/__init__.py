"""The plugin contract, the registry, and the built-in generators and classifiers."""
