"""The immutable records that the studies return and store."""
