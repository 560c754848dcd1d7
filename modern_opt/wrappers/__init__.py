"""Optimizers that drive another optimizer."""

from modern_opt.wrappers.loss_scale import LossScaleOptimizer

__all__ = ["LossScaleOptimizer"]
