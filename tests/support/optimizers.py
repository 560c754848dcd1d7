"""Every optimizer of modern_opt. Adding a line subjects it to the whole contract."""

import keras

import modern_opt as m

OPTIMIZERS = {
    "SGD": lambda rate=0.05, **kw: m.SGD(rate, 0.8, True, decay=0.1, **kw),
    "RMSprop": lambda rate=0.01, **kw: m.RMSprop(rate, momentum=0.5, epsilon=1e-3, centered=True, **kw),
    "ExperimentalRMSprop": lambda rate=0.005, **kw: m.ExperimentalRMSprop(rate, momentum=0.5, epsilon=1e-2, **kw),
    "Adagrad": lambda rate=0.05, **kw: m.Adagrad(rate, **kw),
    "Adadelta": lambda rate=1.0, **kw: m.Adadelta(rate, epsilon=1e-4, **kw),
    "Adam": lambda rate=0.01, **kw: m.Adam(rate, epsilon=1e-3, global_clipnorm=0.5, clipvalue=0.2, **kw),
    "Adamax": lambda rate=0.01, **kw: m.Adamax(rate, epsilon=1e-3, **kw),
    "Nadam": lambda rate=0.01, **kw: m.Nadam(rate, epsilon=1e-3, **kw),
    "Ftrl": lambda rate=0.1, **kw: m.Ftrl(rate, l1_regularization_strength=1e-3, **kw),
    "AdaBound": lambda rate=0.01, **kw: m.AdaBound(
        rate, gamma=0.1, epsilon=1e-3, weight_decay=0.01, amsbound=True, **kw
    ),
    "AdamW": lambda rate=0.01, **kw: m.AdamW(rate, decay_var_list={"head/kernel": (0.1, 0.2)}, epsilon=1e-3, **kw),
    "LARSOptimizer": lambda rate=0.5, **kw: m.LARSOptimizer(rate, eeta=0.02, **kw),
    "addons.AdamW": lambda rate=0.01, **kw: m.addons.AdamW(
        0.01, rate, epsilon=1e-3, exclude_from_weight_decay=["bias"], **kw
    ),
    "SGDW": lambda rate=0.05, **kw: m.SGDW(
        keras.optimizers.schedules.ExponentialDecay(0.02, 50, 1.0), rate, momentum=0.5, **kw
    ),
    "LAMB": lambda rate=0.01, **kw: m.LAMB(
        rate, epsilon=1e-3, weight_decay=0.1, exclude_from_weight_decay=["bias"], **kw
    ),
    "RectifiedAdam": lambda rate=0.05, **kw: m.RectifiedAdam(
        rate, beta_2=0.8, epsilon=1e-3, total_steps=20, sma_threshold=4.2, **kw
    ),
    "AdaBelief": lambda rate=0.01, **kw: m.AdaBelief(rate, epsilon=1e-5, rectify=False, **kw),
    "LazyAdam": lambda rate=0.01, **kw: m.addons.LazyAdam(rate, epsilon=1e-3, **kw),
    "Yogi": lambda rate=0.01, **kw: m.addons.Yogi(rate, l1_regularization_strength=0.01, activation="tanh", **kw),
    "NovoGrad": lambda rate=0.05, **kw: m.addons.NovoGrad(rate, weight_decay=0.1, grad_averaging=True, **kw),
    "COCOB": lambda rate=1.0, **kw: m.addons.COCOB(rate, **kw),
    "ConditionalGradient": lambda rate=0.98, **kw: m.addons.ConditionalGradient(rate, 1.0, **kw),
    "ProximalAdagrad": lambda rate=0.05, **kw: m.addons.ProximalAdagrad(rate, 0.1, 0.01, 0.1, **kw),
    "SWA": lambda rate=0.05, **kw: m.addons.SWA(m.SGD(rate, 0.5), 1, 2, **kw),
    "MultiOptimizer": lambda rate=1.0, **kw: m.addons.MultiOptimizer(
        [keras.optimizers.Adam(0.05, epsilon=1e-3), m.SGD(0.1, 0.5)], [["hidden"], ["/"]], rate, **kw
    ),
    "AdamWeightDecay": lambda rate=0.01, **kw: m.bert.AdamWeightDecay(
        rate, epsilon=1e-3, weight_decay=0.5, exclude_from_weight_decay=["bias"], **kw
    ),
    "Momentum": lambda rate=0.05, **kw: m.tf_train.Momentum(rate, 0.8, True, **kw),
    "tf_train.RMSprop": lambda rate=0.05, **kw: m.tf_train.RMSprop(rate, momentum=0.5, centered=True, **kw),
    "ProximalGradientDescent": lambda rate=0.05, **kw: m.tf_train.ProximalGradientDescent(rate, 0.01, 0.1, **kw),
    "Lookahead": lambda rate=0.01, **kw: m.Lookahead(keras.optimizers.Adam(rate, epsilon=1e-3), 2, **kw),
    "MovingAverage": lambda rate=0.05, **kw: m.MovingAverage(m.SGD(rate, 0.5), 0.7, **kw),
    "OptimizerWrapper": lambda rate=0.01, **kw: m.OptimizerWrapper(
        keras.optimizers.AdamW(rate, 0.1, epsilon=1e-3, clipnorm=0.1), **kw
    ),
    "NormalizedOptimizer": lambda rate=0.01, **kw: m.NormalizedOptimizer(keras.optimizers.SGD(rate, 0.5), "max", **kw),
    "ClippedOptimizer": lambda rate=0.01, **kw: m.ClippedOptimizer(m.Nadam(rate, epsilon=1e-3), "l1", 0.1, **kw),
    "LearningRateMultiplier": lambda rate=0.01, **kw: m.LearningRateMultiplier(
        m.Nadam(rate, epsilon=1e-3), {"head/kernel": 0.5, "head": 0.0, "hidden": 2.0}, **kw
    ),
}


def small_model(dtype="float32", embedding=False):
    keras.utils.set_random_seed(0)
    first = [keras.layers.Embedding(6, 2, name="table"), keras.layers.Flatten()] if embedding else []
    hidden = keras.layers.Dense(4, "tanh", bias_initializer="random_normal", name="hidden", dtype=dtype)
    head = keras.layers.Dense(
        2, bias_initializer="random_normal", name="head", dtype="float64" if dtype == "float64" else None
    )
    return keras.Sequential(
        [keras.Input((3,), dtype="int32" if embedding else "float32"), *first, hidden, head], name="small"
    )
