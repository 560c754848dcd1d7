"""Every optimizer, with each argument off its default."""

from collections.abc import Iterator

from legacy_opt.files.origin import Origin

_ADAM = "beta_1=0.7, beta_2=0.9, epsilon=0.01"
# Arguments that act on different terms share a model, since an optimizer cannot be packed with others.
_OWN = {
    "SGD": "momentum=0.6 | momentum=0.6, nesterov=True",
    "RMSprop": "rho=0.7, epsilon=0.01 | momentum=0.6, epsilon=0.01 | centered=True, epsilon=0.01",
    "Adagrad": "epsilon=0.01 | initial_accumulator_value=0.5",
    "Adadelta": "rho=0.7, epsilon=0.01",
    "Adam": f"{_ADAM} | {_ADAM}, amsgrad=True",
    "Adamax": _ADAM,
    "Nadam": f"{_ADAM} | schedule_decay=0.5",
    "Ftrl": (
        "learning_rate_power=-0.7, initial_accumulator_value=0.5, l2_shrinkage_regularization_strength=0.1 | "
        "l1_regularization_strength=0.01, l2_regularization_strength=0.2 | beta=0.5"
    ),
    "AdamW": f"{_ADAM}, weight_decay=0.3, amsgrad=True",
    "Lion": "beta_1=0.7, beta_2=0.9",
    "Adafactor": "beta_2_decay=-0.5, epsilon_1=1e-3, epsilon_2=0.5, clip_threshold=0.5 | relative_step=False",
}
_SHARED = (
    "decay=0.3 | clipnorm=0.1 | clipvalue=0.03 | clipnorm=0.1, clipvalue=0.03 | global_clipnorm=0.1 | "
    "weight_decay=0.3 | use_ema=True, ema_momentum=0.5, ema_overwrite_frequency=4"
)
_SCHEDULES = (
    "ExponentialDecay(0.1, 3, 0.5) | ExponentialDecay(0.1, 3, 0.5, True) | InverseTimeDecay(0.1, 3, 2.0, True) | "
    "PiecewiseConstantDecay([2, 3], [0.1, 0.05, 0.01]) | PolynomialDecay(0.1, 3, 0.01, 2.0, True) | "
    "CosineDecay(0.1, 4, 0.1) | CosineDecay(0.01, 4, warmup_target=0.1, warmup_steps=3) | "
    "CosineDecayRestarts(0.1, 3, 1.5, 0.8, 0.1)"
)
_ADDONS = (
    f"AdamW(0.01, 0.02, {_ADAM}) | SGDW(0.01, 0.05, 0.6, True) | LAMB(0.02, 0.7, 0.9, 0.01, 0.1) | "
    f"RectifiedAdam(0.02, {_ADAM}, weight_decay=0.1, sma_threshold=4.5, total_steps=8, warmup_proportion=0.5) | "
    f"AdaBelief(0.02, {_ADAM}, amsgrad=True) | Lookahead(O.SGD(0.05, 0.5), 4, 0.3) | MovingAverage(O.SGD(0.05, 0.5))"
    f" | SWA(O.SGD(0.05, 0.5), 1, 2) | LazyAdam(0.02, {_ADAM}) | Yogi(0.02, 0.0, activation='tanh') | COCOB(10) | "
    "NovoGrad(0.02, weight_decay=0.1) | ConditionalGradient(0.9, 1.0, ord='nuclear') | ProximalAdagrad(0.1, 0.5, 0.01)"
)


def _variants(module: str, name: str, variants: str) -> Iterator[str]:
    rate = 1.0 if name == "Adadelta" else 0.02
    return (f"{module}.{name}({rate}, {variant})" for variant in variants.split(" | "))


def usual_optimizers() -> Iterator[str]:
    """Those that random models draw from."""
    yield from (f"O.{name}()" for name in _OWN)
    yield from generation("O")
    yield from _variants("O", "SGD", _SHARED)
    yield from (f"O.SGD(O.schedules.{schedule}, 0.5)" for schedule in _SCHEDULES.split(" | "))


def optimizers() -> Iterator[str]:
    yield from usual_optimizers()
    yield from (f"O.{name}(0.02, decay=0.3)" for name in ("RMSprop", "Adagrad", "Adadelta", "Adamax", "Nadam"))
    yield from (f"O.Adam(keras.experimental.{name}(0.1, 4))" for name in ("CosineDecay", "CosineDecayRestarts"))
    yield from (f"addons().optimizers.{source}" for source in _ADDONS.split(" | "))
    yield "keras.mixed_precision.LossScaleOptimizer(O.Adam(0.02), dynamic_growth_steps=3)"


def generation(module: str) -> Iterator[str]:
    """The classes of `O`, `O.legacy` or `O.experimental`."""
    for name, variants in _OWN.items():
        yield from _variants(module, name, variants)
    yield from _variants(module, "Adam", _SHARED)


def each_with_each_argument() -> Iterator[str]:
    for name, variants in _OWN.items():
        yield from _variants("O", name, f"{variants} | {_SHARED}")


def is_saved(source: str, origin: Origin) -> bool:
    """Standalone Keras took an optimizer of Addons, and then saved the model as uncompiled."""
    return not (origin.standalone and source.startswith("addons()"))
