"""The most used optimizers of the discontinued TensorFlow Addons, on tf_keras.

They keep their arguments, slot names and saved class names (`Addons>LAMB`).
"""

from legacy_opt.addons.adabelief import AdaBelief
from legacy_opt.addons.decoupled_decay import SGDW, AdamW
from legacy_opt.addons.lamb import LAMB
from legacy_opt.addons.lookahead import Lookahead
from legacy_opt.addons.moving_average import MovingAverage
from legacy_opt.addons.rectified_adam import RectifiedAdam

__all__ = ["LAMB", "SGDW", "AdaBelief", "AdamW", "Lookahead", "MovingAverage", "RectifiedAdam"]
