"""The optimizers that convert without their source, by generation, with their config keys."""

from enum import StrEnum
from typing import Any


class Generation(StrEnum):
    GET_UPDATES = "get_updates"
    V2 = "OptimizerV2"
    KERAS_211 = "Keras 2.11"
    TF_TRAIN = "tf.train"


_BETAS = {"beta_1": 0.9, "beta_2": 0.999, "epsilon": 1e-7}
_ADAM = {"learning_rate": 0.001, **_BETAS, "amsgrad": False}
_SGD = {"learning_rate": 0.01, "momentum": 0.0, "nesterov": False}
_SINCE_V2: dict[str, dict[str, Any]] = {
    "SGD": _SGD,
    "Adam": _ADAM,
    "Adamax": {"learning_rate": 0.001, **_BETAS},
    "Nadam": {"learning_rate": 0.001, **_BETAS},
    "RMSprop": {"learning_rate": 0.001, "rho": 0.9, "momentum": 0.0, "epsilon": 1e-7, "centered": False},
    "Adagrad": {"learning_rate": 0.001, "initial_accumulator_value": 0.1, "epsilon": 1e-7},
    "Adadelta": {"learning_rate": 0.001, "rho": 0.95, "epsilon": 1e-7},
    "Ftrl": {
        "learning_rate": 0.001, "learning_rate_power": -0.5, "initial_accumulator_value": 0.1, "beta": 0.0,
        "l1_regularization_strength": 0.0, "l2_regularization_strength": 0.0,
        "l2_shrinkage_regularization_strength": 0.0,
    },
}  # fmt: skip
_DECOUPLED = {"learning_rate": 0.001, "weight_decay": 0.0, "exclude_from_weight_decay": None}
_RECTIFIED = {
    **_ADAM,
    "weight_decay": 0.0,
    "sma_threshold": 5.0,
    "total_steps": 0,
    "warmup_proportion": 0.1,
    "min_lr": 0.0,
}
_LOSS_SCALE = {"dynamic": True, "initial_scale": 2.0**15, "dynamic_growth_steps": 2000}

DEFAULTS: dict[Generation, dict[str, dict[str, Any]]] = {
    Generation.GET_UPDATES: {
        "SGD": _SGD,
        "Adam": _ADAM,
        "Adamax": {"learning_rate": 0.002, **_BETAS},
        "Nadam": {"learning_rate": 0.002, **_BETAS, "schedule_decay": 0.004},
        "RMSprop": {"learning_rate": 0.001, "rho": 0.9, "epsilon": 1e-7},
        "Adagrad": {"learning_rate": 0.01, "epsilon": 1e-7},
        "Adadelta": {"learning_rate": 1.0, "rho": 0.95, "epsilon": 1e-7},
        "AdaBound": {
            "learning_rate": 0.001, "beta1": 0.9, "beta2": 0.999, "final_lr": 0.1, "gamma": 1e-3,
            "epsilon": 1e-7, "weight_decay": 0, "amsbound": False, "initial_lr": None,
        },
        "NormalizedOptimizer": {"normalization": "l2"},
        "ClippedOptimizer": {"normalization": "l2", "clipnorm": 1.0},
        "LearningRateMultiplier": {"lr_multipliers": {}},
    },
    Generation.V2: {
        **_SINCE_V2,
        "Nadam": {**_SINCE_V2["Nadam"], "decay": 0.004},
        "AdamW": {**_ADAM, "decay_var_list": {}},
        "LARSOptimizer": {"learning_rate": 0.01, "momentum": 0.9, "weight_decay": 1e-4, "eeta": 1e-3, "epsilon": 1e-5},
        "LossScaleOptimizer": _LOSS_SCALE,
        "Addons>AdamW": {**_ADAM, **_DECOUPLED},
        "Addons>SGDW": {**_SGD, **_DECOUPLED},
        "Addons>LAMB": {**_BETAS, **_DECOUPLED, "epsilon": 1e-6, "exclude_from_layer_adaptation": None},
        "Addons>RectifiedAdam": _RECTIFIED,
        "Addons>AdaBelief": {**_RECTIFIED, "epsilon": 1e-14, "rectify": True},
        "Addons>Lookahead": {"sync_period": 6, "slow_step_size": 0.5},
        "Addons>MovingAverage": {"average_decay": 0.99, "num_updates": None, "start_step": 0, "dynamic_decay": False},
    },
    Generation.KERAS_211: {
        **_SINCE_V2,
        "AdamW": {**_ADAM, "weight_decay": 0.004, "exclude_from_weight_decay": None},
        "Lion": {"learning_rate": 1e-4, "beta_1": 0.9, "beta_2": 0.99},
        "Adafactor": {
            "learning_rate": 0.001, "beta_2_decay": -0.8, "epsilon_1": 1e-30, "epsilon_2": 1e-3,
            "clip_threshold": 1.0, "relative_step": True,
        },
        "LossScaleOptimizer": _LOSS_SCALE,
    },
    Generation.TF_TRAIN: {"Adam": {"learning_rate": 0.001, **_BETAS, "epsilon": 1e-8}},
}  # fmt: skip
"""Every optimizer that is known, with its own config keys and their defaults."""

_CLIPPING = {"clipnorm", "clipvalue"}
SHARED_KEYS = {
    Generation.GET_UPDATES: {*_CLIPPING, "decay"},
    Generation.V2: {*_CLIPPING, "global_clipnorm", "decay"},
    Generation.KERAS_211: {
        *_CLIPPING,
        "global_clipnorm",
        "weight_decay",
        "use_ema",
        "ema_momentum",
        "ema_overwrite_frequency",
    },
    Generation.TF_TRAIN: set(),
}
