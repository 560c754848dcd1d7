"""The most used optimizers of the discontinued TensorFlow Addons, for Keras 3."""

from modern_opt.addons.adabelief import AdaBelief
from modern_opt.addons.decoupled_decay import SGDW, AdamW
from modern_opt.addons.lamb import LAMB
from modern_opt.addons.lookahead import Lookahead
from modern_opt.addons.moving_average import MovingAverage
from modern_opt.addons.rectified_adam import RectifiedAdam

__all__ = ["LAMB", "SGDW", "AdaBelief", "AdamW", "Lookahead", "MovingAverage", "RectifiedAdam"]
