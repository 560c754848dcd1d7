"""One record for each old optimizer that converts without its source. One name has meant up to four classes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum

from legacy_opt.files.config.layer_shapes import Settings


class Generation(StrEnum):
    GET_UPDATES = "get_updates"
    V2 = "OptimizerV2"
    KERAS_211 = "Keras 2.11"
    TF_TRAIN = "tf.train"


@dataclass(frozen=True)
class Slot:
    """One array that an optimizer keeps for each weight.

    Attributes:
        name: Keras 3's name for it.
        old_name: OptimizerV2's name for it, where that is another.
        needs: The setting without which no step depends on it.
        is_always_stored: Whether the old class keeps it even without that setting.
        has_placeholder: Whether some releases then stored an array of one value in its place.
        is_scalar: Whether it is one number for the whole weight.
        is_never_read: Whether the old class made it, and no step ever used it.
    """

    name: str
    old_name: str | None = None
    needs: str | None = None
    is_always_stored: bool = False
    has_placeholder: bool = False
    is_scalar: bool = False
    is_never_read: bool = False


@dataclass(frozen=True)
class OptimizerRecord:
    """What is known of one class of one generation.

    Attributes:
        name: As files name it. Those of TensorFlow Addons start with `Addons>`.
        defaults: Its own config keys, with their defaults. The rate is `learning_rate`.
        slots: In the order in which it lists them.
        runs_as: The class that `legacy_opt` runs it with.
        becomes: The Keras 3 class that continues it, whatever its settings.
        nearest_stock: The class in `keras.optimizers` that drifts least from it. A wrapper has none.
        spellings: Stored keys that stand for one of `defaults`.
        is_wrapper: Whether it drives another optimizer.
        interleaves_slots: Whether it lists the slots that it always has weight by weight, and not kind by kind.
        needs_counter: Whether a state without a step counter is incomplete, even without `decay`.
        keeps_product: Whether it keeps a running product of its momenta, which few releases saved.
        skips_absent_rows: Whether a sparse step differs from a dense one with zeros in the absent rows.
        stock_takes_slots: False where its slots have another unit than those of `nearest_stock`.
    """

    name: str
    generation: Generation
    defaults: Settings
    slots: tuple[Slot, ...]
    runs_as: str
    becomes: str
    nearest_stock: str | None = None
    spellings: Mapping[str, str] = field(default_factory=dict)
    is_wrapper: bool = False
    interleaves_slots: bool = False
    needs_counter: bool = True
    keeps_product: bool = False
    skips_absent_rows: bool = False
    stock_takes_slots: bool = True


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
"""The config keys that each generation's base class adds."""
EMA = Slot("ema", needs="use_ema")
"""The slot that the base class of Keras 2.11 adds."""

_GET_UPDATES, _V2, _KERAS_211, _TF_TRAIN = Generation
_MOMENTS = (Slot("momentum", "m"), Slot("velocity", "v"))
_MAXIMUM = Slot("velocity_hat", "vhat", needs="amsgrad")
_MOMENTUM = Slot("momentum", needs="momentum")
_KEPT_MOMENTUM = replace(_MOMENTUM, is_always_stored=True)
_ACCUMULATOR = Slot("accumulator")
_ADAMAX_SLOTS = (Slot("momentum", "m"), Slot("norm", "v"))
_ADADELTA_SLOTS = (Slot("accumulated_grad", "accum_grad"), Slot("accumulated_delta_var", "accum_var"))
_RMSPROP_SLOTS = (Slot("velocity", "rms"), _MOMENTUM, Slot("average_gradient", "mg", needs="centered"))

