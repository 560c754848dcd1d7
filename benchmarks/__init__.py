"""Measures speed and memory against peers. `docs/performance.md` has the figures and the method."""
