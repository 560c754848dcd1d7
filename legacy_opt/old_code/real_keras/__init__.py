"""A real release of standalone Keras in this process, and what we add to it."""
