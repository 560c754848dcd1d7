import pytest

from legacy_opt.files.findings import Findings
from legacy_opt.files.training.optimizer_spec import describe_optimizer
from legacy_opt.files.training.optimizers import Generation
from migration.rules.optimizers import Context, rewrite_optimizer
from tests.support.rules import literal, release, sequential, source_of, stored

GET_UPDATES, V2, KERAS_211 = Generation.GET_UPDATES, Generation.V2, Generation.KERAS_211
RELEASES = {GET_UPDATES: "keras 2.2.4", V2: "tf 2.10", KERAS_211: "tf 2.15"}
DENSE = source_of(sequential([3], stored("Dense", name="head", units=2))).weights
TABLE = source_of(sequential([3], stored("Embedding", name="words", input_dim=5, output_dim=2))).weights
SGD = {"learning_rate": 0.01, "momentum": 0.0, "nesterov": False}
BETAS = {"learning_rate": 0.001, "beta_1": 0.9, "beta_2": 0.999, "epsilon": 1e-7}
ADAM = BETAS | {"amsgrad": False}


def after(name, generation, weights=DENSE, **config):
    context = Context.for_weights(release(RELEASES[generation]), Findings(), weights)
    recipe = rewrite_optimizer(describe_optimizer(stored(name, **config), generation), context)
    return *literal(recipe), *context.findings.rules


@pytest.mark.parametrize("generation", RELEASES)
def test_a_stock_class_is_taken_where_it_is_exact(generation):
    assert after("Adam", generation, lr=0.5) == ("keras.optimizers.Adam", ADAM | {"learning_rate": 0.5})


def test_rate_decay():
    assert after("SGD", GET_UPDATES, decay=0.5) == ("modern_opt.SGD", SGD | {"decay": 0.5}, "rate-decay")
    assert after("SGD", GET_UPDATES, decay=0.0) == ("keras.optimizers.SGD", SGD)
    assert after("SGD", GET_UPDATES, decay=-0.1) == ("keras.optimizers.SGD", SGD)


def test_scaled_linear():
    def converted(by, shrinkage):
        spec = describe_optimizer(stored("Ftrl", l2_shrinkage_regularization_strength=shrinkage), V2)
        return rewrite_optimizer(spec, Context.for_weights(release(by), Findings(), DENSE))

    assert converted("tf 2.5", 0.1).config["scaled_linear"]
    assert converted("tf 2.5", 0.0).is_stock
    assert converted("tf 2.6", 0.1).is_stock


def test_momentum_schedule():
    wanted = ("modern_opt.Nadam", BETAS | {"schedule_decay": 0.004}, "momentum-schedule")
    assert after("Nadam", GET_UPDATES, lr=0.001) == after("Nadam", V2, decay=0.004) == wanted
    assert after("Nadam", KERAS_211) == ("keras.optimizers.Nadam", BETAS)


def test_epsilon_outside_root():
    rmsprop = {"learning_rate": 0.001, "rho": 0.9, "epsilon": 1e-7, "momentum": 0.0, "centered": False}
    outside = {"epsilon_under_root": False}
    assert after("RMSprop", V2) == ("modern_opt.RMSprop", rmsprop | outside, "epsilon-outside-root")
    assert after("RMSprop", V2, momentum=0.5) == ("keras.optimizers.RMSprop", rmsprop | {"momentum": 0.5})
    assert after("RMSprop", KERAS_211) == ("keras.optimizers.RMSprop", rmsprop)
    adagrad = {"learning_rate": 0.01, "epsilon": 1e-7, "initial_accumulator_value": 0.0}
    assert after("Adagrad", GET_UPDATES) == ("modern_opt.Adagrad", adagrad | outside, "epsilon-outside-root")


def test_summed_rows():
    assert after("Adam", V2, TABLE) == ("modern_opt.Adam", ADAM, "summed-rows")
    assert after("SGD", V2, TABLE) == ("keras.optimizers.SGD", SGD)
    lion = ("keras.optimizers.Lion", {"learning_rate": 1e-4, "beta_1": 0.9, "beta_2": 0.99})
    assert after("Lion", KERAS_211, TABLE) == ("modern_opt.OptimizerWrapper", {"optimizer": lion}, "summed-rows")


def test_absent_rows():
    wanted = ("modern_opt.Adamax", BETAS | {"sparse_rows": True}, "summed-rows", "absent-rows")
    assert after("Adamax", V2, TABLE) == wanted
    assert after("Adamax", KERAS_211, TABLE) == ("modern_opt.Adamax", BETAS, "summed-rows")


def test_weights_by_name():
    _, config, *rules = after("Addons>LAMB", V2, exclude_from_weight_decay=["bias:0"])
    assert config["exclude_from_weight_decay"] == config["exclude_from_layer_adaptation"] == ["<head/bias>"]
    assert rules == ["weights-by-name"]
    assert after("Addons>LAMB", V2)[2:] == ()


def test_adabound_quirk():
    name, config, *rules = after("AdaBound", GET_UPDATES, beta1=0.5, final_lr=0.2)
    assert (name, rules) == ("modern_opt.AdaBound", ["adabound-quirk"])
    assert (config["beta_1"], config["final_learning_rate"], config["ignore_second_moment"]) == (0.5, 0.2, True)


def test_adamw_quirk():
    plain = ADAM | {"decay_var_list": {}, "undecayed_rate": True}
    assert after("AdamW", V2, decay=0.5) == ("modern_opt.AdamW", plain | {"decay": 0.5}, "adamw-quirk")
    assert after("AdamW", V2) == ("modern_opt.AdamW", plain)


def test_lars_quirks():
    own = {"learning_rate": 0.01, "momentum": 0.9, "weight_decay": 1e-4, "eeta": 1e-3, "epsilon": 1e-5}
    quirks = {"max_trust": 50.0, "gradient_limit": 10.0, "unscaled_momentum": True, "exclude": ["<head/bias>"]}
    wanted = ("modern_opt.LARSOptimizer", own | quirks, "weights-by-name", "lars-quirks")
    assert after("LARSOptimizer", V2, decay=0.5) == wanted


def test_multiplier_quirks():
    assert after("LearningRateMultiplier", GET_UPDATES, optimizer="SGD", lr_multipliers={"kernel": 0.5}) == (
        "modern_opt.LearningRateMultiplier",
        {
            "optimizer": ("keras.optimizers.SGD", SGD),
            "lr_multipliers": {"<head/kernel>": 0.5},
            "count_per_group": True,
            "clip_per_group": True,
        },
        "weights-by-name",
        "multiplier-quirks",
    )


def test_a_fixed_loss_scale_becomes_an_argument_of_a_class_that_can_unscale_its_gradients():
    fixed = {"inner_optimizer": stored("SGD"), "dynamic": False, "initial_scale": 8}
    assert after("LossScaleOptimizer", V2, **fixed) == ("keras.optimizers.SGD", SGD | {"loss_scale_factor": 8.0})
    wrapped = {"optimizer": ("keras.optimizers.SGD", SGD), "loss_scale_factor": 8.0}
    assert after("LossScaleOptimizer", V2, TABLE, **fixed) == ("modern_opt.OptimizerWrapper", wrapped)


def test_skipped_steps():
    config = {"inner_optimizer": ("keras.optimizers.SGD", SGD), "initial_scale": 8, "dynamic_growth_steps": 2000}
    wanted = ("modern_opt.wrappers.LossScaleOptimizer", config, "skipped-steps")
    assert after("LossScaleOptimizer", V2, inner_optimizer=stored("SGD"), initial_scale=8) == wanted