_BETAS = {"learning_rate": 0.001, "beta_1": 0.9, "beta_2": 0.999, "epsilon": 1e-7}
_ADAM = _BETAS | {"amsgrad": False}
_SGD = {"learning_rate": 0.01, "momentum": 0.0, "nesterov": False}
_RMSPROP = {"learning_rate": 0.001, "rho": 0.9, "epsilon": 1e-7}
_ADADELTA = {"learning_rate": 0.001, "rho": 0.95, "epsilon": 1e-7}
_FTRL = {
    "learning_rate": 0.001, "learning_rate_power": -0.5, "initial_accumulator_value": 0.1, "beta": 0.0,
    "l1_regularization_strength": 0.0, "l2_regularization_strength": 0.0, "l2_shrinkage_regularization_strength": 0.0,
}  # fmt: skip
_DECOUPLED = {"learning_rate": 0.001, "weight_decay": 0.0, "exclude_from_weight_decay": None}
_RECTIFIED = _ADAM | {
    "weight_decay": 0.0,
    "sma_threshold": 5.0,
    "total_steps": 0,
    "warmup_proportion": 0.1,
    "min_lr": 0.0,
}
_PENALTIES = {"l1_regularization_strength": 0.0, "l2_regularization_strength": 0.0}
_PROXIMAL_ADAGRAD = {"learning_rate": 0.001, "initial_accumulator_value": 0.1} | _PENALTIES
_YOGI = {
    "learning_rate": 0.01, "beta1": 0.9, "beta2": 0.999, "epsilon": 1e-3, "initial_accumulator_value": 1e-6,
    "activation": "sign", **_PENALTIES,
}  # fmt: skip
_BETTING = {"largest": "lr", "sum_of_sizes": "grad_norm_sum", "sum": "gradients_sum", "bet": "tilde_w", "reward": None}
_LOSS_SCALE = {"dynamic": True, "initial_scale": 2.0**15, "dynamic_growth_steps": 2000}
_HOMES = {
    _GET_UPDATES: "legacy_opt",
    _V2: "tf_keras.optimizers.legacy",
    _KERAS_211: "tf_keras.optimizers",
    _TF_TRAIN: "tf_keras.optimizers.legacy",
}


def _built_in(generation: Generation, name: str, defaults: Settings, *slots: Slot) -> OptimizerRecord:
    """A class of Keras itself. It becomes the stock class of its name wherever that is exact."""
    return OptimizerRecord(
        name,
        generation,
        defaults,
        slots,
        runs_as=f"{_HOMES[generation]}.{name}",
        becomes=f"modern_opt.{name}",
        nearest_stock=name,
        interleaves_slots=generation is _KERAS_211,
    )


def _only_stock(name: str, defaults: Settings, *slots: Slot) -> OptimizerRecord:
    return replace(_built_in(_KERAS_211, name, defaults, *slots), becomes=f"keras.optimizers.{name}")


def _since_v2(name: str, defaults: Settings, *slots: Slot, lazy: bool) -> Iterator[OptimizerRecord]:
    yield replace(_built_in(_V2, name, defaults, *slots), skips_absent_rows=lazy)
    yield _built_in(_KERAS_211, name, defaults, *slots)


def _community(
    generation: Generation, name: str, defaults: Settings, *slots: Slot, nearest_stock: str | None = None
) -> OptimizerRecord:
    """A class that both `legacy_opt` and `modern_opt` export. Without a nearest stock class, it is a wrapper."""
    homes = f"legacy_opt.{name}", f"modern_opt.{name}"
    return OptimizerRecord(name, generation, defaults, slots, *homes, nearest_stock, is_wrapper=not nearest_stock)


def _addons(
    name: str, module: str, defaults: Settings, *slots: Slot, nearest_stock: str | None = None
) -> OptimizerRecord:
    """A class of TensorFlow Addons, which is in `legacy_opt.addons.MODULE`."""
    return replace(
        _community(_V2, f"Addons>{name}", defaults, *slots, nearest_stock=nearest_stock),
        runs_as=f"legacy_opt.addons.{module}.{name}",
        becomes=f"modern_opt.addons.{name}",
        skips_absent_rows=bool(nearest_stock),
    )


