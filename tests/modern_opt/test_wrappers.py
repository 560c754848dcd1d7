import keras
import numpy as np

import modern_opt
from modern_opt.addons import Lookahead


def test_assigned_settings_reach_the_inner_rule_and_the_config():
    inner = keras.optimizers.SGD(1.0, momentum=0.9)
    optimizer = Lookahead(modern_opt.OptimizerWrapper(inner))
    optimizer.momentum, optimizer.weight_decay = 0.5, 0.5
    for each in (keras.optimizers.get(keras.optimizers.serialize(optimizer)), optimizer):
        weight = keras.Variable([8.0])
        for _ in range(2):
            each.apply([keras.ops.ones(1)], [weight])
        np.testing.assert_allclose(weight.numpy(), [(8 / 2 - 1) / 2 - 1.5], atol=1e-6)


def test_a_subclass_keeps_its_own_attributes():
    class Own(modern_opt.OptimizerWrapper):
        pass

    optimizer = Own(keras.optimizers.SGD(momentum=0.9))
    optimizer.momentum = 0.5
    assert optimizer.inner_optimizer.momentum == 0.9
