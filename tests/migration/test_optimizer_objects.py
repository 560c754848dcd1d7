"""`convert_optimizer` and `transfer_state`."""

import keras
import numpy as np
import pytest
import tf_keras
from hypothesis import given, settings
from hypothesis import strategies as st

import legacy_opt
import migration
from modern_opt.core.keras_private import slots_of
from tests.support import legacy
from tests.support.cases import Case, as_config, names
from tests.support.trajectories import Trajectory, keras_variables, run_modern

X, T = np.random.default_rng(0).normal(size=(2, 8, 3)).astype("float32")
T = T[:, :2]


@pytest.mark.parametrize("name", [name for name in names("trajectories") if not name.startswith("paper")])
def test_the_converted_optimizer_follows_the_recording(name):
    case = Trajectory(name)
    new = migration.convert_optimizer(legacy.make(case.spec["optimizer"]))
    case.assert_followed(run_modern(new, keras_variables(case.names, case.start), case.gradients, case.halve_before))
    assert int(new.iterations) == case.spec["iterations"]


def spec(name, **strategies):
    return st.fixed_dictionaries({"class": st.just(name), "kwargs": st.fixed_dictionaries(strategies)})


rate, beta, small = st.floats(1e-3, 0.1), st.floats(0.5, 0.95), st.floats(1e-6, 1e-2)
common = {"lr": rate, "clipnorm": st.sampled_from([0, 0.5]), "clipvalue": st.sampled_from([0, 0.3])}
decaying = {**common, "decay": st.sampled_from([0.0, 0.2])}
built_ins = st.one_of(
    spec("SGD", momentum=st.sampled_from([0.0, 0.8]), nesterov=st.booleans(), **decaying),
    spec("Adam", beta_1=beta, beta_2=beta, epsilon=small, amsgrad=st.booleans(), **decaying),
    spec("Nadam", beta_1=beta, schedule_decay=small, **common),
    *(spec(name, epsilon=small, **decaying) for name in ("RMSprop", "Adagrad", "Adadelta", "Adamax")),
)
norm = st.sampled_from(["l1", "l2", "max", "std", "min_max", "avg_l1_l2"])
originals = st.one_of(
    built_ins,
    spec("AdaBound", gamma=rate, final_lr=rate, weight_decay=small, amsbound=st.booleans(), **common),
    spec("NormalizedOptimizer", optimizer=built_ins, normalization=norm),
    spec("ClippedOptimizer", optimizer=built_ins, normalization=norm, clipnorm=rate),
    spec(
        "LearningRateMultiplier",
        optimizer=st.sampled_from(["Adam", "Nadam", "SGD"]),
        lr_multipliers=st.fixed_dictionaries({"dense/bias": st.just(0), "conv": beta}),
        **common,
    ),
    spec(
        "AdamW",
        learning_rate=rate,
        decay=small,
        decay_var_list=st.fixed_dictionaries({"dense/kernel:0": st.tuples(rate, rate)}),
    ),
    spec("LARSOptimizer", learning_rate=rate, momentum=beta, eeta=rate, weight_decay=small),
    spec("LAMB", learning_rate=rate, weight_decay=rate, exclude_from_weight_decay=st.just(["bias"])),
    spec("RectifiedAdam", learning_rate=rate, beta_2=beta, total_steps=st.integers(0, 20), amsgrad=st.booleans()),
)