def _tf_train(name: str, defaults: Settings, *slots: Slot, nearest_stock: str) -> OptimizerRecord:
    """A rule that only `tf.train` had."""
    homes = f"legacy_opt.tf_train.{name}", f"modern_opt.tf_train.{name}"
    record = OptimizerRecord(name, _TF_TRAIN, {"learning_rate": 0.001} | defaults, slots, *homes, nearest_stock)
    return replace(record, skips_absent_rows=True, stock_takes_slots=False)


def _loss_scale(generation: Generation) -> OptimizerRecord:
    homes = "tf_keras.mixed_precision.LossScaleOptimizer", "modern_opt.wrappers.LossScaleOptimizer"
    return OptimizerRecord("LossScaleOptimizer", generation, _LOSS_SCALE, (), *homes, is_wrapper=True)


_TABLE = (
    replace(_built_in(_GET_UPDATES, "SGD", _SGD, _KEPT_MOMENTUM), needs_counter=False),
    _built_in(_GET_UPDATES, "Adam", _ADAM, *_MOMENTS, replace(_MAXIMUM, has_placeholder=True)),
    _built_in(_GET_UPDATES, "Adamax", _BETAS | {"learning_rate": 0.002}, *_ADAMAX_SLOTS),
    replace(
        _built_in(_GET_UPDATES, "Nadam", _BETAS | {"learning_rate": 0.002, "schedule_decay": 0.004}, *_MOMENTS),
        keeps_product=True,
    ),
    replace(_built_in(_GET_UPDATES, "RMSprop", _RMSPROP, _RMSPROP_SLOTS[0]), needs_counter=False),
    replace(
        _built_in(_GET_UPDATES, "Adagrad", {"learning_rate": 0.01, "epsilon": 1e-7}, _ACCUMULATOR), needs_counter=False
    ),
    replace(
        _built_in(_GET_UPDATES, "Adadelta", _ADADELTA | {"learning_rate": 1.0}, *_ADADELTA_SLOTS), needs_counter=False
    ),
    _community(
        _GET_UPDATES,
        "AdaBound",
        {
            "learning_rate": 0.001,
            "beta1": 0.9,
            "beta2": 0.999,
            "final_lr": 0.1,
            "gamma": 1e-3,
            "epsilon": 1e-7,
            "weight_decay": 0,
            "amsbound": False,
            "initial_lr": None,
        },
        *_MOMENTS,
        replace(_MAXIMUM, needs="amsbound", is_always_stored=True),
        nearest_stock="Adam",
    ),
    _community(_GET_UPDATES, "NormalizedOptimizer", {"normalization": "l2"}),
    _community(_GET_UPDATES, "ClippedOptimizer", {"normalization": "l2", "clipnorm": 1.0}),
    _community(_GET_UPDATES, "LearningRateMultiplier", {"lr_multipliers": {}}),
    replace(_built_in(_V2, "SGD", _SGD, _MOMENTUM), skips_absent_rows=True),
    _built_in(_KERAS_211, "SGD", _SGD, _KEPT_MOMENTUM),
    *_since_v2("Adam", _ADAM, *_MOMENTS, _MAXIMUM, lazy=False),
    *_since_v2("Adamax", _BETAS, *_ADAMAX_SLOTS, lazy=True),
    *_since_v2("RMSprop", _RMSPROP | {"momentum": 0.0, "centered": False}, *_RMSPROP_SLOTS, lazy=True),
    *_since_v2(
        "Adagrad", {"learning_rate": 0.001, "initial_accumulator_value": 0.1, "epsilon": 1e-7}, _ACCUMULATOR, lazy=False
    ),
    *_since_v2("Adadelta", _ADADELTA, *_ADADELTA_SLOTS, lazy=True),
    *(
        replace(record, interleaves_slots=True)
        for record in _since_v2("Ftrl", _FTRL, _ACCUMULATOR, Slot("linear"), lazy=True)
    ),
    replace(
        _built_in(_V2, "Nadam", _BETAS | {"schedule_decay": 0.004}, *_MOMENTS),
        spellings={"decay": "schedule_decay"},
        keeps_product=True,
        skips_absent_rows=True,
    ),
    replace(_built_in(_KERAS_211, "Nadam", _BETAS, *_MOMENTS), keeps_product=True),
    _loss_scale(_V2),
    _loss_scale(_KERAS_211),
    _community(_V2, "AdamW", _ADAM | {"decay_var_list": {}}, *_MOMENTS, _MAXIMUM, nearest_stock="AdamW"),
    replace(
        _community(
            _V2,
            "LARSOptimizer",
            {"learning_rate": 0.01, "momentum": 0.9, "weight_decay": 1e-4, "eeta": 1e-3, "epsilon": 1e-5},
            Slot("momentum"),
            nearest_stock="SGD",
        ),
        stock_takes_slots=False,
    ),
    _addons("AdamW", "decoupled_decay", _ADAM | _DECOUPLED, *_MOMENTS, _MAXIMUM, nearest_stock="AdamW"),
    _addons("SGDW", "decoupled_decay", _SGD | _DECOUPLED, _MOMENTUM, nearest_stock="SGD"),
    _addons(
        "LAMB",
        "lamb",
        _BETAS | _DECOUPLED | {"epsilon": 1e-6, "exclude_from_layer_adaptation": None},
        *_MOMENTS,
        nearest_stock="Lamb",
    ),
    _addons("RectifiedAdam", "rectified_adam", _RECTIFIED, *_MOMENTS, _MAXIMUM, nearest_stock="Adam"),
    _addons(
        "AdaBelief",
        "adabelief",
        _RECTIFIED | {"epsilon": 1e-14, "rectify": True},
        *_MOMENTS,
        _MAXIMUM,
        nearest_stock="Adam",
    ),
    _addons("Lookahead", "lookahead", {"sync_period": 6, "slow_step_size": 0.5}, Slot("slow")),
    _addons(
        "MovingAverage",
        "moving_average",
        {"average_decay": 0.99, "num_updates": None, "start_step": 0, "dynamic_decay": False},
        Slot("average"),
    ),
    _addons("SWA", "swa", {"start_averaging": 0, "average_period": 10}, Slot("average")),
    replace(
        _addons("MultiOptimizer", "multi_optimizer", {"optimizer_specs": []}, nearest_stock="SGD"),
        skips_absent_rows=False,
    ),
    OptimizerRecord(
        "AdamWeightDecay",
        _V2,
        _ADAM | _DECOUPLED | {"include_in_weight_decay": None},
        (*_MOMENTS, _MAXIMUM),
        "legacy_opt.bert.AdamWeightDecay",
        "modern_opt.bert.AdamWeightDecay",
        "AdamW",
        spellings={"gradient_clip_norm": "global_clipnorm"},
    ),
    _addons("LazyAdam", "lazy_adam", _ADAM, *_MOMENTS, _MAXIMUM, nearest_stock="Adam"),
    _addons("ProximalAdagrad", "proximal_adagrad", _PROXIMAL_ADAGRAD, _ACCUMULATOR, nearest_stock="Adagrad"),
    replace(
        _addons("Yogi", "yogi", _YOGI, _MOMENTS[1], Slot("momentum", "m", needs="beta1"), nearest_stock="Adam"),
        spellings={
            "beta_1": "beta1",
            "beta_2": "beta2",
            "l1_t": "l1_regularization_strength",
            "l2_t": "l2_regularization_strength",
        },
        stock_takes_slots=False,
    ),
    *(
        replace(record, stock_takes_slots=False)
        for record in (
            _addons(
                "NovoGrad",
                "novograd",
                _BETAS | {"weight_decay": 0.0, "grad_averaging": False},
                _MOMENTS[0],
                Slot("velocity", "v", is_scalar=True),
                nearest_stock="Adam",
            ),
            _addons(
                "COCOB",
                "cocob",
                {"learning_rate": 1.0, "alpha": 100.0},
                *(Slot(name, old) for name, old in _BETTING.items()),
                nearest_stock="Adagrad",
            ),
            _addons(
                "ConditionalGradient",
                "conditional_gradient",
                {"learning_rate": 0.99, "lambda_": 0.01, "epsilon": 1e-7, "ord": "fro"},
                Slot("conditional_gradient", is_always_stored=True, is_never_read=True),
                nearest_stock="SGD",
            ),
        )
    ),
    _only_stock("AdamW", _ADAM | {"weight_decay": 0.004, "exclude_from_weight_decay": None}, *_MOMENTS, _MAXIMUM),
    replace(
        _community(
            _KERAS_211,
            "ExperimentalRMSprop",
            _RMSPROP | {"momentum": 0.0, "centered": False},
            *_RMSPROP_SLOTS,
            nearest_stock="RMSprop",
        ),
        runs_as="legacy_opt.optimizers.experimental_rmsprop.ExperimentalRMSprop",
        stock_takes_slots=False,
    ),
    _only_stock("Lion", {"learning_rate": 1e-4, "beta_1": 0.9, "beta_2": 0.99}, Slot("momentum")),
    _only_stock(
        "Adafactor",
        {
            "learning_rate": 0.001,
            "beta_2_decay": -0.8,
            "epsilon_1": 1e-30,
            "epsilon_2": 1e-3,
            "clip_threshold": 1.0,
            "relative_step": True,
        },
        Slot("rows"),
        Slot("columns"),
        Slot("velocity"),
    ),
    replace(
        _built_in(_TF_TRAIN, "Adam", _BETAS | {"epsilon": 1e-8}, *_MOMENTS),
        spellings={"beta1": "beta_1", "beta2": "beta_2"},
    ),
    _built_in(_TF_TRAIN, "SGD", _SGD),
    replace(
        _built_in(
            _TF_TRAIN,
            "Adadelta",
            _ADADELTA | {"epsilon": 1e-8},
            *_ADADELTA_SLOTS,
        ),
        skips_absent_rows=True,
    ),
    replace(_built_in(_TF_TRAIN, "Ftrl", _FTRL, _ACCUMULATOR, Slot("linear")), skips_absent_rows=True),
    _tf_train("Momentum", {"momentum": 0.0, "use_nesterov": False}, Slot("momentum"), nearest_stock="SGD"),
    replace(
        _tf_train(
            "RMSprop",
            {"rho": 0.9, "momentum": 0.0, "epsilon": 1e-10, "centered": False},
            _RMSPROP_SLOTS[0],
            Slot("momentum"),
            _RMSPROP_SLOTS[2],
            nearest_stock="RMSprop",
        ),
        spellings={"decay": "rho"},
    ),
    _tf_train("ProximalGradientDescent", _PENALTIES, nearest_stock="SGD"),
    replace(
        _addons("ProximalAdagrad", "proximal_adagrad", _PROXIMAL_ADAGRAD, _ACCUMULATOR, nearest_stock="Adagrad"),
        name="ProximalAdagrad",
        generation=_TF_TRAIN,
    ),
)
RECORDS = {(record.generation, record.name): record for record in _TABLE}


def records_named(name: str) -> list[OptimizerRecord]:
    """The classes that have had this name, the earliest generation first."""
    return [RECORDS[generation, name] for generation in Generation if (generation, name) in RECORDS]


TF_TRAIN_CLASSES = {
    "AdamOptimizer": "Adam", "GradientDescentOptimizer": "SGD", "AdadeltaOptimizer": "Adadelta",
    "FtrlOptimizer": "Ftrl", "MomentumOptimizer": "Momentum", "RMSPropOptimizer": "RMSprop",
    "ProximalGradientDescentOptimizer": "ProximalGradientDescent", "ProximalAdagradOptimizer": "ProximalAdagrad",
    "AdagradOptimizer": "ProximalAdagrad",
}  # fmt: skip
"""The record of each. Adagrad had no epsilon, which makes it the proximal one without penalties."""
TF_TRAIN_SLOTS = {"accum": "accumulator", "accum_update": "accum_var"}
"""OptimizerV2's names for slots that `tf.train` called otherwise. Adadelta's `accum` is `accum_grad`."""
