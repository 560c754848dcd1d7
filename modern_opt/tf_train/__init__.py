"""The rules of TensorFlow 1's `tf.train` that Keras never had, for Keras 3."""

from modern_opt.tf_train.momentum import Momentum
from modern_opt.tf_train.proximal_gradient_descent import ProximalGradientDescent
from modern_opt.tf_train.rmsprop import RMSprop

__all__ = ["Momentum", "ProximalGradientDescent", "RMSprop"]