@pytest.mark.slow
@settings(max_examples=25)
@given(originals)
def test_a_run_continues_across_the_switch(optimizer):
    case = Trajectory("adabound-default")
    with legacy_opt.graph_mode():
        wanted = legacy.run_legacy(
            legacy.make(optimizer), legacy.variables_for(case.names, case.start), case.gradients[:8]
        )
    variables = keras_variables(case.names, wanted[3])
    with legacy_opt.graph_mode():
        old, old_variables = legacy.make(optimizer), legacy.variables_for(case.names, case.start)
        legacy.run_legacy(old, old_variables, case.gradients[:4])
        new = migration.convert_optimizer(old)
        migration.transfer_state(old, new, old_variables, variables)
    for got, expected in zip(run_modern(new, variables, case.gradients[4:8])[-1], wanted[-1], strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    "make_new",
    [lambda: migration.convert_optimizer(as_config({"class": "Adam", "kwargs": {"lr": 0.001}})), keras.optimizers.Adam],
)
def test_state_comes_from_a_list_of_weights(make_new):
    new, variables = (
        make_new(),
        keras_variables(["a/kernel", "a/bias"], [np.zeros((2, 1), "float32"), np.zeros(2, "float32")]),
    )
    stored = [
        np.array(7),
        *(np.full(v.shape, value) for value in (1.0, 2.0) for v in variables),
        np.zeros(1),
        np.zeros(1),
    ]
    migration.transfer_state(stored, new, None, variables)
    assert {v.name: v.numpy().flat[0] for v in new.variables if "bias" in v.name} == {
        "model_a_bias_momentum": 1,
        "model_a_bias_velocity": 2,
    }
    assert int(new.iterations) == 7
    with pytest.raises(migration.MigrationError, match="do not fit"):
        migration.transfer_state(stored[:-3], make_new(), None, variables)


def test_a_list_that_two_generations_would_read_differently_is_refused():
    variables = keras_variables(["a/bias", "b/bias"], [np.zeros(2, "float32")] * 2)
    with pytest.raises(migration.MigrationError, match="several"):
        migration.transfer_state([np.array(1), *np.arange(8.0).reshape(4, 2)], keras.optimizers.Adam(), None, variables)


def test_a_keras_211_optimizer_transfers():
    old, old_variables = tf_keras.optimizers.Adamax(0.1), legacy.variables_for(["a/kernel"], [np.ones(2, "float32")])
    gradients = [[np.array([1.0, -3.0], "float32")], [np.array([0.5, 1.0], "float32")]]
    variables = keras_variables(["a/kernel"], legacy.run_legacy(old, old_variables, gradients[:1])[0])
    new = migration.convert_optimizer(old)
    migration.transfer_state(old, new, old_variables, variables)
    np.testing.assert_allclose(
        run_modern(new, variables, gradients[1:]), legacy.run_legacy(old, old_variables, gradients[1:]), rtol=1e-6
    )


def test_a_moving_average_that_the_old_optimizer_lacked_starts_at_the_weights():
    old, old_variables = tf_keras.optimizers.SGD(0.5), legacy.variables_for(["a/kernel"], [np.full(2, 3, "float32")])
    gradients = [[np.full(2, 2, "float32")]]
    variables = keras_variables(["a/kernel"], legacy.run_legacy(old, old_variables, gradients)[0])
    new = keras.optimizers.SGD(0.5, use_ema=True, ema_momentum=0.75)
    migration.transfer_state(old, new, old_variables, variables)
    run_modern(new, variables, gradients)
    new.finalize_variable_values(variables)
    np.testing.assert_allclose(variables[0].numpy(), 0.75 * 2 + 0.25 * 1)


def test_a_dynamic_loss_scale_transfers():
    old = tf_keras.mixed_precision.LossScaleOptimizer(tf_keras.optimizers.legacy.SGD(0.5), initial_scale=64)
    old_variables = legacy.variables_for(["a/kernel"], [np.ones(2, "float32")])
    old.get_unscaled_gradients([old.get_scaled_loss(old_variables[0] + 0)])  # It warns if these were never called.
    for value in (np.inf, 1.0, 1.0):
        old.apply_gradients([(old_variables[0] * value, old_variables[0])])
    new = migration.convert_optimizer(old)
    migration.transfer_state(old, new, old_variables, keras_variables(["a/kernel"], [np.ones(2, "float32")]))
    assert (float(new.dynamic_scale), int(new.step_counter), int(new.iterations)) == (32, 2, 3)


def trained_on_twins(old):
    """Two weights of one shape, after a step in which their gradients were 1 and 3."""
    paths, start = ["a/bias", "b/bias"], [np.zeros(2, "float32")] * 2
    old_variables = legacy.variables_for(paths, start)
    (after,) = legacy.run_legacy(old, old_variables, [[np.full(2, value, "float32") for value in (1, 3)]])
    return old_variables, keras_variables(paths, after)


