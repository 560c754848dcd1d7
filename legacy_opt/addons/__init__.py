"""The optimizers and other objects of the discontinued TensorFlow Addons, on tf_keras.

They keep their arguments, slot names and saved class names (`Addons>LAMB`).
"""

from legacy_opt.addons import activations, layers, losses, metrics
from legacy_opt.addons.adabelief import AdaBelief
from legacy_opt.addons.cocob import COCOB
from legacy_opt.addons.conditional_gradient import ConditionalGradient
from legacy_opt.addons.cyclical import (
    ExponentialCyclicalLearningRate,
    Triangular2CyclicalLearningRate,
    TriangularCyclicalLearningRate,
)
from legacy_opt.addons.decoupled_decay import SGDW, AdamW
from legacy_opt.addons.lamb import LAMB
from legacy_opt.addons.lazy_adam import LazyAdam
from legacy_opt.addons.lookahead import Lookahead
from legacy_opt.addons.moving_average import MovingAverage
from legacy_opt.addons.multi_optimizer import MultiOptimizer
from legacy_opt.addons.novograd import NovoGrad
from legacy_opt.addons.proximal_adagrad import ProximalAdagrad
from legacy_opt.addons.rectified_adam import RectifiedAdam
from legacy_opt.addons.swa import SWA
from legacy_opt.addons.yogi import Yogi

__all__ = [
    "COCOB", "LAMB", "SGDW", "SWA", "AdaBelief", "AdamW", "ConditionalGradient", "ExponentialCyclicalLearningRate",
    "LazyAdam", "Lookahead", "MovingAverage", "MultiOptimizer",
    "NovoGrad", "ProximalAdagrad", "RectifiedAdam",
    "Triangular2CyclicalLearningRate", "TriangularCyclicalLearningRate", "Yogi", "activations", "layers", "losses",
    "metrics",
]  # fmt: skip
