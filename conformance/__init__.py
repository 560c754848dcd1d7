"""A search for wrong results: models are made on the real old stacks, and both of our engines must continue them."""
