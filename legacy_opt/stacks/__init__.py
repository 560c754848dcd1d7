"""The real old stacks: which there are, and how one is set up in the user's cache."""
