"""Keras 3 optimizers that continue what their Keras 2 ancestors started.

Importing this package registers its classes, so that `keras.saving.load_model`
opens files that name them. It runs on TensorFlow, JAX and PyTorch.
"""

from modern_opt import addons, applications, bert, compat, tf_train, translated
from modern_opt.addons import LAMB, SGDW, AdaBelief, Lookahead, MovingAverage, RectifiedAdam
from modern_opt.core.rule import RuleOptimizer
from modern_opt.optimizers.adabound import AdaBound
from modern_opt.optimizers.adadelta import Adadelta
from modern_opt.optimizers.adagrad import Adagrad
from modern_opt.optimizers.adam import Adam
from modern_opt.optimizers.adamax import Adamax
from modern_opt.optimizers.adamw import AdamW
from modern_opt.optimizers.experimental_rmsprop import ExperimentalRMSprop
from modern_opt.optimizers.ftrl import Ftrl
from modern_opt.optimizers.lars import LARSOptimizer
from modern_opt.optimizers.nadam import Nadam
from modern_opt.optimizers.rmsprop import RMSprop
from modern_opt.optimizers.sgd import SGD
from modern_opt.wrappers.multiplier import LearningRateMultiplier
from modern_opt.wrappers.norms import (
    average_l1_l2_norm,
    average_l1_norm,
    average_l2_norm,
    l1_l2_norm,
    l1_norm,
    l2_norm,
    max_norm,
    min_max_norm,
    std_norm,
)
from modern_opt.wrappers.rescaling import ClippedOptimizer, NormalizedOptimizer
from modern_opt.wrappers.wrapper import OptimizerWrapper

__all__ = [
    "LAMB", "SGD", "SGDW", "AdaBelief", "AdaBound", "Adadelta", "Adagrad", "Adam", "AdamW", "Adamax",
    "ClippedOptimizer", "ExperimentalRMSprop", "Ftrl", "LARSOptimizer", "LearningRateMultiplier", "Lookahead",
    "MovingAverage",
    "Nadam", "NormalizedOptimizer", "OptimizerWrapper", "RMSprop", "RectifiedAdam", "RuleOptimizer",
    "addons", "applications", "average_l1_l2_norm", "average_l1_norm", "average_l2_norm", "bert", "compat",
    "l1_l2_norm", "l1_norm", "l2_norm", "max_norm", "min_max_norm", "std_norm", "tf_train", "translated",
]  # fmt: skip
