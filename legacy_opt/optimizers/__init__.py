"""The old optimizers, one per file, computing what they computed."""
