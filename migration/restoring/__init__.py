"""`restore`: fills models and optimizers that the user has ported by hand."""
