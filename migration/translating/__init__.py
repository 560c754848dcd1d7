"""Traces the code that a user supplied, and puts its mathematics in the place of the objects that would host it."""
