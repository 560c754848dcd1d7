"""The promises that every optimizer keeps, on whichever backend `KERAS_BACKEND` names."""

import inspect
import json

import keras
import numpy as np
import pytest

import modern_opt
from modern_opt.wrappers.composite import Composite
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


ARGUMENTS_UNDER_CONTRACT = {"learning_rate"}  # See test_callbacks_and_schedules_set_the_same_rates.


def covers(*arguments):
    ARGUMENTS_UNDER_CONTRACT.update(arguments)
    return lambda test: test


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
    modules = modern_opt, modern_opt.addons, modern_opt.bert, modern_opt.tf_train
    exported = [getattr(module, name) for module in modules for name in module.__all__]
    classes = {cls for cls in exported if isinstance(cls, type) and issubclass(cls, keras.optimizers.Optimizer)}
    assert classes - {modern_opt.RuleOptimizer} == {type(make()) for make in OPTIMIZERS.values()}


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


@covers("gradient_accumulation_steps")
def test_accumulated_halves_equal_the_whole_batch(make):
    halves = trained(make(gradient_accumulation_steps=2), batch_size=4, run_eagerly=BACKEND == "torch")
    assert int(halves.optimizer.iterations) == 4
    assert_same_steps(halves, trained(make()))


START = [RANDOM.normal(size=shape).astype("float32") for shape in ((3, 2), (2,))]
GRADIENTS = [[RANDOM.normal(size=weight.shape).astype("float32") for weight in START] for _ in range(4)]


class Run:
    """An optimizer on two weights. The tests redo each argument of Keras's base class in NumPy, around one of these."""

    def __init__(self, optimizer, **changed):
        self.optimizer = type(optimizer).from_config(optimizer.get_config() | changed)
        with keras.name_scope("hidden"):
            self.variables = [keras.Variable(w, name=name) for w, name in zip(START, ("kernel", "bias"), strict=True)]

    @property
    def weights(self):
        return [keras.ops.convert_to_numpy(variable).copy() for variable in self.variables]

    def assign(self, weights):
        for variable, weight in zip(self.variables, weights, strict=True):
            variable.assign(weight)

    def apply(self, *steps):
        for grads in steps:
            self.optimizer.apply([keras.ops.convert_to_tensor(g, "float32") for g in grads], self.variables)
        return self.weights


def assert_same_weights(got, wanted):
    assert max(np.abs(a - b).max() for a, b in zip(wanted, START, strict=True)) > 1e-3
    for a, b in zip(got, wanted, strict=True):
        np.testing.assert_allclose(a, b, rtol=0, atol=1e-6)


def test_every_argument_of_the_base_class_is_under_contract():
    bases = [cls for cls in keras.optimizers.Optimizer.__mro__ if cls.__module__.startswith("keras")]
    parameters = [p for cls in bases for p in inspect.signature(cls.__init__).parameters.values()]
    named = {p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)} - {"self"}
    assert named == ARGUMENTS_UNDER_CONTRACT


@covers("name")
def test_the_name_is_kept(make):
    assert Run(make(name="mine")).optimizer.name == "mine"


CLIPPING = {
    "clipvalue": lambda grads, limit: [np.clip(g, -limit, limit) for g in grads],
    "clipnorm": lambda grads, limit: [g * min(1, limit / np.linalg.norm(g)) for g in grads],
    "global_clipnorm": lambda grads, limit: [
        g * min(1, limit / np.sqrt(sum(np.sum(other**2) for other in grads))) for g in grads
    ],
}


@covers(*CLIPPING)
@pytest.mark.parametrize("kind", CLIPPING)
def test_clipping_equals_gradients_that_were_clipped_before(make, kind):
    if isinstance(make(), modern_opt.ClippedOptimizer) and kind == "clipnorm":
        pytest.skip("its `clipnorm` is the limit of its own norm, which test_single_steps.py checks")
    none = {key: None for key in CLIPPING if getattr(make(), key)}
    clipped = [CLIPPING[kind](grads, 0.04) for grads in GRADIENTS]
    assert_same_weights(Run(make(), **none | {kind: 0.04}).apply(*GRADIENTS), Run(make(), **none).apply(*clipped))


@covers("weight_decay")
def test_weight_decay_is_that_of_keras_or_of_the_paper_or_refused(make):
    if isinstance(make(), Composite):
        with pytest.raises(ValueError, match=r"to the optimizers? inside"):
            make(weight_decay=0.5)
    elif make().rule_decays_weights:  # Each has its own formula, which its recorded trajectory pins.
        decayed, plain = (Run(make(), weight_decay=decay).apply(*GRADIENTS)[0] for decay in (0.5, 0.0))
        assert np.linalg.norm(decayed) < np.linalg.norm(plain) - 1e-3
    else:
        decayed, plain = Run(make(), weight_decay=0.5), Run(make())
        decayed.optimizer.exclude_from_weight_decay(var_names=["bias"])
        for grads in GRADIENTS:
            kernel, bias = plain.weights
            plain.assign([kernel * (1 - 0.5 * float(plain.optimizer.get_config()["learning_rate"])), bias])
            assert_same_weights(decayed.apply(grads), plain.apply(grads))


def test_a_wrapper_passes_on_what_is_excluded_from_weight_decay():
    run = Run(modern_opt.OptimizerWrapper(keras.optimizers.SGD(0.1, weight_decay=0.5)))
    run.optimizer.exclude_from_weight_decay(var_names=["bias"])
    assert_same_weights(run.apply([0 * weight for weight in START]), [0.95 * START[0], START[1]])