def momenta(new, variables):
    return [float(slots_of(new, variable)["momentum"][0]) for variable in variables]


@pytest.mark.parametrize(
    ("options", "make_new", "refusal"),
    [
        ({}, lambda: migration.convert_optimizer({"class_name": "Adam", "config": {"beta_1": 0.5}}), "several"),
        ({"use_ema": True}, keras.optimizers.Adam, "do not fit"),
        ({"amsgrad": True}, keras.optimizers.Adam, "do not fit"),
    ],
    ids=["config-without-marks", "averages", "maxima"],
)
def test_a_keras_211_list_is_not_taken_for_an_older_one_where_all_shapes_agree(options, make_new, refusal):
    old = tf_keras.optimizers.Adam(beta_1=0.5, **options)
    _, variables = trained_on_twins(old)
    with pytest.raises(migration.MigrationError, match=refusal):
        migration.transfer_state([v.numpy() for v in old.variables], make_new(), None, variables)
    new = migration.convert_optimizer({"class_name": "Adam", "config": old.get_config()})
    migration.transfer_state([v.numpy() for v in old.variables], new, None, variables)
    assert momenta(new, variables) == [0.5, 1.5]


def test_a_list_in_the_layout_of_another_generation_than_the_guessed_one_is_refused():
    variables = keras_variables(["a/kernel", "a/bias"], [np.zeros((2, 1), "float32"), np.zeros(2, "float32")])
    interleaved = [np.array(1), *(np.ones(variable.shape) for variable in variables for _ in "mv")]
    with pytest.raises(migration.MigrationError, match=r"layout of Keras 2\.11"):
        migration.transfer_state(interleaved, migration.convert_optimizer("Nadam"), None, variables)


def test_a_keras_211_list_with_averages_fits_a_stock_class_that_keeps_them():
    old, new = tf_keras.optimizers.Adam(beta_1=0.5, use_ema=True), keras.optimizers.Adam(use_ema=True)
    _, variables = trained_on_twins(old)
    migration.transfer_state([v.numpy() for v in old.variables], new, None, variables)
    assert momenta(new, variables) == [0.5, 1.5]


def test_the_variables_of_a_keras_211_optimizer_may_come_in_another_order():
    old = tf_keras.optimizers.Adam(beta_1=0.5)
    old_variables, variables = trained_on_twins(old)
    new = migration.convert_optimizer(old)
    migration.transfer_state(old, new, old_variables[::-1], variables[::-1])
    assert momenta(new, variables) == [0.5, 1.5]
    with pytest.raises(migration.MigrationError, match="no slots"):
        migration.transfer_state(old, new, trained_on_twins(tf_keras.optimizers.SGD())[0], variables)


@pytest.mark.parametrize("how", ["var_names", "var_list", "config"])
def test_exclusions_from_decay_get_a_warning_and_the_decay_stays(how):
    old = tf_keras.optimizers.AdamW(weight_decay=0.5)
    if how == "config":
        old = {"class_name": "AdamW", "config": old.get_config() | {"exclude_from_weight_decay": ["bias"]}}
    else:
        old.exclude_from_weight_decay(**{how: ["bias"] if how == "var_names" else legacy.network().weights[:1]})
    with pytest.warns(UserWarning, match="excluded weights from its decay"):
        assert migration.convert_optimizer(old).weight_decay == 0.5


def test_gradient_transformers_get_a_warning():
    with pytest.warns(UserWarning, match="gradient_transformers"):
        migration.convert_optimizer(tf_keras.optimizers.legacy.SGD(gradient_transformers=[list]))


def test_the_state_of_a_loaded_optimizer_follows_the_order_of_the_variables():
    old = legacy_opt.load_model(Case("k224-sgd-momentum-lr-changed").source)
    variables = old.trainable_weights[::-1]
    momenta = old.optimizer.get_weights()[:0:-1]
    new, new_variables = migration.convert_optimizer(old.optimizer), [keras.Variable(v.numpy()) for v in variables]
    migration.transfer_state(old.optimizer, new, variables, new_variables)
    np.testing.assert_equal([slots_of(new, variable)["momentum"].numpy() for variable in new_variables], momenta)
