"""The promises that every optimizer keeps, on whichever backend `KERAS_BACKEND` names."""

import json

import keras
import numpy as np
import pytest

import modern_opt
from tests.support.optimizers import OPTIMIZERS, small_model

BACKEND = keras.backend.backend()
RANDOM = np.random.default_rng(0)
X, T = RANDOM.normal(size=(8, 3)).astype("float32"), RANDOM.normal(size=(8, 2)).astype("float32")
TOKENS = np.array([[1, 1, 2], [2, 1, 0]] * 4)
on_tensorflow = pytest.mark.skipif(BACKEND != "tensorflow", reason="only TensorFlow has tapes and sparse gradients")


# `make test` takes these, and `make test-slow` the others.
QUICK = "Adam AdaBound AdamW LARSOptimizer NormalizedOptimizer ClippedOptimizer LearningRateMultiplier".split()


@pytest.fixture(params=[pytest.param(name, marks=[pytest.mark.slow] * (name not in QUICK)) for name in OPTIMIZERS])
def make(request):
    return OPTIMIZERS[request.param]


def trained(optimizer, steps=4, dtype="float32", batch_size=8, callbacks=None, **how):
    model = small_model(dtype)
    model.compile(optimizer, "mse", **{"run_eagerly": True, "jit_compile": False} | how)
    model.fit(X, T, batch_size=batch_size, epochs=steps, shuffle=False, verbose=0, callbacks=callbacks)
    return model


def assert_same_steps(model, other, tolerance=1e-4):
    """Relative to how far the weights moved, so that an optimizer that does nothing fails."""
    start = small_model().get_weights()
    moved = max(np.abs(a - b).max() for a, b in zip(other.get_weights(), start, strict=True))
    assert moved > 1e-3
    for a, b in zip(model.get_weights(), other.get_weights(), strict=True):
        np.testing.assert_allclose(a, b, rtol=0, atol=tolerance * moved + 3e-7)


def test_every_exported_optimizer_is_under_contract():
    exported = [getattr(module, name) for module in (modern_opt, modern_opt.addons) for name in module.__all__]
    classes = {cls for cls in exported if isinstance(cls, type)} - {modern_opt.RuleOptimizer}
    assert classes == {type(make()) for make in OPTIMIZERS.values()}


def test_config_survives_json(make):
    optimizer = make()
    config = json.loads(json.dumps(keras.saving.serialize_keras_object(optimizer)))
    assert keras.saving.deserialize_keras_object(config).get_config() == optimizer.get_config()


def test_compiled_steps_equal_eager_ones(make):
    assert_same_steps(trained(make(), run_eagerly=False, jit_compile=BACKEND != "torch"), trained(make()))


def test_resumes_from_a_file_with_all_its_state(make, out):
    model = trained(make(), steps=3, run_eagerly=BACKEND != "jax")  # JAX carries only what `variables` lists.
    model.save(out)
    resumed = keras.saving.load_model(out)
    resumed.run_eagerly = True
    resumed.fit(X, T, epochs=3, shuffle=False, verbose=0)
    assert int(resumed.optimizer.iterations) == 6
    assert_same_steps(resumed, trained(make(), steps=6))


def test_callbacks_and_schedules_set_the_same_rates(make):
    schedule = keras.optimizers.schedules.PiecewiseConstantDecay([1], [0.04, 0.01])
    callback = keras.callbacks.LearningRateScheduler(lambda epoch: 0.04 if epoch < 2 else 0.01)
    by_callback = trained(make(0.04), callbacks=[callback])
    assert_same_steps(trained(make(schedule)), by_callback)
    assert not np.allclose(by_callback.get_weights()[0], trained(make(0.04)).get_weights()[0], atol=1e-6)


def test_accumulated_halves_equal_the_whole_batch(make):
    halves = trained(make(gradient_accumulation_steps=2), batch_size=4, run_eagerly=BACKEND == "torch")
    assert int(halves.optimizer.iterations) == 4
    assert_same_steps(halves, trained(make()))


def test_mixed_float16_with_loss_scaling_follows_float32(make):
    scaled = keras.optimizers.LossScaleOptimizer(make(), initial_scale=256.0)
    assert_same_steps(
        trained(scaled, dtype="mixed_float16", run_eagerly=BACKEND == "torch"), trained(make()), tolerance=0.05
    )


@on_tensorflow
def test_sparse_gradients_in_a_traced_tape_loop_equal_dense_ones(make):
    import tensorflow as tf

    def run(convert, trace):
        model, optimizer = small_model(embedding=True), make()

        def step():
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean((model(TOKENS) - T) ** 2)
            optimizer.apply(
                list(map(convert, tape.gradient(loss, model.trainable_variables))), model.trainable_variables
            )

        for function in [trace(step)] * 3:
            function()
        return model.get_weights()

    if isinstance(make(), modern_opt.OptimizerWrapper) and make().inner_optimizer.clipnorm:
        pytest.skip("a stock optimizer clips sparse rows before they are summed")
    for sparse, dense in zip(run(lambda g: g, tf.function), run(tf.convert_to_tensor, lambda f: f), strict=True):
        np.testing.assert_allclose(sparse, dense, atol=1e-6)


@pytest.mark.slow
@on_tensorflow
def test_the_fast_path_equals_plain_operations(make, monkeypatch):
    from modern_opt.core import fast_path

    monkeypatch.setattr(fast_path, "MIN_PARAMETERS", 0)
    fast = trained(make(), run_eagerly=False)
    monkeypatch.setenv("MODERN_OPT_FAST_PATH", "0")
    assert_same_steps(fast, trained(make()))


STOCK = {
    "Adam": {},
    "AdamW": {"weight_decay": 0.5, "amsgrad": True},
    "SGD": {"momentum": 0.5, "nesterov": True},
    "RMSprop": {"momentum": 0.5, "centered": True},
    **{name: {} for name in ("Adadelta", "Adafactor", "Adagrad", "Adamax", "Ftrl", "Lamb", "Lion", "Nadam")},
}


@pytest.mark.slow
@on_tensorflow
@pytest.mark.parametrize("name", STOCK)
def test_a_wrapped_stock_optimizer_takes_its_own_steps_on_the_fast_path(name, monkeypatch):
    from modern_opt.core import fast_path

    monkeypatch.setattr(fast_path, "MIN_PARAMETERS", 0)
    inner, alone = (getattr(keras.optimizers, name)(0.5 if name == "Adadelta" else 0.01, **STOCK[name]) for _ in "ab")
    assert_same_steps(trained(modern_opt.OptimizerWrapper(inner), run_eagerly=False), trained(alone))


@on_tensorflow
def test_float64_stays_float64(make):
    model = trained(make(), dtype="float64")
    assert {variable.dtype for variable in model.optimizer.variables if len(variable.shape)} == {"float64"}
    assert all(weight.dtype == np.float64 and np.isfinite(weight).all() for weight in model.get_weights())
