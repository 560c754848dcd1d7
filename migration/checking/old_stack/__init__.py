"""A real old stack as the reference: the user's own environment, or one that `--reference auto` sets up."""
