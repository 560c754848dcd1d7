"""The `keras-migrate` command."""
