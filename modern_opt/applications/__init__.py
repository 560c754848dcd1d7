"""The layers inside `keras.applications`, which Keras does not export."""

from modern_opt.applications.layers import DropPath, LayerScale, ScaledResidual

__all__ = ["DropPath", "LayerScale", "ScaledResidual"]
