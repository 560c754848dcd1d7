"""Loss scaling around overflows. The numbers are plain arithmetic, and TensorFlow 2.10 and 2.15 gave them too."""

import keras
import numpy as np
import pytest

import modern_opt
from modern_opt.wrappers import LossScaleOptimizer

X = np.ones((1, 1), "float32")


def states(optimizer, gradients):
    """The weight, the scale, the good steps and the iterations after each step. The weight starts at 10."""
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, use_bias=False)])
    model.set_weights([10 * X])
    model.compile(optimizer, lambda gradient, w: gradient * w)
    found = []
    for gradient in gradients:
        model.train_on_batch(X, gradient * X)
        counters = optimizer.dynamic_scale, optimizer.step_counter, optimizer.iterations
        found.append((model.get_weights()[0].item(), *(keras.ops.convert_to_numpy(v).item() for v in counters)))
    return found


def halving():
    return keras.optimizers.SGD(keras.optimizers.schedules.ExponentialDecay(1.0, 1, 0.5))


@pytest.mark.parametrize("wrap", [lambda inner: inner, modern_opt.OptimizerWrapper], ids=["stock", "wrapped"])
def test_a_skipped_step_counts_and_the_scale_stops_at_one(wrap):
    optimizer = LossScaleOptimizer(wrap(halving()), initial_scale=2.0, dynamic_growth_steps=2)
    assert states(optimizer, [1, np.inf, np.nan, 8, 16]) == [
        (9, 2, 1, 1),
        (9, 1, 0, 2),
        (9, 1, 0, 3),
        (8, 1, 1, 4),
        (7, 2, 0, 5),
    ]


def test_the_scale_stays_finite():
    optimizer = LossScaleOptimizer(halving(), initial_scale=2.0**126, dynamic_growth_steps=1)
    assert [scale for _, scale, _, _ in states(optimizer, [0, 0, 0])] == [2.0**127] * 3


@pytest.mark.parametrize(
    "make",
    [
        lambda: keras.optimizers.SGD(1.0, use_ema=True, ema_momentum=0.5, ema_overwrite_frequency=2),
        lambda: modern_opt.Lookahead(keras.optimizers.SGD(1.0), sync_period=2, slow_step_size=0.5),
    ],
    ids=["use_ema", "Lookahead"],
)
def test_an_overflow_in_the_first_step_leaves_no_average_at_zero(make):
    assert [weight for weight, *_ in states(LossScaleOptimizer(make()), [np.inf, 4])] == [10, (10 + 6) / 2]


def test_accumulation_is_refused():
    with pytest.raises(ValueError, match="out of phase"):
        LossScaleOptimizer(keras.optimizers.SGD(gradient_accumulation_steps=2))
