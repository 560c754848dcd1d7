"""Single steps that can be checked on paper, and the paper's recorded AdaBound."""

import keras
import numpy as np
import pytest

import modern_opt as m
from tests.support.cases import names
from tests.support.trajectories import Trajectory, keras_variables, run_modern


def one_step(optimizer, w=(3.0, 4.0), g=(0.6, 0.8), name="dense/kernel", steps=1):
    variables = keras_variables([name], [np.array(w, "float32")])
    return run_modern(optimizer, variables, [[np.array(g, "float32")]] * steps)[-1][0]


@pytest.mark.parametrize("name", [name for name in names("trajectories") if name.startswith("paper")])
def test_adabound_follows_the_authors_package(name):
    case = Trajectory(name)
    renamed = {"lr": "learning_rate", "final_lr": "final_learning_rate", "beta2": "beta_2"}
    optimizer = m.AdaBound(**{renamed.get(key, key): value for key, value in case.spec["optimizer"]["kwargs"].items()})
    case.assert_followed(
        run_modern(optimizer, keras_variables(case.names, case.start), case.gradients, case.halve_before)
    )


def test_lars_scales_by_trust_before_the_momentum():
    # |w| = 5 and |g| = 1, so trust = 0.1 * 5 and the step is 2 * 0.5 * g.
    optimizer = m.LARSOptimizer(2.0, momentum=0.5, weight_decay=0.0, eeta=0.1, epsilon=0.0)
    np.testing.assert_allclose(one_step(optimizer), [2.4, 3.2], rtol=1e-6)
    np.testing.assert_allclose(optimizer.variables[-1].numpy(), [0.6, 0.8], rtol=1e-6)


def test_lars_gives_a_bias_plain_sgd():
    np.testing.assert_allclose(
        one_step(m.LARSOptimizer(1.0, weight_decay=0.5), name="dense/bias"), [2.4, 3.2], rtol=1e-6
    )


def test_adamw_decays_before_a_first_step_of_the_rate():
    optimizer = m.AdamW(0.1, decay_var_list={"dense/kernel:0": (1.0, 0.5)}, epsilon=0.0)
    np.testing.assert_allclose(one_step(optimizer), [3 - 0.25 - 0.1, 4 - 0.3 - 0.1], rtol=1e-5)


def test_the_multiplier_counts_once_a_step_by_default():
    optimizer = m.LearningRateMultiplier(keras.optimizers.SGD, {"dense": 0.5}, learning_rate=1.0)
    np.testing.assert_allclose(one_step(optimizer, steps=2), [2.4, 3.2], rtol=1e-6)
    assert int(optimizer.iterations) == 2


def test_the_multipliers_key_order_survives_saving():
    optimizer = m.LearningRateMultiplier("sgd", {"z": 0.5, "a": 2.0})
    assert list(m.LearningRateMultiplier.from_config(optimizer.get_config()).lr_multipliers) == ["z", "a"]


def test_a_registered_norm_is_used():
    m.NormalizedOptimizer.set_normalization_function("two", lambda gradient: 2.0)
    np.testing.assert_allclose(one_step(m.NormalizedOptimizer(keras.optimizers.SGD(1.0), "two")), [2.7, 3.6], rtol=1e-6)


def test_absent_rows_stand_still_even_with_a_dense_gradient():
    (table,) = keras_variables(["table/embeddings"], [np.zeros((2, 1), "float32")])
    gradients = [[np.array([[1.0], [1.0]], "float32")], [np.array([[1.0], [0.0]], "float32")]]
    np.testing.assert_allclose(
        run_modern(m.SGD(1.0, 0.5, sparse_rows=True), [table], gradients)[-1][0], [[-2.5], [-1.0]]
    )


def test_no_row_of_a_table_with_a_penalty_is_absent():
    (table,) = keras_variables(["table/embeddings"], [np.zeros((2, 1), "float32")])
    table.regularizer = keras.regularizers.L2()
    gradients = [[np.array([[1.0], [1.0]], "float32")], [np.array([[1.0], [0.0]], "float32")]]
    np.testing.assert_allclose(
        run_modern(m.SGD(1.0, 0.5, sparse_rows=True), [table], gradients)[-1][0], [[-2.5], [-1.5]]
    )


@pytest.mark.parametrize(
    "optimizer",
    [
        lambda: m.AdamW(decay_var_list={"nse/kernel": (0, 1)}),
        lambda: m.LearningRateMultiplier("sgd", {"conv": 0.5}),
        lambda: m.LAMB(exclude_from_weight_decay=["gamma"]),
    ],
)
def test_a_key_that_matches_no_weight_gets_a_warning(optimizer):
    with pytest.warns(UserWarning, match="match no weight"):
        one_step(optimizer())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: m.NormalizedOptimizer("sgd", "l3"), "avg_l1"),
        (lambda: m.LARSOptimizer(momentum=-1), "momentum"),
        (lambda: m.Lookahead(keras.optimizers.Adam(use_ema=True)), "use_ema"),
        (lambda: m.Adam(clip_order=["clipnorm"]), "clip_order"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
