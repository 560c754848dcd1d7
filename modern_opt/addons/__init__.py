"""The optimizers and other objects of the discontinued TensorFlow Addons, for Keras 3."""

from modern_opt.addons.activations import approximate_gelu, lisht, snake
from modern_opt.addons.adabelief import AdaBelief
from modern_opt.addons.cocob import COCOB
from modern_opt.addons.conditional_gradient import ConditionalGradient
from modern_opt.addons.cyclical import CyclicalLearningRate
from modern_opt.addons.decoupled_decay import SGDW, AdamW
from modern_opt.addons.lamb import LAMB
from modern_opt.addons.layers import EarlyGroupNormalization, Maxout, StochasticDepth, WeightNormalization
from modern_opt.addons.lazy_adam import LazyAdam
from modern_opt.addons.lookahead import Lookahead
from modern_opt.addons.losses import (
    ContrastiveLoss,
    GIoULoss,
    PinballLoss,
    SigmoidFocalCrossEntropy,
    TripletHardLoss,
    TripletSemiHardLoss,
)
from modern_opt.addons.metrics import CohenKappa
from modern_opt.addons.moving_average import MovingAverage
from modern_opt.addons.multi_optimizer import MultiOptimizer
from modern_opt.addons.novograd import NovoGrad
from modern_opt.addons.proximal_adagrad import ProximalAdagrad
from modern_opt.addons.rectified_adam import RectifiedAdam
from modern_opt.addons.swa import SWA
from modern_opt.addons.yogi import Yogi

__all__ = [
    "COCOB", "LAMB", "SGDW", "SWA", "AdaBelief", "AdamW", "CohenKappa", "ConditionalGradient", "ContrastiveLoss",
    "CyclicalLearningRate", "EarlyGroupNormalization", "GIoULoss", "LazyAdam", "Lookahead", "Maxout", "MovingAverage",
    "MultiOptimizer", "NovoGrad", "PinballLoss", "ProximalAdagrad", "RectifiedAdam", "SigmoidFocalCrossEntropy",
    "StochasticDepth", "TripletHardLoss", "TripletSemiHardLoss", "WeightNormalization", "Yogi", "approximate_gelu",
    "lisht", "snake",
]  # fmt: skip
