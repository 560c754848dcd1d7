"""A limit of 0. On TensorFlow 2.4 and 2.10, an OptimizerV2 with one moves no weight."""

import pytest
import tensorflow as tf

from legacy_opt.files.training.optimizer_spec import describe_optimizer
from legacy_opt.files.training.optimizers import Generation
from legacy_opt.loading.optimizers import create
from legacy_opt.loading.user_code import UserCode
from tests.support.rules import release, stored


@pytest.mark.parametrize(
    ("name", "limit", "step"),
    [
        ("Adam", "clipnorm", 0),
        ("Adam", "clipvalue", 0),
        ("Adam", "global_clipnorm", 0),
        ("AdamWeightDecay", "global_clipnorm", 0.1),  # Adam's first step is its rate.
    ],
)
def test_a_limit_of_zero(name, limit, step):
    spec = describe_optimizer(stored(name, learning_rate=0.1, **{limit: 0}), Generation.V2)
    weight = tf.Variable(1.0)
    create(spec, release("tf 2.4"), UserCode()).apply_gradients([(tf.constant(2.0), weight)])
    assert weight.numpy() == pytest.approx(1 - step, rel=1e-5)
