"""Which arrays a model must have, and which stored array is which."""
