"""The rules of `tf.train` that no optimizer of Keras has, as OptimizerV2 classes that a tf_keras model trains with."""

from legacy_opt.tf_train.momentum import Momentum
from legacy_opt.tf_train.proximal_gradient_descent import ProximalGradientDescent
from legacy_opt.tf_train.rmsprop import RMSprop

__all__ = ["Momentum", "ProximalGradientDescent", "RMSprop"]