@covers("loss_scale_factor")
def test_a_fixed_loss_scale_is_taken_out_again(make):
    run = Run(make(loss_scale_factor=64.0))
    assert float(run.optimizer.scale_loss(1.0)) == 64
    assert_same_weights(run.apply(*([64 * g for g in grads] for grads in GRADIENTS)), Run(make()).apply(*GRADIENTS))


@covers("use_ema", "ema_momentum", "ema_overwrite_frequency")
@pytest.mark.parametrize("frequency", [None, 3])
def test_the_moving_average_starts_at_the_first_step_and_overwrites_on_time(make, frequency):
    averaged, plain = Run(make(use_ema=True, ema_momentum=0.75, ema_overwrite_frequency=frequency)), Run(make())
    average = None
    for step, grads in enumerate(GRADIENTS, 1):
        weights = plain.apply(grads)
        average = [0.75 * a + 0.25 * w for a, w in zip(average or weights, weights, strict=True)]
        if step == frequency:
            plain.assign(average)
        assert_same_weights(averaged.apply(grads), plain.weights)
    averaged.optimizer.finalize_variable_values(averaged.variables)
    assert_same_weights(averaged.weights, average)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda **kw: modern_opt.OptimizerWrapper(modern_opt.Lookahead(keras.optimizers.SGD(0.1), 100), **kw),
        lambda **kw: modern_opt.LearningRateMultiplier(
            keras.optimizers.SGD, {"head": 1.0}, count_per_group=True, learning_rate=0.1, **kw
        ),
    ],
    ids=["nested", "counting-per-group"],
)
def test_fit_averages_and_swaps_through_a_wrapper_as_it_does_with_stock_keras(wrap):
    options = {"use_ema": True, "ema_momentum": 0.75, "ema_overwrite_frequency": 3}
    models = [
        trained(optimizer, steps=5, callbacks=[keras.callbacks.SwapEMAWeights(True)], run_eagerly=BACKEND == "torch")
        for optimizer in (wrap(**options), keras.optimizers.SGD(0.1, **options))
    ]
    assert_same_steps(*models)


def test_mixed_float16_with_loss_scaling_follows_float32(make):
    scaled = keras.optimizers.LossScaleOptimizer(make(), initial_scale=256.0)
    assert_same_steps(
        trained(scaled, dtype="mixed_float16", run_eagerly=BACKEND == "torch"), trained(make()), tolerance=0.05
    )


@on_tensorflow
@pytest.mark.parametrize("scale", [None, pytest.param(8.0, marks=pytest.mark.slow)])
def test_sparse_gradients_in_a_traced_tape_loop_equal_dense_ones(make, scale):
    import tensorflow as tf

    def run(convert, trace):
        model, optimizer = small_model(embedding=True), make(loss_scale_factor=scale)

        def step():
            with tf.GradientTape() as tape:
                loss = optimizer.scale_loss(tf.reduce_mean((model(TOKENS) - T) ** 2))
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


@pytest.mark.skipif(BACKEND != "torch", reason="only PyTorch can write into an array")
@pytest.mark.parametrize(
    ("name", "settings"),
    [("SGD", {"momentum": 0.8, "nesterov": nesterov}) for nesterov in (False, True)]
    + [(name, {"epsilon": 0.01}) for name in ("Adagrad", "RMSprop", "Adadelta", "Adam", "Adamax", "AdamW")],
)
def test_steps_in_place_equal_stateless_ones_which_change_nothing(name, settings):
    optimizer, weight = getattr(modern_opt, name)(0.1, decay=0.5, **settings), keras.Variable(X)
    optimizer.build([weight])
    for grads in ([keras.ops.convert_to_tensor(scale * X)] for scale in (1, -2, 3)):
        before = [variable.numpy() for variable in (weight, *optimizer.variables)]
        weights, state = optimizer.stateless_apply(optimizer.variables, grads, [weight])
        np.testing.assert_equal([variable.numpy() for variable in (weight, *optimizer.variables)], before)
        wanted = [keras.ops.convert_to_numpy(value).copy() for value in weights + state]
        optimizer.apply(grads)
        for variable, value in zip((weight, *optimizer.variables), wanted, strict=True):
            np.testing.assert_allclose(variable.numpy(), value, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("name", ["SGD", "Adam", "Adamax", "Adadelta"])
def test_a_subclass_gets_its_own_rule_and_not_the_kernel_of_its_base(name):
    class Halving(type(OPTIMIZERS[name]())):
        def rule(self, c, w, g, slots):
            return w / 2

    weight = keras.Variable(X)
    Halving(0.1, 0.5).apply([keras.ops.convert_to_tensor(X)], [weight])
    np.testing.assert_array_equal(weight.numpy(), X / 2)


@pytest.mark.parametrize("name", ["SGD", "Nadam"])
def test_a_subclass_can_wrap_update_step(name):
    class Doubling(getattr(modern_opt, name)):
        def update_step(self, gradient, variable, learning_rate):
            super().update_step(gradient, variable, 2 * learning_rate)

    doubled = getattr(modern_opt, name)(0.04, weight_decay=0.5)
    assert_same_steps(trained(Doubling(0.02, weight_decay=0.5), run_eagerly=BACKEND == "torch"), trained(doubled))


def test_weight_decay_can_be_set_on_a_built_optimizer():
    optimizer, weight = modern_opt.SGD(0.5, 0.9), keras.Variable(X)
    optimizer.build([weight])
    optimizer.weight_decay = 0.5
    optimizer.apply([keras.ops.zeros(X.shape)])
    np.testing.assert_allclose(weight.numpy(), 0.75 * X)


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
    assert all(variable.dtype == "float64" for variable in model.optimizer.variables if len(variable.shape))
    assert all(weight.dtype == np.float64 and np.isfinite(weight).all() for weight in model.get_weights())
