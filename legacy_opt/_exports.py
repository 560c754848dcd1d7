"""The public names that need TensorFlow."""

# ruff: noqa: F401
from legacy_opt.addons import LAMB, SGDW, AdaBelief, Lookahead, MovingAverage, RectifiedAdam
from legacy_opt.api import load_model
from legacy_opt.graph.mode import graph_mode
from legacy_opt.old_code.importer import import_file, import_module
from legacy_opt.old_code.interpreter import enter_era
from legacy_opt.optimizers.adabound import AdaBound
from legacy_opt.optimizers.adadelta import Adadelta
from legacy_opt.optimizers.adagrad import Adagrad
from legacy_opt.optimizers.adam import Adam
from legacy_opt.optimizers.adamax import Adamax
from legacy_opt.optimizers.adamw import AdamW
from legacy_opt.optimizers.base import Optimizer
from legacy_opt.optimizers.lars import LARSOptimizer
from legacy_opt.optimizers.multiplier import LearningRateMultiplier
from legacy_opt.optimizers.nadam import Nadam
from legacy_opt.optimizers.norms import (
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
from legacy_opt.optimizers.rescaling import ClippedOptimizer, NormalizedOptimizer
from legacy_opt.optimizers.rmsprop import RMSprop
from legacy_opt.optimizers.sgd import SGD
from legacy_opt.optimizers.wrapper import OptimizerWrapper
